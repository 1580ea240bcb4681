import { once } from "node:events";
import { createServer } from "node:http";
import { statelyInspector } from "ag-ui-actors/inspect";
import { expect, onTestFinished, test } from "vitest";
import { open, start } from "./browser.js";

/** Greets its parent as @statelyai/inspect's browser receiver does, and lists the actors it is told of. */
const VIEWER = `<body><script>
  onmessage = ({ data }) => data.type === "@xstate.actor" && document.body.append(data.name + ";");
  parent.postMessage({ type: "@statelyai.connected" }, "*");
</script>`;

test("the relay's page passes past and new runs to the viewer that it frames", async () => {
  const viewer = createServer((_, response) =>
    response.setHeader("Content-Type", "text/html").end(VIEWER),
  );
  await once(viewer.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => viewer.close().closeAllConnections());
  const inspector = await statelyInspector({
    viewer: `http://127.0.0.1:${viewer.address().port}/`,
  });
  onTestFinished(() => inspector.close());
  const { runtime } = await start(() => {}, { inspect: inspector.inspect });
  const run = (threadId) => runtime.run({ threadId, runId: "r", messages: [] }, { scope: "s" });

  await run("past");
  const page = await open(inspector.url);
  const shown = () => expect.poll(() => page.frameLocator("iframe").locator("body").innerText());
  await shown().toBe("run past/r;");
  await run("new");
  await shown().toBe("run past/r;run new/r;");
});
