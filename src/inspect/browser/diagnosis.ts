import type { RunReport } from "../../runtime/api.js";
import type { Actors } from "./actors.js";
import type { WatchedRun } from "./watch.js";

/** How long a live run may say nothing before that is worth a mention. */
const QUIET_MS = 3000;

export function duration(ms: number): string {
  const seconds = Math.max(0, Math.round(ms / 1000));
  if (seconds < 100) return `${seconds} s`;
  if (seconds < 6000) return `${Math.round(seconds / 60)} min`;
  const hours = Math.round(seconds / 3600);
  return hours < 48 ? `${hours} h` : `${Math.round(hours / 24)} days`;
}

const list = (names: string[]) => new Intl.ListFormat("en").format(names);

const toolsIn = ({ tool }: Actors, state: string) =>
  list(tool.filter((call) => call.state.startsWith(state)).map(({ label }) => label));

function liveCause(actors: Actors): string {
  const [running, streaming] = [toolsIn(actors, "executing"), toolsIn(actors, "streaming")];
  const ready = toolsIn(actors, "ready") || toolsIn(actors, "approved");
  if (running) return `Waiting for ${running} to return.`;
  if (streaming) return `The model is writing the arguments of ${streaming}.`;
  if (actors.text.some(({ state }) => state === "open")) return "The model is writing.";
  if (ready) return `Waiting for ${ready} to start, or for a relayed agent's result.`;
  return "Waiting for the agent or its model.";
}

function pauseCause({ interrupts }: RunReport, actors: Actors, now: number): string {
  const open = interrupts.filter(({ status }) => status === "pending");
  if (open.length === 0) {
    const expired = interrupts.some(({ status }) => status === "expired");
    return expired
      ? "It paused, and no answer came in time."
      : "It paused, and a later run carried the answer.";
  }
  const calls = toolsIn(actors, "awaitingApproval");
  const expiry = Math.min(
    ...open.map(({ expiresAt }) => (expiresAt ? Date.parse(expiresAt) : Infinity)),
  );
  const deadline = expiry === Infinity ? "" : ` That expires in ${duration(expiry - now)}.`;
  return `Waiting for a person to ${calls ? `decide on ${calls}` : "answer"}.${deadline}`;
}

function endCause(report: RunReport, actors: Actors, now: number): string {
  const { failure, reason } = report;
  const delegated = toolsIn(actors, "delegated");
  if (failure) return `${failure.message} (${failure.code})`;
  if (reason) return `It was cancelled (${reason}).`;
  if (report.status === "interrupted") return pauseCause(report, actors, now);
  return delegated
    ? `It left ${delegated} for the client to answer.`
    : "It finished, and its outcome is stored.";
}

/** What a run is waiting for, or how it ended, in a sentence or two. */
export function diagnose({ report, heardAt }: WatchedRun, actors: Actors, now: number): string {
  if (!report) return "Reading the run…";
  if (report.sequence === 0) {
    const quiet = heardAt > 0 && now - heardAt >= QUIET_MS;
    return liveCause(actors) + (quiet ? ` No event for ${duration(now - heardAt)} or more.` : "");
  }
  const unknown = toolsIn(actors, "unknown");
  const warning =
    unknown &&
    ` When it ended, ${unknown} had started and not returned, and may have taken effect.`;
  return endCause(report, actors, now) + warning;
}
