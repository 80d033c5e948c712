import { path, Problem, send } from "../api.js";
import { jobText } from "../json.js";
import { h } from "../public/dom.js";
import { t } from "../public/i18n.js";
import { checkbox, openDialog, wholeNumber } from "./dialog.js";
import { changed } from "./feedback.js";
import { action, jobLink, textField } from "./widgets.js";

/** @typedef {{queue?: string, kind?: string, key?: string, payload?: string}} Draft */

/**
 * The fields that every job has, for an enqueue or a schedule.
 * @param {Draft} draft
 */
export function jobFields({ queue, kind, key, payload }) {
  return [
    h("div", { class: "fields" },
      textField(t("Queue"), "queue", queue ?? "default", { required: true }),
      textField(t("Kind"), "kind", kind, { required: true }),
      textField(t("Key"), "key", key, { placeholder: t("Optional") })),
    h("label", { class: "field" }, t("Payload (JSON)"),
      h("textarea", { name: "payload", rows: 6, spellcheck: "false", placeholder: '{"order": 7}' }, payload === "null" ? "" : payload)),
  ];
}

/**
 * Reads what jobFields asks for, but for the queue.
 * @param {Record<string, string>} values
 */
export function jobOf({ kind, key, payload }) {
  try {
    if (payload.trim()) JSON.parse(payload); // only to check it: the text is what is sent
  } catch (error) {
    throw new Problem({ code: "invalid", field: "payload", detail: `${t("The payload is not JSON.")} ${/** @type {Error} */ (error).message}` });
  }
  return { kind: kind.trim(), key: key || undefined, payload: payload.trim() };
}

/** @param {Draft} draft */
export const enqueueButton = (draft) => action("plus", t("Enqueue a job"), () => enqueue(draft), "primary");

/** @param {Draft} draft */
export function enqueue(draft) {
  openDialog({
    title: t("Enqueue a job"), verb: t("Enqueue"),
    content: [
      jobFields(draft),
      h("details", {}, h("summary", {}, t("More options")),
        h("div", { class: "fields" },
          textField(t("Delay"), "delay", "", { placeholder: "0s" }),
          textField(t("Priority"), "priority", "", { placeholder: "0" }),
          textField(t("Most attempts"), "max_attempts", "", { placeholder: "10" }),
          textField(t("Timeout"), "timeout", "", { placeholder: "30m" }),
          textField(t("Request id"), "request_id", ""),
          textField(t("Dedup id"), "dedup.id", "")),
        checkbox("exclusive", t("Refuse it if the key has an unfinished job")),
        checkbox("held", t("Hold it until it is promoted"))),
    ],
    submit: async (values) => {
      const job = { ...jobOf(values), ...optionsOf(values) };
      const { id, outcome } = await send("POST", path`queues/${values.queue.trim()}/jobs`, jobText(job));
      changed(t(outcome === "created" ? "Enqueued:" : "Already enqueued:"), " ", jobLink(id));
    },
  });
}

/** @param {Record<string, string>} values */
function optionsOf(values) {
  /** @param {string} field */
  const text = (field) => values[field].trim() || undefined;
  /** @param {string} field */
  const number = (field) => text(field) && wholeNumber(field, values[field]);
  return {
    delay: text("delay"), timeout: text("timeout"), priority: number("priority"), max_attempts: number("max_attempts"),
    request_id: text("request_id"), dedup: text("dedup.id") && { id: text("dedup.id") }, exclusive: "exclusive" in values, held: "held" in values,
  };
}
