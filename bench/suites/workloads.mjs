/** The three loads that suites share. `units` is how many of `unit` one run has. */

export const short = {
  title: "Short",
  about: "50 clients, 20 deltas a run",
  unit: "run",
  job: { clients: 50, plan: { deltas: 20 } },
};

export const burst = {
  title: "Burst",
  about: "50 clients, 2,000 deltas a run",
  unit: "delta",
  job: { clients: 50, plan: { deltas: 2000 }, units: 2000, seconds: 1.5, warmUp: 2 },
};

export const paced = {
  title: "Paced",
  about: "200 clients, 200 deltas 25 ms apart",
  unit: "delta",
  // Clients join over a few beats, so that their deltas do not all fall due in the same tick.
  job: { clients: 200, plan: { deltas: 200, paceMs: 25 }, units: 200, times: 1, rampMs: 110 },
};

/** Compiles the code that each run passes once, which a few long runs would leave cold. */
export const warmUpRuns = (lab, server, job) =>
  server.drive({ ...job, ...short.job, rampMs: 0, times: lab.sized(60), seconds: 3 });
