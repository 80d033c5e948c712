import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import type { Socket } from "node:net";
import { resolve } from "node:path";
import { createInterface } from "node:readline";
import { findBinary } from "./binary.js";
import type { Address } from "./connection.js";
import { UnavailableError } from "./errors.js";

const LONGEST_START = 60_000;

/** A private `onelane serve`. */
export interface EmbeddedServer extends Address {
  /** Resolves once it has ended, for whatever reason, with the error for those who still need it. */
  ended: Promise<UnavailableError>;
  stop(): Promise<void>;
}

/** Starts a server on a SQLite file. It ends with its standard input, and so with this process, however that ends. */
export async function startServer(path: string): Promise<EmbeddedServer> {
  const binary = findBinary();
  const token = randomBytes(32).toString("hex");
  const args = ["serve", "--embedded", "--store", `sqlite:${resolve(path)}`, "--listen", "127.0.0.1:0"];
  // With ONELANE_OUTBOX it would take the jobs that are meant for another store.
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("ONELANE_"));
  const env = { ...Object.fromEntries(inherited), ONELANE_TOKEN: token };
  const child = spawn(binary, args, { env, windowsHide: true });
  let said = "";
  const listen = (chunk: Buffer | Error) => {
    said = (said + chunk).slice(-2000);
  };
  child.on("error", listen).stderr.on("data", listen);
  child.stdin.on("error", listen);
  const ended = new Promise<void>((resolve) => child.once("close", () => resolve()));
  const timer = setTimeout(() => child.kill("SIGKILL"), LONGEST_START);

  const announced = new Promise<string>((resolve) => createInterface(child.stdout).once("line", resolve));
  const line = await Promise.race([announced, ended]);
  clearTimeout(timer);
  const url = line && /"url": ?"(http:[^"]+)"/.exec(line)?.[1];
  if (!url) {
    child.kill("SIGKILL");
    throw new UnavailableError(`${binary} did not start a server: ${said.trim() || "it gave no URL"}`);
  }

  child.stderr.off("data", listen).on("data", (warning) => process.stderr.write(warning));
  const handles = [child, ...([child.stdin, child.stdout, child.stderr] as Socket[])];
  for (const handle of handles) handle.unref();
  return {
    url,
    token,
    ended: ended.then(
      () => new UnavailableError(`the embedded server has ended (${child.signalCode ?? child.exitCode})`),
    ),
    stop() {
      for (const handle of handles) handle.ref();
      child.stdin.end();
      return ended;
    },
  };
}
