import { setTimeout as sleep } from "node:timers/promises";
import { ActorsError, PersistenceError } from "../errors.js";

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
