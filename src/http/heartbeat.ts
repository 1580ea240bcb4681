/** One timer for all of a transport's connections. It never keeps the process alive. */
export class Heartbeat {
  readonly #intervalMs: number;
  readonly #listeners = new Set<() => void>();
  #timer: NodeJS.Timeout | undefined;

  constructor(intervalMs: number) {
    this.#intervalMs = intervalMs;
  }

  add(listener: () => void): void {
    this.#listeners.add(listener);
    this.#timer ??= setInterval(() => this.#beat(), this.#intervalMs).unref();
  }

  delete(listener: () => void): void {
    this.#listeners.delete(listener);
  }

  #beat(): void {
    for (const listener of this.#listeners) listener();
    // Stopping here, not in `delete`, spares back-to-back runs a timer each.
    if (this.#listeners.size > 0) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
  }
}
