// Bundles each page into internal/node/web/dist, which the Go binary embeds.
import { rm } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const here = fileURLToPath(new URL(".", import.meta.url));
const dist = fileURLToPath(new URL("../internal/node/web/dist", import.meta.url));

await rm(dist, { recursive: true, force: true });
await build({
  absWorkingDir: here,
  entryPoints: ["play", "console"].flatMap((page) =>
    ["index.html", "main.ts", "style.css"].map((file) => `src/${page}/${file}`),
  ),
  outdir: dist,
  loader: { ".html": "copy" },
  banner: { js: "/*! Includes @bufbuild/protobuf, licensed under Apache-2.0 AND BSD-3-Clause. */" },
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  logLevel: "warning",
});
