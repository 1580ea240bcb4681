import type { Message, TokenUsage } from "@ag-ui/core";
import { TokenUsageSchema } from "@ag-ui/core/schemas";
import type { Agent, AgentInput, AgentRun, SubagentOptions } from "../agent/agent.js";
import { RunError } from "../errors.js";
import { pairResults, withClientResults, withoutPrivileges } from "../thread/model-view.js";
import { merged } from "../merged.js";
import { checkText } from "./checks.js";
import { Intake } from "./intake.js";
import { parseAnswer } from "./interrupts.js";
import type { Lane } from "./lane.js";
import type { LiveRun } from "./live-run.js";
import { Subagent } from "./subagent.js";
import { runToolRound } from "./tool-round.js";

/** What an agent is given: its lane, behind the `AgentRun` interface. */
export function agentRunOf(lane: Lane, input = agentInputOf(lane.run)): AgentRun {
  const { run } = lane;
  const { settings, admitted, calls } = run;
  const withReasoning = settings.publish?.reasoning === true;
  let intake: Intake | undefined;

  /** A mistake in what an agent hands over fails its run, even if the agent catches errors. */
  const guarded =
    <Args extends unknown[]>(act: (...args: Args) => void) =>
    (...args: Args): void => {
      try {
        if (lane.working) act(...args);
      } catch (error) {
        run.fail(error, lane);
      }
    };

  /** SDKs give `null` or `undefined` for a chunk that has no text. */
  const deltas = (write: (delta: string) => void) => (delta: string | null | undefined) => {
    if (typeof delta === "string") write(delta);
    else if (delta !== undefined && delta !== null) guarded(checkText)(delta, "A delta");
  };

  const view: AgentRun = {
    input,
    clientInput: admitted.parsed.input,
    scope: run.record.scope,
    context: admitted.context,
    signal: lane.signal,
    clock: settings.clock,
    logger: settings.logger,

    text: deltas((delta) => lane.write("text", delta)),
    reasoning: deltas((delta) => {
      if (withReasoning) lane.write("reasoning", delta);
    }),
    encryptedReasoning: deltas((value) => {
      if (withReasoning) lane.encryptReasoning(value);
    }),
    toolCall({ name, id, frontend }) {
      checkText(name, "A call's name");
      const wanted = { name, id: id ?? "", frontend };
      checkText(wanted.id, "A call's id");
      const call = (frontend ? lane.canPause() : lane.working) ? lane.openCall(wanted) : undefined;
      return {
        id: call?.id ?? wanted.id,
        write: deltas((delta) => call?.write(delta)),
        remember: guarded((memo) => {
          if (call) call.memo = JSON.parse(run.measure(memo ?? null));
        }),
      };
    },
    endResponse: guarded(() => lane.endResponse()),

    async runTools(tools) {
      const paused = await runToolRound(lane, tools, (call) =>
        merged(view, {
          subagent: (options: SubagentOptions, agent: Agent) =>
            runSubagent(lane, input, options, agent, call.id),
        }),
      );
      return { paused };
    },
    async withResults(messages, clientTools) {
      const paired = await calls.withResults(
        messages,
        lane.parentage ? [] : run.inheritance.resumed,
      );
      if (!clientTools?.size) return paired;
      return withClientResults(
        paired,
        withoutPrivileges(
          admitted.thread,
          admitted.parsed.input.messages,
          settings.allowFromClient,
          () => {},
        ),
        clientTools,
      );
    },
    recall: (toolCallId) => calls.known(toolCallId)?.memo,

    ask: guarded((question) => {
      if (lane.canPause()) run.interrupts.ask(question);
    }),
    interrupt: guarded((interrupt) => {
      if (lane.canPause()) (intake ??= new Intake(lane)).interrupt(interrupt);
    }),
    async answer({ name, schema }) {
      const asked = admitted.record.interrupts.filter((stored) => stored.name === name);
      const entry = input.resume.find(({ interruptId }) =>
        asked.some(({ interrupt }) => interrupt.id === interruptId),
      );
      if (!entry) return undefined;
      return entry.status === "resolved"
        ? parseAnswer(schema, entry.payload)
        : { status: "declined" };
    },

    shareState(store) {
      if (lane.working) run.state.share(store);
      return store;
    },
    subagent: (options, agent) => runSubagent(lane, input, options, agent),
    emit: guarded((event, options) => (intake ??= new Intake(lane)).take(event, options?.frontend)),

    usage: (usage) => addUsage(lane, usage),
    result: guarded((value) => {
      if (!lane.parentage) run.result = JSON.parse(run.measure(value ?? null)) ?? undefined;
    }),
    cancel: guarded((reason = "agent") => {
      checkText(reason, "The reason for a cancel");
      lane.send({ type: "cancel", reason });
    }),
  };
  return view;
}

function agentInputOf({ admitted, settings, calls, record }: LiveRun): AgentInput {
  const { parsed, thread, resumption, state, forwardedProps } = admitted;
  const { threadId, runId } = record;
  const allowed = withoutPrivileges(
    thread,
    parsed.input.messages,
    settings.allowFromClient,
    (warning) => settings.logger.warn({ threadId, runId }, warning),
  );
  const messages = pairResults(allowed, calls.known, false);
  return merged(parsed.input, { messages, state, forwardedProps, resume: resumption.fresh });
}

async function runSubagent(
  parent: Lane,
  parentInput: AgentInput,
  { name, description, messages: given }: SubagentOptions,
  agent: Agent,
  parentToolCallId?: string,
): Promise<string> {
  if (!parent.working) throw new RunError("run_cancelled");
  checkText(name, "A subagent's name");
  if (description !== undefined) checkText(description, "A subagent's description");
  const { run } = parent;
  const subagentRunId = run.nextId("s");
  const started = { subagentRunId, name, description, parentToolCallId };
  const { lane, ended } = new Subagent(parent, started, false);
  const messages: Message[] =
    typeof given === "string"
      ? [{ id: `${subagentRunId}:u`, role: "user", content: given }]
      : given;

  const view = agentRunOf(lane, { ...parentInput, messages, resume: [] });
  void lane.trace
    .within(async () => agent(view))
    .then(
      () => lane.send({ type: "finish", awaiting: false }),
      (error: unknown) => run.fail(error, lane),
    );
  const code = await ended;
  if (code) throw new RunError(code);
  const last = run.publisher.transcript.get(lane.latest.text ?? "");
  return typeof last?.content === "string" ? last.content : "";
}

function addUsage({ run, trace }: Lane, usage: TokenUsage): void {
  if (!TokenUsageSchema.safeParse(usage).success) {
    return run.settings.logger.warn({}, "Token counts that are not whole numbers were dropped.");
  }
  trace.usage(usage);
  const { inputTokens, outputTokens } = usage;
  const known = inputTokens !== undefined && outputTokens !== undefined;
  run.usage.push(merged(usage, { totalTokens: known ? inputTokens + outputTokens : undefined }));
}
