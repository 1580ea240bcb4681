import { setMaxListeners } from "node:events";
import { EventType } from "@ag-ui/core";
import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { ToolEvent } from "../../machines/tool.js";
import type { AgentRun } from "../agent/agent.js";
import { applyPolicy } from "../agent/redaction.js";
import type { CallInfo, ExecuteOptions, Progress, Tool, Tools } from "../agent/tool.js";
import { ConfigurationError, ToolError } from "../errors.js";
import { TOOL_PROGRESS } from "../protocol/transcript.js";
import { merged } from "../merged.js";
import type { RunCall } from "./calls.js";
import { parseAnswer } from "./interrupts.js";
import type { Lane } from "./lane.js";
import {
  asText,
  idempotencyKey,
  idPrefix,
  isContentParts,
  resultTexts,
  type Result,
} from "./results.js";

/** A call that is cleared to run. */
interface Job {
  call: RunCall;
  tool: Tool;
  args: unknown;
  answer?: unknown;
}

/** Gives a tool the run as it sees it, so that its subagents name their call. */
type ViewFor = (call: RunCall) => AgentRun;

/** Takes each of a lane's due calls as far as it can go: to a result, a person or the client. */
export async function runToolRound(lane: Lane, tools: Tools, viewFor: ViewFor): Promise<boolean> {
  const { run } = lane;
  if (!lane.working) return true;
  lane.endResponse();
  const due = run.calls.all.filter((call) => call.speaker === lane && run.calls.takeIfDue(call));

  if (due.length > 0) {
    // All are cleared before any starts, so that one write claims them together.
    const jobs = await Promise.all(due.map((call) => clear(call, tools, viewFor(call))));
    if (!lane.working) return true;
    // Each tool may listen for the abort, and Node warns past ten listeners.
    setMaxListeners(0, lane.signal);
    const running = jobs.map(async (job) => job && start(job, viewFor(job.call)));
    await Promise.race([Promise.all(running), lane.stopped]);
    await run.calls.recorded();
  }
  if (!lane.working) return true;
  run.calls.announceAll(lane);
  const asked = !lane.parentage && run.interrupts.raised.length > 0;
  return asked || run.calls.leftToClient().some((call) => call.speaker === lane);
}

async function clear(call: RunCall, tools: Tools, view: AgentRun): Promise<Job | undefined> {
  const { run } = call.speaker;
  const reject = (result: Result): undefined => {
    call.send({ type: "reject" }, result);
  };
  const tool = Object.hasOwn(tools, call.name) ? tools[call.name] : undefined;
  if (!tool) return reject({ content: resultTexts.noSuchTool });
  if (!call.state.can(startEventOf(call, tool))) return undefined;

  const info = infoOf(call, view);
  let args, gated, question;
  try {
    const parsed = await parseArguments(tool, call.arguments);
    if (parsed.issues) return reject(run.calls.redact(call, describeIssues(parsed.issues), tool));
    args = parsed.value;
    const { needsApproval } = tool;
    if (!run.inheritance.wasApproved(call)) {
      gated = typeof needsApproval === "function" ? await needsApproval(args, info) : needsApproval;
    }
    question = await tool.ask?.(args, info);
  } catch (error) {
    return reject(failureOf(call, tool, error));
  }

  if (!call.inherited) {
    if (!gated && !question) return { call, tool, args };
    if (!call.speaker.canPause()) return undefined;
    call.send({ type: "requireApproval" });
    if (gated) run.interrupts.requireApproval(call);
    if (question) run.interrupts.ask({ ...question, name: call.name }, call);
    return undefined;
  }

  // Only its question was put to the user, and it has come to need approval since.
  if (gated) return reject({ content: resultTexts.denied });
  const answer = question && (await parseAnswer(question.schema, run.inheritance.payloadFor(call)));
  if (question && answer?.status !== "answered") {
    return reject({ content: resultTexts.invalidAnswer });
  }
  const { scope, threadId, runId } = run.record;
  const approved = { scope, threadId, runId, context: view.context, args };
  const { authorize } = run.settings;
  if (
    authorize &&
    (await authorize({ ...approved, toolCallId: call.id, name: call.name })) !== true
  ) {
    return reject({ content: resultTexts.unauthorized });
  }
  return { call, tool, args, answer: answer?.status === "answered" ? answer.value : undefined };
}

