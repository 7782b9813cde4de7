// Bundles each page, and the client, into internal/node/web/dist, which the Go binary embeds.
import { rm } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const here = fileURLToPath(new URL(".", import.meta.url));
const dist = fileURLToPath(new URL("../internal/node/web/dist", import.meta.url));

await rm(dist, { recursive: true, force: true });
const shared = {
  absWorkingDir: here,
  outdir: dist,
  bundle: true,
  minify: true,
  format: "esm",
  logLevel: "warning",
};
const banner = { js: "/*! Includes @bufbuild/protobuf, licensed under Apache-2.0 AND BSD-3-Clause. */" };
await build({ ...shared, banner, entryPoints: { rally: "../client/ts/src/index.ts" }, target: "es2020" });
await build({ ...shared, entryPoints: { "rally-dev": "src/watch/main.ts" }, target: "es2020" });
await build({
  ...shared,
  banner,
  entryPoints: ["play", "console"].flatMap((page) =>
    ["index.html", "main.ts", "style.css"].map((file) => `src/${page}/${file}`),
  ),
  loader: { ".html": "copy" },
  target: "es2022",
});
