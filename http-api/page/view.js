// The view of one index.

import { call, count, duration, element, figure, fill, instantiate, pathOf, plural, recall, show, showStatus, size, stateOf, table } from "./parts.js";
import { Search } from "./search.js";

/** Each chart's label, its member of a reading, and how that is written. */
const CHARTS = [
  ["Searches/s", "searches_per_second", (rate) => (rate < 10 ? rate.toFixed(1) : count(rate))],
  ["p99", "p99_seconds", duration],
  ["Lag", "lag_seconds", duration],
  ["Recall", "recall", (share) => share.toFixed(3)],
];

/** A null leaves a gap in the line. */
function draw(chart, [label, member, format], details, where) {
  const values = details.history.map((reading) => reading[member]);
  const known = values.filter((value) => value !== null);
  // Recall is near 1, where its changes would not show on a scale from 0.
  const [low, high] = member === "recall" ? [Math.floor(Math.min(0.9, ...known) * 10) / 10, 1] : [0, Math.max(0, ...known)];
  // A young history is stretched, but to no more than a minute's width, so that it is not a dot.
  const steps = Math.max(values.length - 1, 60 / details.step_seconds);
  const segments = values.map((value, at) => {
    const point = `${1 - (values.length - 1 - at) / steps} ${1 - (value - low) / (high - low || 1)}`;
    return value === null ? "" : (values[at - 1] ?? null) === null ? `M${point}h0` : `L${point}`;
  });
  chart.line.setAttribute("d", segments.join(""));
  show(chart.label, label);
  show(chart.value, figure(values.at(-1), format));
  const range = known.length && high ? `, ${low ? `${low} to 1` : `up to ${format(high)}`}` : "";
  show(chart.scale, `${Math.round((steps * details.step_seconds) / 60)} min${where}${range}`);
}

export class View {
  #charts = CHARTS.map(() => instantiate("chart"));
  #search;

  constructor(path) {
    Object.assign(this, instantiate("index"), { path });
    this.#search = new Search(path);
    this.search.append(this.#search.root);
    this.charts.append(...this.#charts.map((chart) => chart.root));
    this.name.textContent = "Index";
  }

  focus() {
    this.name.focus();
  }

  async update(overview) {
    const index = overview.indexes.find((each) => pathOf(each) === this.path);
    this.status.hidden = this.table.hidden = !index;
    this.building.hidden = index?.status !== "BOOTSTRAPPING";
    this.search.hidden = index?.status !== "SERVING";
    this.health.hidden = this.definition.hidden = !index?.options;
    show(this.problem, index ? index.problem : "There is no such index. It may have been dropped.");
    if (!index) return;
    this.#showHealth(index);
    if (!index.options) return;

    const details = await call(`indexes/${this.path}/details`);
    this.#charts.forEach((chart, at) => draw(chart, CHARTS[at], details, overview.nodes ? " on this node" : ""));
    this.#search.update(index, details.filters);
    show(this.cql, `${details.cql};`);
    fill(this.columns, table(["Column", "Type", "Role"], details.columns.map((it) => [it.name, it.type, it.role])));
    fill(this.options, table(["Option", "Value"], Object.entries(details.options)));
    show(this.filters, details.filters.map((field) => field.label).join(" · "));
  }

  #showHealth(index) {
    show(this.name, `${index.keyspace}.${index.index}`);
    showStatus(this.status, stateOf(index));
    show(this.table, `on ${index.keyspace}.${index.table}`);
    this.bar.value = index.build_progress;
    const left = index.seconds_left === null ? "" : `, ${duration(index.seconds_left)} left`;
    show(this.progress, `${index.build_progress.toFixed(0)}%${left}`);

    show(this.rows, count(index.count));
    show(this.memory, size(index.memory_bytes));
    show(this.aim, index.target_recall ? `Beam, for recall ${index.target_recall}` : "Beam");
    show(this.beam, figure(index.search_beam, count));
    show(this.samples, `Recall, of ${plural(index.recall_samples, "search", "searches")}`);
    show(this.recall, recall(index));
    const rejections = index.rejected_sample.map((row) => `Rejected ${row.key}: ${row.reason}`);
    if (index.rejected > rejections.length) rejections.push(`${plural(index.rejected, "row is", "rows are")} rejected in all`);
    fill(this.rejections, ...rejections.map((line) => element("li", line)));
  }
}
