import { get } from "./api.js";
import { setClock } from "./format.js";

/** @import { Retention, State } from "./types.js" */

/** What the server says of itself. Until it has, nothing that writes is offered. */
export const server = {
  version: "", store: "", read_only: true, login_required: false, outbox: false,
  /** @type {Record<string, State[]>} the states that each action changes */
  actions: {},
  /** @type {Retention} */
  default_retention: { done_age: "", done_count: 0, failed_age: "", failed_count: 0 },
};

export async function meetServer() {
  if (server.version) return;
  const info = await get("info");
  Object.assign(server, info);
  if (info.store_time) setClock(info.store_time);
}
