import { defineConfig } from "vitest/config";

export default defineConfig({
  // Node 20 has no `await using`, so it is compiled away.
  oxc: { target: "es2023" },
  test: { include: ["tests/**/*.test.ts"], testTimeout: 180_000, hookTimeout: 180_000, maxWorkers: 3 },
});
