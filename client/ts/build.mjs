// Builds dist for npm pack: one module, and the declarations that its public names need.
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { posix } from "node:path";
import { build } from "esbuild";

rmSync("dist", { recursive: true, force: true });
const flags = ["--declaration", "--emitDeclarationOnly", "--stripInternal", "--outDir", "dist"];
execFileSync("tsc", ["-p", "tsconfig.build.json", ...flags], { stdio: "inherit" });

const needed = new Set(["index.d.ts"]);
for (const file of needed) {
  for (const [, name] of readFileSync(`dist/${file}`, "utf8").matchAll(/"(\.\.?\/.+?)\.js"/g)) {
    needed.add(posix.join(posix.dirname(file), `${name}.d.ts`));
  }
}
for (const file of readdirSync("dist", { recursive: true })) {
  if (file.endsWith(".d.ts") && !needed.has(file.replaceAll("\\", "/"))) rmSync(`dist/${file}`);
}

await build({
  // text.js stays apart, so that it runs before the protobuf library's own generated files load.
  entryPoints: ["src/index.ts", "src/text.ts"],
  external: ["./text.js"],
  outdir: "dist",
  bundle: true,
  packages: "external",
  format: "esm",
  target: "es2019",
  // Names stay, for stack traces.
  minifyWhitespace: true,
  lineLimit: 160,
  logLevel: "warning",
});
