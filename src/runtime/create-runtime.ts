import { PROTOCOL_VERSION, type AgentCapabilities } from "@ag-ui/core";
import type { InspectionEvent } from "xstate";
import type { Agent } from "../agent/agent.js";
import { redactAll, redactNone } from "../agent/redaction.js";
import { shuttingDown } from "../delivery/follow.js";
import {
  ConfigurationError,
  ConflictError,
  InputError,
  NotFoundError,
  RunError,
} from "../errors.js";
import { defaultLimits, limitsOf, type Limits } from "../input/limits.js";
import { parseWithin, type ParsedInput } from "../input/parse.js";
import { readSync } from "../input/sync.js";
import { exceeds } from "../input/size.js";
import { isLive, type Store } from "../store/store.js";
import { admit, hasLanded, type Admitted } from "./admission.js";
import type { RunOptions, RunStream, Runtime, RuntimeOptions } from "./api.js";
import { cancelRun, lapseApprovals } from "./cancel.js";
import { reserve } from "./capacity.js";
import { drain } from "./drain.js";
import { DrivenRun } from "./driven-run.js";
import { Footprint } from "./footprint.js";
import { createInstance, type Instance, type OwnedRun } from "./instance.js";
import { contain, loggable, type Logger } from "../agent/logger.js";
import { checkId, findRun, threadOf } from "./lookup.js";
import { Pacer } from "./pacer.js";
import { queriesOf } from "./queries.js";
import { refusingUnknown } from "./query-options.js";
import { threadMethods } from "./threads.js";
import { recoverRun } from "./recovery.js";
import { currentReport } from "./report.js";
import { attachedStream, liveStream, replayStream } from "./run-stream.js";
import { runtimeSettings, settingsForRun } from "./settings.js";
import type { Settings } from "../agent/settings.js";
import { followingStream, threadStream } from "./thread-stream.js";
import { startUpkeep } from "./upkeep.js";

/**
 * Creates the runtime that admits, runs, stores and serves agent turns.
 *
 * @example
 * const runtime = createRuntime({ store: memoryStore(), agent: (run) => run.text("Hello") });
 * const input = { threadId: "t1", runId: "r1", messages: [] };
 * for await (const event of await runtime.run(input, { scope: "ada" })) console.log(event);
 */
