// Finds a job by its id, or a key in every queue, lock and gate.

import { get, path, unless } from "../api.js";
import { readQueues } from "../history.js";
import { gateKeyColumns } from "../parts/gates.js";
import { laneColumns } from "../parts/lanes.js";
import { lockTable } from "../parts/locks.js";
import { table } from "../parts/table.js";
import { card, code, empty, heading, queueLink } from "../parts/widgets.js";
import { h } from "../public/dom.js";
import { t } from "../public/i18n.js";
import { currentVisit, href } from "../router.js";

/** @import { Gate, GateKey, Key, Lock, Queue } from "../types.js" */

/** @type {import("../router.js").Page} */
export async function searchPage({ query }) {
  const key = query.text ?? "";
  if (!key.trim()) return () => empty(t("Find a job id or a key"));
  const job = /^[\w~:-][\w.~:-]+$/.test(key.trim()) && await unless(get(path`jobs/${key.trim()}`), "not_found", "invalid", "unsupported");
  if (job) {
    if (currentVisit().query.text === key) location.replace(href("job", { id: job.id }));
    return () => null;
  }
  const queues = await unless(readQueues(), "unsupported") ?? [];
  const [lanes, locks, gateKeys] = await Promise.all([findLanes(key, queues), findLocks(key), findGateKeys(key)]);
  return () => [
    heading(key, t("This key in every queue, lock and gate.")),
    lanes.length > 0 && card(t("Queues"),
      table(lanes, ({ queue }) => queue, [{ title: t("Queue"), kind: "lead", cell: ({ queue }) => queueLink(queue) }, ...laneColumns()])),
    locks.length > 0 && card(t("Locks"), lockTable(locks, Infinity)),
    gateKeys.length > 0 && card(t("Gates"), table(gateKeys, ({ gate }) => gate, [
      { title: t("Gate"), kind: "lead", cell: ({ gate, key }) => h("a", { href: href("gates", { gate, key }) }, gate) }, ...gateKeyColumns(),
    ])),
    lanes.length + locks.length + gateKeys.length === 0 &&
      h("section", { class: "card" }, empty(t("Nothing is waiting on this key"), t("No job has it as its id, either."))),
    queues.length > 0 && h("p", { class: "row muted" }, t("Its jobs, finished ones too, in:"),
      queues.map(({ name }) => h("a", { href: href("jobs", { queue: name, key }) }, code(name)))),
  ];
}

/** @param {Key | GateKey} key */
const isInUse = ({ status, load, overrides }) => (status !== "idle" && status !== "off") || load > 0 || Object.keys(overrides).length > 0;

/**
 * @param {string} key
 * @param {Queue[]} queues
 * @returns {Promise<Key[]>}
 */
async function findLanes(key, queues) {
  const pages = await Promise.all(queues.map(({ name }) => get(path`queues/${name}/keys`, { key })));
  return pages.flatMap(({ keys }) => keys).filter(isInUse);
}

/** @param {string} key */
async function findLocks(key) {
  /** @type {{locks: Lock[]}} */
  const { locks } = await get("locks", { key });
  return locks.filter(({ fence, waiting }) => fence || waiting);
}

/**
 * @param {string} key
 * @returns {Promise<GateKey[]>}
 */
async function findGateKeys(key) {
  /** @type {{gates: Gate[]}} */
  const { gates } = await unless(get("gates"), "unsupported") ?? { gates: [] };
  const pages = await Promise.all(gates.map(({ name }) => get(path`gates/${name}/keys`, { key })));
  return pages.flatMap(({ keys }) => keys).filter(isInUse);
}
