// A browser may refuse storage. The dashboard then forgets between visits, and works all the same.

/** @typedef {"localStorage" | "sessionStorage"} Shelf */

// Several dashboards can be mounted on one host.
const prefix = `onelane ${new URL("..", import.meta.url).pathname} `;

/**
 * @param {Shelf} shelf
 * @param {string} name
 * @returns {any} null if nothing was kept
 */
export function recall(shelf, name) {
  try {
    return JSON.parse(window[shelf].getItem(prefix + name) ?? "null");
  } catch {
    return null;
  }
}

/**
 * @param {Shelf} shelf
 * @param {string} name
 * @param {unknown} value
 */
export function remember(shelf, name, value) {
  try {
    window[shelf].setItem(prefix + name, JSON.stringify(value));
  } catch {
    // Full, or refused.
  }
}
