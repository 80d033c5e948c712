import { h } from "./dom.js";
import { language, switchLanguage, t } from "./i18n.js";
import { icon } from "./icons.js";
import { recall, remember } from "./storage.js";

const themes = /** @type {const} */ ([
  { name: "auto", title: "System theme" },
  { name: "light", title: "Light theme" },
  { name: "dark", title: "Dark theme" },
]);

let chosen = Math.max(themes.findIndex(({ name }) => name === recall("localStorage", "theme")), 0);
document.documentElement.dataset.theme = themes[chosen].name;

function nextTheme() {
  chosen = (chosen + 1) % themes.length;
  document.documentElement.dataset.theme = themes[chosen].name;
  remember("localStorage", "theme", themes[chosen].name);
}

/**
 * The buttons for language and theme.
 * @param {() => void} redraw
 */
export function preferences(redraw) {
  const other = language === "en" ? { lang: "zh-CN", name: "简体中文" } : { lang: "en", name: "English" };
  const theme = themes[chosen];
  /** @param {() => void} change */
  const button = (change) => ({ type: "button", class: "quiet", onclick: () => { change(); redraw(); } });
  return [
    h("button", { ...button(switchLanguage), lang: other.lang }, icon("language"), h("span", {}, other.name)),
    h("button", button(nextTheme), icon(theme.name), h("span", {}, t(theme.title))),
  ];
}
