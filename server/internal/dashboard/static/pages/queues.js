import { milliseconds, none, span } from "../format.js";
import { readQueues } from "../history.js";
import { charts, sparkline } from "../parts/chart.js";
import { enqueueButton } from "../parts/enqueue.js";
import { pauseButton, queueStatus } from "../parts/queues.js";
import { states, stateTiles } from "../parts/states.js";
import { actionsColumn, table } from "../parts/table.js";
import { badge, countLink, empty, heading, queueLink } from "../parts/widgets.js";
import { h } from "../public/dom.js";
import { t } from "../public/i18n.js";
import { href } from "../router.js";

/** @import { Column } from "../parts/table.js" */
/** @import { Queue, State } from "../types.js" */

/** @type {import("../router.js").Page} */
export async function queuesPage() {
  const queues = await readQueues();
  return () => [
    heading(t("Queues"), t("Jobs with one key run one at a time, in order."), enqueueButton({ queue: queues[0]?.name })),
    stateTiles((state) => queues.reduce((sum, { counts }) => sum + counts[state], 0), (state) => href("jobs", { state })),
    charts(),
    h("section", { class: "card" }, queues.length ? queueTable(queues) : empty(t("No queues yet"), t("A queue appears with its first job or worker."))),
  ];
}

/** @param {Queue[]} queues */
function queueTable(queues) {
  return table(queues, ({ name }) => name, [
    { title: t("Queue"), kind: "lead", cell: ({ name }) => queueLink(name) },
    { title: t("Status"), cell: statusBadge },
    ...(/** @type {State[]} */ (["scheduled", "waiting", "running", "retrying", "failed"])).map(countColumn),
    { title: t("Oldest wait"), kind: "number", cell: ({ oldest_waiting }) => (milliseconds(oldest_waiting) ? span(milliseconds(oldest_waiting)) : none()) },
    { title: t("Done a second"), cell: ({ name }) => sparkline(name) },
    actionsColumn((queue) => pauseButton(queue, "compact")),
  ]);
}

/** @param {Queue} queue */
function statusBadge(queue) {
  const { tone, title, why } = queueStatus(queue);
  return h("span", { title: why && t(why) }, badge(tone, t(title)));
}

/**
 * @param {State} state
 * @returns {Column<Queue>}
 */
function countColumn(state) {
  return {
    title: t(states[state].title), kind: "number",
    cell: ({ name, counts }) => countLink(counts[state], href("jobs", { queue: name, state }), state === "failed" ? "bad" : "plain"),
  };
}
