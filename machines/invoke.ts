import type { AGUIEvent } from "@ag-ui/core";
import { fromEventObservable, toObserver } from "xstate";

interface Runs<Options> {
  run(
    input: unknown,
    options: Options & { onDisconnect?: "detach" | "cancel" },
  ): Promise<AsyncIterable<AGUIEvent> & { close(): void }>;
}

/**
 * A runtime's run as a child actor. The parent receives each AG-UI event, then `onDone`; a refusal
 * goes to `onError`. Leaving the invoking state cancels the run.
 *
 * @example
 * setup({ actors: { turn: fromRuntime(runtime) } }).createMachine({
 *   invoke: { src: "turn", input: { input, options: { scope: "ada" } } },
 * });
 */
export function fromRuntime<Options>(runtime: Runs<Options>) {
  return fromEventObservable<AGUIEvent, { input: unknown; options: Options }>(({ input }) => ({
    subscribe(...handlers: Parameters<typeof toObserver<AGUIEvent>>) {
      const observer = toObserver(...handlers);
      const started = runtime.run(input.input, { ...input.options, onDisconnect: "cancel" });
      let stopped = false;
      const forward = async () => {
        for await (const event of await started) if (!stopped) observer.next?.(event);
      };
      forward().then(
        () => stopped || observer.complete?.(),
        (error: unknown) => stopped || observer.error?.(error),
      );
      return {
        unsubscribe() {
          stopped = true;
          started.then((stream) => stream.close()).catch(() => {});
        },
      };
    },
  }));
}
