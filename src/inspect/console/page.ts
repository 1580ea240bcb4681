import { bundlePage } from "../bundle.js";

/** The build replaces this module with its result, so the package needs no bundler. */
export const consolePage = () =>
  bundlePage(new URL("../browser/console/main.ts", import.meta.url), "Runs · ag-ui-actors");
