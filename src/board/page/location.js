// The current screen and task. They are stored in the URL, so Back, reload and bookmarks work.

/** @typedef {{view?: string, route?: string, task?: string, theme?: string}} Location */

/** @returns {Location} */
export function getLocation() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

/**
 * Keeps the current theme.
 * @param {Location} target
 */
export function formatHref(target) {
  const query = new URLSearchParams();
  for (const [key, value] of Object.entries({ theme: getLocation().theme, ...target })) {
    if (value) query.set(key, value);
  }
  return `#${query}`;
}

/**
 * @param {Location} target
 * @param {"push" | "replace"} mode
 */
export function navigate(target, mode = "push") {
  history[mode === "push" ? "pushState" : "replaceState"](null, "", formatHref(target));
  dispatchEvent(new Event("hashchange"));
}

/**
 * A task in its route's grid.
 * @param {string} task
 * @returns {Location}
 */
export function locateTask(task) {
  return { route: task.split("/")[0], task };
}
