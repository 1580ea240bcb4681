import { expect } from "vitest";
import { endingOf, Thread } from "./thread.js";

export const UNKNOWN = expect.stringContaining("outcome is unknown");

/** A thread whose approved call has been taken as far as a point, and is held there. */
export async function approvedUpTo(instance, point, tool = "refund") {
  const thread = new Thread();
  const approve = await thread.askApproval(instance, tool);
  return { approve, ...(await runUpTo(instance, point, thread, approve())) };
}

export async function runUpTo(instance, point, thread, input) {
  const { reached, release } = thread.hold(point);
  const requester = thread.open(instance, input);
  await reached;
  return { thread, input, requester, release };
}

/** Waits, without prompting anyone, for a run to be failed for its lost process. */
export async function lost(instance, { thread, input }) {
  const viewer = await thread.attach(instance, input).done;
  expect(endingOf(viewer)).toBe("worker_lost");
  return viewer;
}

/** Starts all of the named scenes at once. */
export async function stage(scenes) {
  const entries = Object.entries(scenes).map(async ([name, scene]) => [name, await scene]);
  return Object.fromEntries(await Promise.all(entries));
}
