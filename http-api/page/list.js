// The table of all indexes, which the page opens on.

import { count, duration, figure, fill, instantiate, pathOf, plural, recall, show, showStatus, size, stateOf, table } from "./parts.js";

function troubleOf(index) {
  if (index.problem) return index.problem;
  if (index.behind) return "it is known to differ from its table";
  return index.rejected ? `${plural(index.rejected, "row has", "rows have")} a vector that cannot be indexed` : null;
}

/** Problems first, then rejected rows, then builds. */
const urgency = (index) => [index.problem || index.behind, index.rejected, index.status !== "SERVING", true].findIndex(Boolean);

const byUrgencyAndName = (one, other) =>
  urgency(one) - urgency(other) ||
  one.keyspace.localeCompare(other.keyspace) ||
  one.table.localeCompare(other.table) ||
  one.index.localeCompare(other.index);

function describe(entry, index) {
  const progress = index.status === "BOOTSTRAPPING" ? ` ${index.build_progress.toFixed(0)}%` : "";
  entry.link.href = `#/${pathOf(index)}`;
  show(entry.table, `${index.keyspace}.${index.table}`);
  show(entry.link, index.index);
  showStatus(entry.status, stateOf(index) + progress);
  show(entry.rows, count(index.count));
  show(entry.memory, size(index.memory_bytes));
  show(entry.searches, count(index.searches));
  show(entry.lag, figure(index.lag_seconds, duration));
  show(entry.recall, recall(index));
  show(entry.problem, troubleOf(index));
  entry.trouble.hidden = entry.problem.hidden;
}

export class List {
  #entries = new Map();
  #indexes = [];

  constructor() {
    Object.assign(this, instantiate("list"));
    this.narrow.addEventListener("input", () => this.#showIndexes());
  }

  update(overview) {
    this.empty.hidden = overview.indexes.length > 0 || overview.status !== "SERVING";
    this.indexes.hidden = overview.indexes.length === 0;
    this.#indexes = overview.indexes.toSorted(byUrgencyAndName);
    this.#showIndexes();
    this.#showNodes(overview.nodes ?? []);
  }

  /** Puts the keyboard back where it was before the view of this index. */
  focus(path) {
    this.#entries.get(path)?.link.focus();
  }

  #showIndexes() {
    const words = this.narrow.value.toLowerCase().split(/\s+/);
    const shown = this.#indexes.filter((index) => {
      const text = `${index.keyspace}.${index.table} ${index.keyspace}.${index.index} ${stateOf(index)}`.toLowerCase();
      return words.every((word) => text.includes(word));
    });
    this.#entries = new Map(
      shown.map((index) => {
        const entry = this.#entries.get(pathOf(index)) ?? instantiate("entry");
        describe(entry, index);
        return [pathOf(index), entry];
      }),
    );

    const [grid, roots] = [this.indexes.querySelector("table"), [...this.#entries.values()].map((entry) => entry.root)];
    if (roots.length !== grid.tBodies.length || roots.some((root, at) => root !== grid.tBodies[at])) {
      const focused = document.activeElement;
      grid.replaceChildren(grid.tHead, ...roots);
      focused.focus({ preventScroll: true });
    }
    const [all, troubled] = [this.#indexes.length, this.#indexes.filter(troubleOf).length];
    const share = shown.length < all ? `${count(shown.length)} of ` : "";
    show(this.summary, `${share}${plural(all, "index", "indexes")}${troubled ? `, ${count(troubled)} with a problem` : ""}`);
  }

  /** The nodes of a set of shards. A service without peers has none. */
  #showNodes(nodes) {
    const rows = nodes.map((node) => {
      const name = [node.url ?? "this node", node.problem].filter(Boolean).join(": ");
      return [name, node.shard ?? "–", node.status ?? "UNAVAILABLE", figure(node.count, count), figure(node.memory_bytes, size)];
    });
    this.nodes.hidden = nodes.length === 0;
    fill(this.nodes, table(["Node", "Shard", "State", "Rows", "Memory"], rows, 3));
  }
}
