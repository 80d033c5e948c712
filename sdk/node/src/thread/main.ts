import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import { Exchange } from "./exchange.js";
import { LockKeeper } from "./locks.js";
import type { ThreadSetup } from "./messages.js";

const setup: ThreadSetup = workerData;
const port = parentPort as MessagePort;
const post = (message: unknown) => port.postMessage(message);
const listener = setup.role === "worker" ? new Exchange(setup, post) : new LockKeeper(setup, post);
port.on("message", (message) => listener.receive(message));