export function createRuntime<Context = unknown>(
  options: RuntimeOptions<Context>,
): Runtime<Context>;
export function createRuntime(options: RuntimeOptions): Runtime {
  const settings = runtimeSettings(options);
  const { strict = false, leaseMs = 10_000, retentionMs } = options;
  const limits = limitsOf(options.limits);
  const pacer = new Pacer();
  const inspect = options.inspect && contained(options.inspect, settings.logger);
  const instance = createInstance({ store: options.store, settings, limits, leaseMs, inspect });
  const { capacity } = instance;
  const stopUpkeep = startUpkeep(instance, retentionMs);
  const admitting = new Set<Promise<unknown>>();
  let closing: Promise<void> | undefined;

  async function start(source: unknown, runOptions: RunOptions) {
    const forRun = settingsForRun(settings, runOptions);
    const { agent, logger } = forRun;
    if (!agent) throw new ConfigurationError("Give an agent to createRuntime, or to this run.");
    const { scope } = runOptions;
    const footprint = new Footprint(capacity, pacer, scope);
    let ended: Promise<unknown> | undefined;
    try {
      for (let rest; (rest = footprint.restBefore(source));) await rest;
      const checkSize = footprint.holdInput.bind(footprint);
      const parsed = parseWithin(source, { limits, strict, logger, checkSize });
      checkStateSize(parsed, limits);
      const { threadId, runId, forwardedProps } = parsed.input;
      const refusal = footprint.takePlace(threadId);
      // A run that exists is replayed or refused, which takes no place.
      if (refusal && !(await instance.store.find({ scope, threadId }, { runId }))) throw refusal;
      const counted = withStore(instance, footprint.counting(instance.store));
      const onUnanswered = (unanswered: Admitted) => {
        // Its sender will retry, and has to find a run that somebody drives.
        const drive = (isStored: boolean) =>
          isStored ? launch(unanswered, forRun, agent).ended : undefined;
        ended = hasLanded(instance, unanswered.record).then(drive, () => {});
      };
      const request = { parsed, options: runOptions, settings: forRun, onUnanswered };
      const admitted = await admit(counted, { ...request, ...readSync(forwardedProps) });

      let stream: RunStream;
      if ("record" in admitted) {
        const run = launch(admitted, forRun, agent);
        ended = run.ended;
        stream = liveStream(instance, run, admitted, parsed, forRun);
      } else stream = await replayStream(counted, admitted, parsed, logger);
      footprint.holdWhileRead(stream);
      return stream;
    } finally {
      if (ended) void ended.then(footprint.release.bind(footprint));
      else footprint.release();
    }
  }

  function launch(admitted: Admitted, forRun: Settings, agent: Agent): OwnedRun {
    if (admitted.request.resumption.ignored > 0) {
      const { threadId, runId } = admitted.record;
      forRun.logger.warn(
        { threadId, runId },
        "Ignored a resume entry for an interrupt that was never raised.",
      );
    }
    const run = new DrivenRun(instance, forRun, admitted);
    run.drive(agent, admitted.request);
    instance.viewing.announce(admitted.record);
    if (instance.state === "overdue" || instance.state === "closed")
      run.fail(new RunError("server_shutdown"));
    return run;
  }

  return refusingUnknown({
    ...queriesOf(instance),
    ...threadMethods(instance),
    limits,
    logger: settings.logger,

    async run(input, runOptions) {
      const starting = start(input, runOptions);
      admitting.add(starting);
      try {
        return await starting;
      } finally {
        admitting.delete(starting);
      }
    },

    reserve: (scope) => reserve(capacity, scope),

    async attach({ after = 0, catchUp = false, ...target }) {
      if (!Number.isSafeInteger(after) || after < 0) {
        const message = "after must be a whole number that is not negative.";
        throw new InputError("invalid_input", message, { member: "after" });
      }
      return attachedStream(instance, await findRun(instance, target), after, catchUp);
    },

    async connect({ follow, since, ...target }) {
      const thread = threadOf(target);
      if (!follow) return threadStream(instance, await findRun(instance, thread));
      if (instance.state === "closed") throw shuttingDown();
      if (since !== undefined) checkId("since", since);
      return followingStream(instance, thread, since);
    },

    async cancel(target) {
      const ended = await cancelRun(instance, await findRun(instance, target), "requested");
      if (!ended) throw new NotFoundError("run");
      await lapseApprovals(instance, ended);
      return currentReport(instance, ended);
    },

    async recover(target) {
      const run = await findRun(instance, target);
      if (!isLive(run)) throw new ConflictError("run_conflict", "This run has already ended.");
      return currentReport(instance, await recoverRun(instance, run));
    },

    capabilities: () => capabilitiesOf(settings),

    describe() {
      const { redact, interruptTtlMs, runTimeoutMs, onBusyThread, onDisconnect } = settings;
      return {
        protocolVersion: PROTOCOL_VERSION,
        redact: redact === redactAll ? "default" : redact === redactNone ? "none" : "custom",
        publish: { ...settings.publish },
        allowFromClient: { ...settings.allowFromClient },
        limits,
        strict,
        leaseMs,
        retentionMs,
        interruptTtlMs,
        runTimeoutMs,
        onBusyThread,
        onDisconnect,
      };
    },

    async close({ drainMs = 10_000 } = {}) {
      if (!(drainMs >= 0))
        throw new ConfigurationError("drainMs must be a number that is not negative.");
      return (closing ??= drain(instance, admitting, stopUpkeep, drainMs));
    },
  });
}

/** It inherits the rest, since the instance's state changes. */
const withStore = (instance: Instance, store: Store) =>
  Object.create(instance, { store: { value: store } }) as Instance;

/** A state is stored and sent back in one event. */
function checkStateSize({ json, input }: ParsedInput, { valueBytes }: Limits): void {
  const maxBytes = Math.max(valueBytes, defaultLimits.valueBytes);
  if (!exceeds(json, maxBytes) || !exceeds(JSON.stringify(input.state), maxBytes)) return;
  throw new InputError("input_too_large", `state is larger than ${maxBytes} bytes.`, {
    member: "state",
  });
}

/** An inspector is called inside transitions, where an error would break the run. */
function contained(inspect: (event: InspectionEvent) => void, logger: Logger) {
  const warn = (error: unknown) => logger.warn({ err: loggable(error) }, "The inspector threw.");
  return (event: InspectionEvent) => contain(() => inspect(event), warn);
}

function capabilitiesOf({ agent, publish, runTimeoutMs }: Settings): AgentCapabilities {
  const own = agent?.capabilities ?? {};
  return {
    ...own,
    transport: { streaming: true, resumable: true, ...own.transport },
    execution: { ...own.execution, maxExecutionTime: runTimeoutMs },
    humanInTheLoop: { interrupts: true, approveWithEdits: false, ...own.humanInTheLoop },
    reasoning: publish?.reasoning ? own.reasoning : { supported: false },
  };
}
