import { get } from "./api.js";
import { setClock } from "./format.js";

/** What the server says of itself. Until it has, nothing that writes is offered. */
export const server = { version: "", store: "", read_only: true, login_required: false };

export async function meetServer() {
  if (server.version) return;
  const info = await get("info");
  Object.assign(server, info);
  if (info.store_time) setClock(info.store_time);
}
