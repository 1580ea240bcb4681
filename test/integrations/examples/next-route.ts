// app/api/agent/[[...path]]/route.ts
import { runtime, scope } from "@/lib/agent";
import { fetchHandler } from "ag-ui-actors/fetch";
import { after } from "next/server";

const handler = fetchHandler(runtime, { basePath: "/api/agent", scope, waitUntil: after });

export { handler as DELETE, handler as GET, handler as POST };
