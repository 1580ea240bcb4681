import type { AGUIEvent } from "@ag-ui/core";
import { isTerminal, type Link } from "./link.js";
import { refusalIn, type RunTarget, type StreamRequest } from "./transport.js";

export interface Audience {
  event(event: AGUIEvent): void;
  /** The server is known to have this run. Comes before any of its events. */
  found(run: RunTarget): void;
}

const cutShort = () => new Error("The stream ended before its run did.");

/** Shows each event of one run once, however many connections that takes. */
export class Follower {
  readonly #link: Link;
  readonly #audience: Audience;
  #run: RunTarget | undefined;
  #cursor = 0;
  #ended = false;

  constructor(link: Link, audience: Audience) {
    this.#link = link;
    this.#audience = audience;
  }

  /** Sends a run until the server has it or `signal` aborts, and follows it to its end. */
  async start(run: RunTarget, signal: AbortSignal): Promise<void> {
    let request: StreamRequest = { type: "run" };
    while (!this.#run) {
      if (request.type === "run") signal.throwIfAborted();
      try {
        await this.#link.read(request, (event, sequence) => {
          this.#find(run);
          // The replay of an ended run has no content. Attaching gives that, and the same ending.
          if (sequence > 0 || this.#cursor > 0) this.#show(event, sequence);
        });
        if (!this.#run) throw cutShort();
      } catch (error) {
        const code = refusalIn(error)?.code;
        if (code === "run_active") this.#find(run);
        else if (code === "not_found" && request.type === "attach") request = { type: "run" };
        else if (!this.#ended) {
          await this.#link.recover(error);
          // The request may have landed. Asking is cheaper than uploading the history again.
          request = { type: "attach", ...run, after: 0 };
        }
      }
    }
    return this.#finish(this.#run);
  }

  /** Shows a thread's history and follows any live run. False if there is no such thread. */
  async connect(threadId: string): Promise<boolean> {
    while (!this.#run) {
      // History has no cursor, so none of it is shown until all of it is here.
      const history: AGUIEvent[] = [];
      const showHistory = () => history.splice(0).forEach((event) => this.#audience.event(event));
      try {
        await this.#link.read({ type: "connect", threadId }, (event, sequence) => {
          if (sequence === 0 && !this.#run) return void history.push(event);
          showHistory();
          if ("runId" in event) this.#find({ threadId, runId: event.runId });
          this.#show(event, sequence);
        });
        if (this.#run || this.#ended) break;
        if (!history.slice(-1).some(isTerminal)) throw cutShort();
        showHistory();
        break;
      } catch (error) {
        if (this.#ended) break;
        if (refusalIn(error)?.code === "not_found") return false;
        await this.#link.recover(error);
      }
    }
    if (this.#run) await this.#finish(this.#run);
    return true;
  }

  /** A 404 is final here: the run did exist, and sending it again would execute it again. */
  async #finish(run: RunTarget): Promise<void> {
    while (!this.#ended) {
      try {
        const request = { type: "attach", ...run, after: this.#cursor } as const;
        await this.#link.read(request, (event, sequence) => this.#show(event, sequence));
        if (!this.#ended) throw cutShort();
      } catch (error) {
        if (!this.#ended) await this.#link.recover(error);
      }
    }
  }

  #find(run: RunTarget): void {
    if (this.#run) return;
    this.#run = run;
    this.#audience.found(run);
  }

  #show(event: AGUIEvent, sequence: number): void {
    if (this.#ended) return;
    // After a crash, the ending may have the number of an event that was seen but never stored.
    this.#ended = isTerminal(event);
    if (sequence <= this.#cursor && !this.#ended) return;
    this.#cursor = sequence;
    this.#audience.event(event);
  }
}
