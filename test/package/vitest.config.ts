import { defineConfig } from "vitest/config";
import base from "../../vitest.config.js";

export default defineConfig({
  ...base,
  test: {
    ...base.test,
    include: ["test/package/*.package.ts"],
    testTimeout: 900_000,
    hookTimeout: 900_000,
  },
});
