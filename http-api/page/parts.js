// What the views are made of. Names and keys come from the database's users, so they reach the page
// as text nodes only.

const PATIENCE_MS = 10_000;

export const byId = (id) => document.getElementById(id);
export const count = (number) => Math.round(number).toLocaleString("en");
export const plural = (number, one, many) => `${count(number)} ${number === 1 ? one : many}`;

/** A figure that may be missing. */
export const figure = (value, format) => ((value ?? null) === null ? "–" : format(value));

export function duration(seconds) {
  if (seconds < 0.001) return `${(seconds * 1e6).toFixed(0)} µs`;
  if (seconds < 1) return `${(seconds * 1e3).toFixed(seconds < 0.01 ? 1 : 0)} ms`;
  if (seconds < 120) return `${seconds.toFixed(1)} s`;
  return seconds < 7200 ? `${(seconds / 60).toFixed(0)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

export function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function recall({ recall: mean, recall_margin: margin }) {
  if (mean === null) return "–";
  return margin === null ? "too few samples" : `${mean.toFixed(3)} ±${margin.toFixed(3)}`;
}

/** An index's place in the API's routes, and in the page's address. */
export const pathOf = (index) => [index.keyspace, index.index].map(encodeURIComponent).join("/");

export const stateOf = (index) => (index.behind ? `${index.status}, BEHIND` : index.status);

export function element(tag, ...children) {
  const node = document.createElement(tag);
  node.append(...children);
  return node;
}

/** A table of text. The columns from `firstFigure` on are aligned as numbers. */
export function table(headings, rows, firstFigure = Infinity) {
  const cell = (tag, text, at) => Object.assign(element(tag, text), { className: at < firstFigure ? "" : "figure" });
  const line = (tag, cells) => element("tr", ...cells.map((text, at) => cell(tag, text, at)));
  const bodies = rows.map((cells) => element("tbody", line("td", cells)));
  return element("table", element("thead", line("th", headings)), ...bodies);
}

/** A copy of a template, as its root and its parts by name. */
export function instantiate(id) {
  const root = byId(id).content.firstElementChild.cloneNode(true);
  const parts = [...root.querySelectorAll("[data-part]")].map((part) => [part.dataset.part, part]);
  return { root, ...Object.fromEntries(parts) };
}

/** Leaves unchanged text alone, so that it can be selected and copied. */
export function show(node, text) {
  node.hidden = !text;
  if (node.textContent !== (text ?? "")) node.textContent = text;
}

/** Gives a node these children, unless those that it has say the same. */
export function fill(node, ...children) {
  if (children.map((child) => child.textContent).join("") !== node.textContent) node.replaceChildren(...children);
}

export function showStatus(badge, status) {
  badge.dataset.status = status;
  show(badge, status);
}

/** Calls a route: with a body by POST, and otherwise by GET. */
export async function call(path, body) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(`api/v1/${path}`, {
    ...(body && { method: "POST", body }),
    headers: token ? { authorization: `Bearer ${token}` } : {},
    signal: AbortSignal.timeout(PATIENCE_MS),
  }).catch(() => Promise.reject(new Error("Pilotfish does not answer.")));
  byId("login").hidden = response.status !== 401;
  if (response.ok) return response.json();
  throw new Error(response.status === 503 ? (await response.json()).message : await response.text());
}
