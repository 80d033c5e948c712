import { count } from "../format.js";
import { h } from "../public/dom.js";
import { t } from "../public/i18n.js";
import { badge } from "./widgets.js";

/** @import { Phrase } from "../public/i18n.js" */
/** @import { State } from "../types.js" */
/** @import { Tone } from "./widgets.js" */

/** @type {Record<State, {title: Phrase, tone: Tone}>} */
export const states = {
  scheduled: { title: "Scheduled", tone: "later" },
  waiting: { title: "Waiting", tone: "plain" },
  running: { title: "Running", tone: "busy" },
  retrying: { title: "Retrying", tone: "warn" },
  done: { title: "Done", tone: "good" },
  failed: { title: "Failed", tone: "bad" },
  cancelled: { title: "Cancelled", tone: "plain" },
};

export const stateNames = /** @type {State[]} */ (Object.keys(states));

/** @param {State} state */
export const stateBadge = (state) => badge(states[state].tone, t(states[state].title));

/**
 * @param {(state: State) => number} countOf
 * @param {(state: State) => string} hrefOf
 */
export function stateTiles(countOf, hrefOf) {
  return h("div", { class: "card tiles" }, stateNames.map((state) =>
    h("a", { class: states[state].tone, href: hrefOf(state) }, h("span", {}, t(states[state].title)), h("strong", {}, count(countOf(state))))));
}
