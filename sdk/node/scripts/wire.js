// Writes src/wire.ts from the /openapi.json of the binary that ONELANE_BINARY names: npm run wire
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

export const wireFile = new URL("../src/wire.ts", import.meta.url);

/** Returns the TypeScript for an OpenAPI document's schemas. */
export function wireTypes(document) {
  const types = Object.entries(document.components.schemas).map(
    ([name, schema]) => `export type ${name} = ${typeOf(schema)};\n`,
  );
  return ["// Generated from /openapi.json by scripts/wire.js. Do not edit.\n", ...types].join("\n");
}

function typeOf(schema) {
  if (schema.$ref) return schema.$ref.split("/").at(-1);
  if (schema.enum) return schema.enum.map((value) => JSON.stringify(value)).join(" | ");
  if (Array.isArray(schema.type)) return schema.type.map((type) => typeOf({ ...schema, type })).join(" | ");
  if (schema.type === "integer") return "number";
  if (schema.type === "array") return `Array<${typeOf(schema.items)}>`;
  if (schema.type !== "object") return schema.type ?? "unknown";
  if (!schema.properties) return `Record<string, ${typeOf(schema.additionalProperties || { type: "never" })}>`;
  const lines = Object.entries(schema.properties).map(([name, property]) => {
    const comment = property.description ? `  /** ${property.description} */\n` : "";
    return `${comment}  ${name}${schema.required?.includes(name) ? "" : "?"}: ${typeOf(property)};\n`;
  });
  return `{\n${lines.join("")}}`;
}

/** Starts the binary for long enough to read its OpenAPI document. It needs no build of this package. */
export async function readOpenApi() {
  const folder = mkdtempSync(join(tmpdir(), "onelane-"));
  const args = ["serve", "--embedded", "--store", `sqlite:${join(folder, "wire.db")}`, "--listen", "127.0.0.1:0"];
  const server = spawn(process.env.ONELANE_BINARY ?? "onelane", args, {
    env: { ...process.env, ONELANE_TOKEN: "" },
    stdio: ["pipe", "pipe", "inherit"],
  });
  try {
    const [line] = await once(createInterface(server.stdout), "line");
    return await (await fetch(`${JSON.parse(line).url}/openapi.json`)).json();
  } finally {
    server.stdin.end();
    await once(server, "exit");
    rmSync(folder, { recursive: true });
  }
}

if (process.argv[1] === fileURLToPath(import.meta.url)) writeFileSync(wireFile, wireTypes(await readOpenApi()));
