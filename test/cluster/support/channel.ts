import type { EventEmitter } from "node:events";

interface Port extends EventEmitter {
  send?(message: object, callback: (error: Error | null) => void): unknown;
}

type Message =
  { id: number; method: string; args: unknown[] } | { id: number; value?: unknown; error?: string };

export type Remote<Methods> = {
  [Name in keyof Methods]: Methods[Name] extends (...args: infer Args) => infer Value
    ? (...args: Args) => Promise<Awaited<Value>>
    : never;
};

/** Offers `local` to the process at the other end of an IPC channel, and returns what it offers. */
export function connect<Methods>(port: Port, local: object): Remote<Methods> {
  const waiting = new Map<number, { resolve(value: unknown): void; reject(error: Error): void }>();
  let calls = 0;
  // A process that was killed takes no answers, which is no error here.
  const send = (message: Message) => void port.send!(message, () => {});

  port.on("message", (message: Message) => {
    const { id } = message;
    if ("method" in message) {
      const invoke = async () =>
        Reflect.apply(Reflect.get(local, message.method), local, message.args) as unknown;
      invoke().then(
        (value) => send({ id, value }),
        (error: Error) => send({ id, error: error.stack }),
      );
    } else {
      if (message.error) waiting.get(id)!.reject(new Error(message.error));
      else waiting.get(id)!.resolve(message.value);
      waiting.delete(id);
    }
  });

  const call = (method: string, args: unknown[]) =>
    new Promise((resolve, reject) => {
      waiting.set(++calls, { resolve, reject });
      send({ id: calls, method, args });
    });
  return new Proxy({} as Remote<Methods>, {
    get: (_, method: string) =>
      method === "then" ? undefined : (...args: unknown[]) => call(method, args),
  });
}
