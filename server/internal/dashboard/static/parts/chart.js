import { figure, span, timeOfDay } from "../format.js";
import { trends } from "../history.js";
import { h, svg } from "../public/dom.js";
import { t } from "../public/i18n.js";
import { redraw } from "../router.js";

/** @import { Point } from "../history.js" */
/** @import { Tone } from "./widgets.js" */

/**
 * The time under the pointer, which all plots mark together.
 * @type {number | undefined}
 */
let pointed;

/** @param {string} [queue] all of them if missing */
export function charts(queue) {
  const { done, failed, wait } = trends(queue);
  return h("div", { class: "charts" },
    chart(t("Throughput"), "good", done, figure, t("done a second")),
    chart(t("Failures"), "bad", failed, figure, t("failed a minute")),
    chart(t("Waiting time"), "busy", wait, span, t("mean, from due to started")));
}

/** @param {string} queue */
export function sparkline(queue) {
  const points = trends(queue).done.slice(-30);
  return h("span", { class: "sparkline good" }, plot(points, ceiling(points)), figure(points.at(-1)?.value ?? 0));
}

/**
 * @param {string} title
 * @param {Tone} tone
 * @param {Point[]} points
 * @param {(value: number) => string} spell
 * @param {string} unit
 */
function chart(title, tone, points, spell, unit) {
  const marked = points.find(({ at }) => at === pointed), current = marked ?? points.at(-1), top = ceiling(points);
  /** @param {PointerEvent} event */
  const onpointermove = (event) => {
    const box = /** @type {Element} */ (event.currentTarget).getBoundingClientRect();
    /** @param {Point} point */
    const distance = (point) => Math.abs(across(points, point) - 100 * (event.clientX - box.left) / box.width);
    pointAt(points.reduce((best, point) => (distance(point) < distance(best) ? point : best)).at);
  };
  return h("figure", { class: `card chart ${tone}` },
    h("figcaption", {}, h("h2", {}, title),
      h("p", {}, h("strong", {}, current ? spell(current.value) : "–"), h("span", { class: "muted" }, marked ? timeOfDay(marked.at) : unit))),
    points.length < 2 ? h("p", { class: "collecting faint" }, t("Taking the first readings…")) : h("div", { class: "axes" },
      h("div", { class: "scale" }, [top, top / 2].map((value) => h("span", {}, spell(value))), h("span", {}, "0")),
      h("div", { class: "plot", onpointermove, onpointerleave: () => pointAt(undefined) }, plot(points, top, marked)),
      h("div", { class: "times" }, [points[0], points[points.length - 1]].map(({ at }) => h("span", {}, timeOfDay(at))))));
}

/** @param {number | undefined} at */
function pointAt(at) {
  if (pointed === at) return;
  pointed = at;
  redraw();
}

/**
 * A round number that no point is above.
 * @param {Point[]} points
 */
function ceiling(points) {
  const highest = Math.max(1, ...points.map(({ value }) => value)), magnitude = 10 ** Math.floor(Math.log10(highest));
  return magnitude * ([1, 2, 3, 4, 6, 8].find((step) => step * magnitude >= highest) ?? 10);
}

/**
 * How far along its plot a point is, in percent.
 * @param {Point[]} points
 * @param {Point} point
 */
function across(points, point) {
  return 100 * (point.at - points[0].at) / (points[points.length - 1].at - points[0].at || 1);
}

/**
 * @param {Point[]} points
 * @param {number} top
 * @param {Point} [marked]
 */
function plot(points, top, marked) {
  const line = points.map((point) => `${across(points, point).toFixed(2)},${(100 - 100 * point.value / top).toFixed(2)}`).join(" ");
  return svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" },
    svg("path", { class: "grid", d: "M0 0H100M0 50H100M0 100H100" }),
    points.length > 1 && [svg("polygon", { points: `0,100 ${line} 100,100` }), svg("polyline", { points: line })],
    marked && svg("path", { class: "mark", d: `M${across(points, marked)} 0V100` }));
}
