import { createRequire } from "node:module";

/** Loads the library's own copy of a package, rather than the one that a peer brought along. */
export const requireFromLibrary = createRequire(new URL("../../package.json", import.meta.url));
