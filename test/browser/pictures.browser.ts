import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { open } from "./browser.js";

test.each(readdirSync("visualizations").filter((file) => file.endsWith(".svg")))(
  "in %s, the browser's font keeps each text within its own box",
  async (file) => {
    const page = await open("about:blank");
    await page.setContent(readFileSync(`visualizations/${file}`, "utf8"));
    const margins = await page.locator("text").evaluateAll((texts) =>
      texts.map((text) => {
        const [own, box] = [text.getBBox(), text.parentNode.querySelector("rect").getBBox()];
        const [right, bottom] = [
          box.x + box.width - own.x - own.width,
          box.y + box.height - own.y - own.height,
        ];
        return Math.min(own.x - box.x, own.y - box.y, right, bottom);
      }),
    );
    expect(margins.length).toBeGreaterThan(2);
    expect(Math.min(...margins)).toBeGreaterThanOrEqual(0);
  },
);
