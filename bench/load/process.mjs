/** The load process: clients that each repeat a scenario, and fail on the first wrong event. */
import { createHistogram } from "node:perf_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import { cpuTime, expose } from "../harness/child.mjs";
import * as scenarios from "./scenarios.mjs";

/** Clients outlive a call, so a warm-up's threads and sockets are the measured ones too. */
const clients = [];

expose({
  /**
   * Each client starts the scenario again until it has done so `times` times, or `seconds` have
   * passed. Clients join evenly over `rampMs`; latency counts from then until `seconds`.
   */
  async drive({ scenario = "run", clients: count, times, seconds, rampMs = 0, ...job }) {
    const play = Reflect.get(scenarios, scenario);
    const began = performance.now();
    const cpuBefore = cpuTime();
    const elapsed = () => performance.now() - began;
    const deadline = (seconds ?? Infinity) * 1000;
    const latency = createHistogram();
    const onLatency = (ms) => {
      const at = elapsed();
      if (at > rampMs && at < deadline) latency.record(Math.max(1, Math.round(ms * 1000)));
    };

    let done = 0;
    await Promise.all(
      Array.from({ length: count }, async (_, index) => {
        const client = (clients[index] ??= {});
        const settings = { ...job, onLatency };
        if (rampMs) await sleep((rampMs * index) / count);
        let mine = 0;
        do await play(client, settings);
        while (++mine < (times ?? Infinity) && elapsed() < deadline);
        done += mine;
      }),
    );

    return {
      done,
      wallMs: elapsed(),
      clientCpu: cpuTime() - cpuBefore,
      latency: {
        count: latency.count,
        p50: latency.percentile(50) / 1000,
        p99: latency.percentile(99) / 1000,
      },
    };
  },
});
