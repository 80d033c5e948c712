export { type BridgeOptions, bridge } from "./bridge.js";
export type { MappedJob } from "./mapping.js";
export type { SourceJob } from "./source.js";
