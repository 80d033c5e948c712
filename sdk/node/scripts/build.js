// Builds dist/esm and dist/cjs. Files are compiled one by one, so that the entry points share their classes.
import { execFileSync } from "node:child_process";
import { cpSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
rmSync("dist", { recursive: true, force: true });

const tsc = join(createRequire(import.meta.url).resolve("typescript/package.json"), "../bin/tsc");
const declarations = ["--noEmit", "false", "--declaration", "--emitDeclarationOnly", "--noCheck"];
execFileSync(process.execPath, [tsc, ...declarations, "--outDir", "dist/esm"], { stdio: "inherit" });
cpSync("dist/esm", "dist/cjs", { recursive: true });
writeFileSync("dist/cjs/package.json", '{ "type": "commonjs" }\n');

const common = { platform: "node", target: "node20", logLevel: "warning" };
const entryPoints = readdirSync("src", { recursive: true })
  .filter((name) => name.endsWith(".ts") && !name.endsWith(".d.ts"))
  .map((name) => join("src", name));
buildSync({ ...common, entryPoints, format: "esm", outdir: "dist/esm" });
buildSync({ ...common, entryPoints, format: "cjs", outdir: "dist/cjs", define: { "import.meta.url": "__filename" } });

// The thread travels as a string, since a bundler would leave a file of its own behind.
const thread = buildSync({ ...common, entryPoints: ["src/thread/main.ts"], bundle: true, format: "cjs", write: false });
const source = JSON.stringify(thread.outputFiles[0].text);
writeFileSync("dist/esm/thread/source.js", `export const source = ${source};\n`);
writeFileSync("dist/cjs/thread/source.js", `exports.source = ${source};\n`);
