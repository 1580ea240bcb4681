import { setTimeout as sleep } from "node:timers/promises";
import { ActorsError, PersistenceError } from "../errors.js";
import type { Store } from "./store.js";

const FIRST_DELAY_MS = 25;
const PATIENCE_MS = 3000;

/**
 * Repeats an operation that got no clear answer. A store recognises a write that it already holds,
 * so this settles a lost acknowledgement by reading back, and never writes anything twice.
 */
export const untilAnswered = <Value>(operation: () => Promise<Value>): Promise<Value> =>
  operation().catch((error: unknown) => repeat(operation, error));

async function repeat<Value>(operation: () => Promise<Value>, first: unknown): Promise<Value> {
  const deadline = performance.now() + PATIENCE_MS;
  let error = first;
  for (let delayMs = FIRST_DELAY_MS; !(error instanceof ActorsError); delayMs *= 2) {
    if (performance.now() + delayMs > deadline) throw new PersistenceError({ cause: error });
    await sleep(delayMs);
    try {
      return await operation();
    } catch (next) {
      error = next;
    }
  }
  throw error;
}

/** The store as the runtime uses it: a definite answer, or else `PersistenceError`. */
export function repeating(store: Store): Store {
  const wrap = <Name extends keyof Store>(name: Name) =>
    ((...args: unknown[]) =>
      untilAnswered(async () => Reflect.apply(store[name], store, args) as unknown)) as Store[Name];

  return {
    admit: wrap("admit"),
    save: wrap("save"),
    find: wrap("find"),
    readTurns: wrap("readTurns"),
    listRuns: wrap("listRuns"),
    listThreads: wrap("listThreads"),
    listIdleThreads: wrap("listIdleThreads"),
    deleteThread: wrap("deleteThread"),
    append: wrap("append"),
    readJournal: wrap("readJournal"),
    putCalls: wrap("putCalls"),
    findCalls: wrap("findCalls"),
    listCallIds: wrap("listCallIds"),
    listUnknownCalls: wrap("listUnknownCalls"),
    renew: wrap("renew"),
    listLapsed: wrap("listLapsed"),
    requestCancel: wrap("requestCancel"),
    listCancelRequests: wrap("listCancelRequests"),
  };
}
