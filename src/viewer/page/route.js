// Addresses. A view and its parameters are in the fragment, which a browser sends to no server.

/** @param {Values} values */
export function queryString(values) {
  const given = Object.entries(values).filter(([, value]) => value || value === 0);
  return given.length ? `?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}` : "";
}

/** @param {string} view @param {Values} [values] */
export const address = (view, values = {}) => `#/${view}${queryString(values)}`;

export function current() {
  const [, view = "", query] = /^#\/([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return { view, parameters: new URLSearchParams(query) };
}

/** The current address with some parameters changed. @param {Values} changes */
export function amended(changes) {
  const { view, parameters } = current();
  return address(view, { ...Object.fromEntries(parameters), ...changes });
}

/** Unlike a link, this takes effect before it returns. @param {string} to */
export function go(to, { replace = false } = {}) {
  try {
    history[replace ? "replaceState" : "pushState"](null, "", to);
  } catch {
    // Safari refuses more than a few of these a second.
    location.replace(to);
  }
  dispatchEvent(new Event("routed"));
}

/** @param {Values} changes */
export const amend = (changes) => go(amended(changes), { replace: true });

/** Draws a view afresh, because the palace has changed. */
export function refresh(to = location.hash) {
  history.replaceState(history.state, "", to);
  dispatchEvent(new Event("changed"));
}
