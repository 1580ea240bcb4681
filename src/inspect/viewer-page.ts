import { ConfigurationError } from "../errors.js";
import { inlinePage, type Page } from "./page.js";

/** Frames the viewer. Once that says it is ready, this passes it what the relay sends. */
export function viewerPage(viewer: string): Page {
  const url = URL.parse(viewer);
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw new ConfigurationError(
      'viewer must name the page that is given the events, such as "https://stately.ai/inspect".',
    );
  }
  const script = `
const viewer = new URL(${JSON.stringify(url.href)});
const frame = Object.assign(document.createElement("iframe"), { src: viewer, title: "Inspector" });
let socket;
addEventListener("message", ({ source, data }) => {
  if (source !== frame.contentWindow || data?.type !== "@statelyai.connected") return;
  socket?.close();
  socket = new WebSocket("ws://" + location.host + location.pathname);
  socket.onmessage = (message) => source.postMessage(JSON.parse(message.data), viewer.origin);
});
document.body.append(frame);`;
  const style =
    "body { margin: 0 } iframe { display: block; border: 0; width: 100%; height: 100vh }";
  return inlinePage({ title: "Stately inspector", script, style, frames: url.origin });
}
