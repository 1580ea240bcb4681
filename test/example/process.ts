import { spawn } from "node:child_process";
import { once } from "node:events";
import { onTestFinished } from "vitest";

const SETTINGS = ["MONGODB_URI", "OPENAI_API_KEY", "OPENAI_BASE_URL", "OPENAI_MODEL"];

/** Runs the example as `npm start` does, with no settings but the given ones. */
export function launch(settings: Record<string, string> = {}, ...args: string[]) {
  const unset = Object.fromEntries(SETTINGS.map((name) => [name, undefined]));
  const child = spawn(
    process.execPath,
    ["--import", "tsx", "examples/order-support/main.ts", ...args],
    { env: { ...process.env, ...unset, PORT: "0", ...settings } },
  );
  onTestFinished(() => void child.kill("SIGKILL"));
  let stderr = "";
  child.stderr.on("data", (chunk) => (stderr += chunk));
  const exited = once(child, "close").then(([code]) => ({ code, stderr }));
  return { child, exited };
}

export async function startExample(...args: Parameters<typeof launch>) {
  const { child, exited } = launch(...args);
  const [printed] = await Promise.race([
    once(child.stdout, "data"),
    exited.then(({ stderr }) => Promise.reject(new Error(`The example did not start: ${stderr}`))),
  ]);
  const greeting = String(printed);
  return {
    greeting,
    url: /Chat +(\S+)\//.exec(greeting)![1]!,
    curl: /^curl .*/m.exec(greeting)![0],
    stop(signal: NodeJS.Signals) {
      child.kill(signal);
      return exited;
    },
  };
}
