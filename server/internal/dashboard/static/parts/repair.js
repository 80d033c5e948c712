// Retry, promote, cancel and delete: of one job, or of all that a filter matches.

import { path, send } from "../api.js";
import { h, render } from "../public/dom.js";
import { t } from "../public/i18n.js";
import { checkbox, openDialog } from "./dialog.js";
import { changed } from "./feedback.js";
import { stateBadge } from "./states.js";
import { action, code, facts } from "./widgets.js";

/** @import { Phrase } from "../public/i18n.js" */
/** @import { Job, State } from "../types.js" */

/**
 * @typedef {object} Repair
 * @property {"retry" | "promote" | "cancel" | "delete"} name
 * @property {State[]} states that allow it
 * @property {Phrase} one
 * @property {Phrase} all
 * @property {Phrase} question
 * @property {Phrase} outcome
 * @property {boolean} [danger]
 */

/** @typedef {{queue: string, state?: State, key?: string, kind?: string}} Filter */

/** @type {Repair[]} */
const repairs = [
  {
    name: "retry", states: ["failed", "cancelled", "done"], one: "Retry", all: "Retry all",
    question: "Run {n} job again?|Run {n} jobs again?", outcome: "Retried {n} job.|Retried {n} jobs.",
  },
  {
    name: "promote", states: ["scheduled", "retrying"], one: "Run now", all: "Run all now",
    question: "Make {n} job due now?|Make {n} jobs due now?", outcome: "Made {n} job due.|Made {n} jobs due.",
  },
  {
    name: "cancel", states: ["scheduled", "waiting", "running", "retrying"], one: "Cancel job", all: "Cancel all", danger: true,
    question: "Cancel {n} job?|Cancel {n} jobs?", outcome: "Cancelled {n} job.|Cancelled {n} jobs.",
  },
  {
    name: "delete", states: ["scheduled", "waiting", "retrying", "done", "failed", "cancelled"], one: "Delete", all: "Delete all", danger: true,
    question: "Delete {n} job for good?|Delete {n} jobs for good?", outcome: "Deleted {n} job.|Deleted {n} jobs.",
  },
];

/**
 * @param {Job} job
 * @param {"" | "compact"} look
 * @param {() => void} [onDeleted]
 */
export function jobActions(job, look, onDeleted) {
  return repairs.filter(({ states }) => states.includes(job.state)).map((repair) => {
    /** @param {Record<string, string>} values */
    const submit = async (values) => {
      if (repair.name === "delete") await send("DELETE", path`jobs/${job.id}`).then(onDeleted);
      else await send("POST", path`jobs/${job.id}/${repair.name}`, values.force ? { force: true } : {});
      changed(t(repair.outcome, { n: 1 }));
    };
    const confirm = () => openDialog({
      title: t(repair.question, { n: 1 }), verb: t(repair.one), danger: repair.danger, submit,
      content: [
        facts([[t("Job"), code(job.id)], [t("Kind"), job.kind], job.key && [t("Key"), code(job.key)], [t("State"), stateBadge(job.state)]]),
        job.state === "running" && checkbox("force", t("Free its key at once, though its handler may still be running")),
      ],
    });
    // Repeating work that succeeded is as hard to undo as a deletion.
    return action(repair.name, t(repair.one), repair.danger || job.state === "done" ? confirm : () => submit({}), look || (repair.danger ? "danger" : ""));
  });
}

/** @param {Filter} filter */
export function filterActions(filter) {
  // Without a state, a retry would also repeat every job that succeeded.
  const offered = repairs.filter(({ name, states }) => (filter.state ? states.includes(filter.state) : name !== "retry"));
  return offered.map((repair) => action(repair.name, t(repair.all), () => repairAll(repair, filter), repair.danger ? "danger" : ""));
}

/**
 * @param {Repair} repair
 * @param {Filter} filter
 */
function repairAll(repair, filter) {
  const { queue, state, key, kind } = filter;
  const status = h("p", { class: "question", role: "status" }, t("Counting… {n}", { n: 0 }));
  let counted = 0;
  openDialog({
    title: t(repair.all), verb: t(repair.all), danger: repair.danger,
    content: [
      facts([[t("Queue"), queue], [t("State"), state ? stateBadge(state) : t("Any")], key && [t("Key"), code(key)], kind && [t("Kind"), kind]]),
      status,
    ],
    prepare: async (closed) => {
      ({ matched: counted } = await sweep(repair, filter, { dry_run: true }, closed, (n) => render(status, t("Counting… {n}", { n }))));
      render(status, counted ? t(repair.question, { n: counted }) : t("No job matches."));
      return counted > 0;
    },
    submit: async (_, closed) => {
      const sums = await sweep(repair, filter, { most: counted }, closed, (n) => render(status, t("Working… {n} of {total}", { n, total: counted })));
      changed(t(repair.outcome, { n: sums.changed }), sums.refused > 0 && ` ${t("{n} refused.", { n: sums.refused })}`);
    },
  });
}

/**
 * Goes through the matches call by call, until the end, the most that were agreed to, or the dialog is closed.
 * @param {Repair} repair
 * @param {Filter} filter
 * @param {{dry_run?: boolean, most?: number}} terms
 * @param {AbortSignal} closed
 * @param {(matched: number) => void} report
 */
async function sweep(repair, { queue, ...filter }, { dry_run, most = Infinity }, closed, report) {
  const maxPerCall = 50_000, sums = { matched: 0, changed: 0, refused: 0 };
  let cursor = "";
  do {
    const limit = Math.min(most - sums.matched, maxPerCall);
    const answer = await send("POST", path`queues/${queue}/jobs/change`, { ...filter, action: repair.name, all: true, dry_run, limit, cursor });
    sums.changed += answer.changed;
    sums.refused += answer.refused;
    report(sums.matched += answer.matched);
    cursor = answer.next_cursor;
  } while (cursor && sums.matched < most && !closed.aborted);
  return sums;
}
