import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { createRuntime, memoryStore, type Agent, type RuntimeOptions } from "ag-ui-actors";
import { chromium, type Browser, type BrowserContextOptions, type Page } from "playwright-core";
import { afterAll, expect, onTestFinished } from "vitest";
import { serve } from "../../examples/order-support/server.js";

const NAMES = ["chromium", "chromium-browser", "google-chrome", "chrome"];

function findChromium(): string {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const onPath = NAMES.flatMap((name) => folders.map((folder) => join(folder, name)));
  const found = process.env.CHROMIUM_PATH || onPath.find((path) => existsSync(path));
  if (!found) throw new Error("No Chromium on PATH. Install it, or set CHROMIUM_PATH.");
  return found;
}

let browser: Browser | undefined;
afterAll(() => browser?.close());

/** Opens a page. The test fails if it throws, breaks its own policy or asks for another host. */
export async function open(url: string, options: BrowserContextOptions = {}): Promise<Page> {
  browser ??= await chromium.launch({ executablePath: findChromium() });
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 }, ...options });
  const faults: string[] = [];
  page.setDefaultTimeout(15_000);
  page.on("pageerror", (error) => faults.push(String(error)));
  page.on("console", (message) => {
    if (message.text().includes("Content Security Policy")) faults.push(message.text());
  });
  page.on("request", (request) => {
    if (!request.url().startsWith("http://127.0.0.1:")) faults.push(request.url());
  });
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  await page.goto(url);
  return page;
}

/** The example's server, around any agent. */
export async function start(agent: Agent, options: Partial<RuntimeOptions> = {}) {
  const logger = { warn() {}, error() {} };
  const runtime = createRuntime({ store: memoryStore(), agent, logger, ...options });
  const server = await serve(runtime, 0);
  onTestFinished(() => runtime.close({ drainMs: 0 }).then(server.close));
  return { ...server, runtime };
}

/** Holds a scripted response until the test lets it go on. */
export function gate() {
  let release!: () => void;
  const passed = new Promise<void>((resolve) => (release = resolve));
  return { passed, release };
}

export const button = (page: Page, name: string) => page.getByRole("button", { name, exact: true });

export async function say(page: Page, text: string): Promise<void> {
  await button(page, "Send").waitFor();
  await page.getByLabel("Message").fill(text);
  await button(page, "Send").click();
}

/** Waits until these states are the lit ones, each in its own machine's picture. */
export async function expectLit(page: Page, ...states: string[]): Promise<void> {
  for (const state of states) {
    const lit = page.locator(`[data-machine="${state.split(".")[0]}"] .current:not(.compound)`);
    const read = () => lit.evaluateAll((nodes) => nodes.map((node) => node.dataset.state));
    await expect.poll(read).toEqual([state]);
  }
}

export const overflowOf = (page: Page) =>
  page.evaluate(() => document.documentElement.scrollWidth - innerWidth);

export const MARKUP = `<img src=x onerror=alert(1)></script><b>&amp;"'`;