const startEventOf = ({ ran }: RunCall, { idempotent }: Tool): ToolEvent =>
  ran ? { type: "retry", idempotent: idempotent === true } : { type: "execute" };

/** Resolves when the tool has ended, which it may never do. */
function start(job: Job, view: AgentRun): Promise<void> {
  const { call, tool } = job;
  return new Promise((resolve) => {
    call.work = () => resolve(execute(job, view));
    call.send(startEventOf(call, tool));
  });
}

async function execute({ call, tool, args, answer }: Job, view: AgentRun): Promise<void> {
  const { run, signal } = call.speaker;
  const options: ExecuteOptions = merged(infoOf(call, view), {
    abortSignal: signal,
    idempotencyKey: idempotencyKey(run.record, call.id),
    answer,
    progress: (progress: Progress) => publishProgress(call, tool, progress),
    run: view,
  });

  let output: unknown;
  try {
    output = await call.speaker.trace.tool(call, () => tool.execute(args, options));
  } catch (error) {
    // An aborted request may still have taken effect. Only the tool itself can say otherwise.
    if (signal.aborted && !(error instanceof ToolError)) return;
    return call.send({ type: "throw" }, failureOf(call, tool, error));
  }

  try {
    const text = asText(output);
    const content = (await tool.toModelContent?.(output, { toolCallId: call.id, args })) ?? text;
    run.measure(text);
    if (content !== text) run.measure(content);
    if (typeof content !== "string" && !isContentParts(content)) {
      throw new ConfigurationError("toModelContent must return text or content parts.");
    }
    const { published = text } = run.calls.redact(call, text, tool);
    call.send({ type: "resolve" }, published === content ? { content } : { content, published });
  } catch (error) {
    run.logError("A tool's result could not be kept", error, { tool: call.name });
    call.send({ type: "throw" }, { content: resultTexts.unusable });
  }
}

const infoOf = (call: RunCall, { scope, context, input }: AgentRun): CallInfo => ({
  toolCallId: call.id,
  scope,
  context,
  messages: input.messages,
});

function failureOf(call: RunCall, tool: Tool, error: unknown): Result {
  const { run } = call.speaker;
  if (error instanceof ToolError) return run.calls.redact(call, error.message, tool);
  run.logError("A tool failed", error, { tool: call.name });
  return { content: resultTexts.errored };
}

function parseArguments(tool: Tool, json: string) {
  let value: unknown;
  try {
    value = json.trim() === "" ? {} : JSON.parse(json);
  } catch {
    return { issues: [{ message: "The arguments are not valid JSON" }] };
  }
  return tool.inputSchema["~standard"].validate(value);
}

function describeIssues(issues: readonly StandardSchemaV1.Issue[]): string {
  const lines = issues.slice(0, 20).map(({ path = [], message }) => {
    const keys = path.map((segment) => String(typeof segment === "object" ? segment.key : segment));
    return keys.length > 0 ? `${keys.join(".")}: ${message}` : message;
  });
  return `The arguments are invalid, so this call was not run. ${lines.join("; ")}`;
}

function publishProgress(call: RunCall, tool: Tool, { value, total, message }: Progress): void {
  const { run } = call.speaker;
  if (!run.settings.publish?.toolProgress || !call.state.matches("executing")) return;
  const given = Object.entries({ value, total, message }).filter(([, item]) => item !== undefined);
  if (given.length === 0) return;
  try {
    const policy = tool.redact ?? run.settings.redact;
    const about = { kind: "tool_progress", toolName: call.name } as const;
    call.speaker.publish({
      type: EventType.ACTIVITY_SNAPSHOT,
      messageId: `${idPrefix(run.record)}:progress:${call.id}`,
      activityType: TOOL_PROGRESS,
      replace: true,
      content: {
        toolCallId: call.id,
        progress: applyPolicy(policy, Object.fromEntries(given), about),
      },
    });
  } catch (error) {
    run.fail(error);
  }
}
