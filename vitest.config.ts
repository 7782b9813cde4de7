import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

export default defineConfig({
  resolve: { alias: { "@rally/client": fileURLToPath(new URL("client/ts/src/index.ts", import.meta.url)) } },
  test: {
    projects: [
      {
        extends: true,
        test: {
          name: "unit",
          include: ["client/ts/test/*.test.ts", "web/test/*.test.ts"],
          testTimeout: 60_000,
        },
      },
      { extends: true, test: { name: "compat", include: ["compat/tsapi/*.test.ts"], testTimeout: 60_000 } },
      {
        extends: true,
        test: {
          name: "browser",
          include: ["web/e2e/*.test.ts"],
          globalSetup: ["web/e2e/build-rally.ts"],
          fileParallelism: false,
          testTimeout: 180_000,
          hookTimeout: 600_000,
          expect: { poll: { timeout: 60_000, interval: 100 } },
        },
      },
    ],
  },
});
