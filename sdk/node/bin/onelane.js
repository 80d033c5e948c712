#!/usr/bin/env node
import { spawn } from "node:child_process";
import { once } from "node:events";
import { findBinary } from "../dist/esm/binary.js";

const args = process.argv.slice(2);
try {
  if (args[0] === "bridge") {
    const { main } = await import("../dist/esm/bull/command.js");
    process.exitCode = (await main(args.slice(1))) ?? process.exitCode;
  } else {
    await runBinary();
  }
} catch (error) {
  console.error(`onelane: ${error.message}`);
  process.exitCode = 1;
}

async function runBinary() {
  const child = spawn(findBinary(), args, { stdio: "inherit" });
  const signals = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"];
  for (const signal of signals) {
    // A terminal sends Ctrl-C to the child too, and a second one would cut its grace period short.
    const heardByChild = signal === "SIGINT" && process.stdin.isTTY;
    process.on(signal, () => heardByChild || child.kill(signal));
  }
  const [code, signal] = await once(child, "exit");
  for (const signal of signals) process.removeAllListeners(signal);
  process.exitCode = code ?? 1;
  if (signal) process.kill(process.pid, signal);
}
