/** A server's process: one server behind node:http, and the gauges that the harness reads. */
import { once } from "node:events";
import { createServer } from "node:http";
import { Session } from "node:inspector/promises";
import { cpuTime, expose } from "../harness/child.mjs";

let inspector;
let methods;

expose({
  async listen(module, options) {
    // Idle sockets stay open, or an overloaded server would close one that is being reused.
    const server = createServer({ keepAliveTimeout: 0 });
    const { serve } = await import(`./${module}.mjs`);
    methods = await serve(server, options);
    await once(server.listen({ host: "127.0.0.1", port: 0, backlog: 4096 }), "listening");
    return { url: `http://127.0.0.1:${server.address().port}`, node: process.version };
  },

  /** Calls a method of whatever `serve` returned. */
  invoke: (method, ...args) => methods[method](...args),

  cpuTime,

  peakResidentBytes: () => process.resourceUsage().maxRSS * 1024,

  retained() {
    globalThis.gc();
    const { heapUsed, external, rss } = process.memoryUsage();
    return { heap: heapUsed + external, rss, handles: process.getActiveResourcesInfo().length };
  },

  async startProfile() {
    inspector = new Session();
    inspector.connect();
    await inspector.post("Profiler.enable");
    await inspector.post("Profiler.setSamplingInterval", { interval: 500 });
    await inspector.post("Profiler.start");
  },

  async stopProfile() {
    const { profile } = await inspector.post("Profiler.stop");
    inspector.disconnect();
    return profile;
  },
});
