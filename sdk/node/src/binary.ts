import { createRequire } from "node:module";
import { UnsupportedError } from "./errors.js";

/** Returns the path of the onelane binary: ONELANE_BINARY, or else the one in this platform's package. */
export function findBinary(): string {
  if (process.env.ONELANE_BINARY) return process.env.ONELANE_BINARY;
  const name = `@onelane/${process.platform}-${process.arch}`;
  const file = process.platform === "win32" ? "onelane.exe" : "onelane";
  try {
    return createRequire(import.meta.url).resolve(`${name}/bin/${file}`);
  } catch (cause) {
    throw new UnsupportedError(
      `the onelane binary is missing: install ${name}, an optional dependency of onelane, or set ONELANE_BINARY`,
      { cause },
    );
  }
}
