import { recall, remember } from "./storage.js";
import { zh } from "./zh.js";

/**
 * An English phrase. Its type makes one that has no translation an error.
 * @typedef {keyof typeof zh} Phrase
 */

/** @type {"en" | "zh-CN"} */
export let language = "en";
use(recall("localStorage", "language") ?? navigator.language);

/** @param {string} tag */
function use(tag) {
  language = /^zh\b/i.test(tag) ? "zh-CN" : "en";
  document.documentElement.lang = language;
}

export function switchLanguage() {
  use(language === "en" ? "zh-CN" : "en");
  remember("localStorage", "language", language);
}

/**
 * Translates a phrase and fills in its {names}. In "one|many", the value n chooses.
 * @param {Phrase} phrase
 * @param {Record<string, string | number>} [values]
 */
export function t(phrase, values = {}) {
  const [one, many = one] = (language === "en" ? phrase : zh[phrase]).split("|");
  return (values.n === 1 ? one : many).replace(/\{(\w+)\}/g, (_, name) => values[name].toLocaleString(language));
}
