// Names and keys come from the database's users, so they reach the page as text nodes only.

const REFRESH_MS = 1000;
const PATIENCE_MS = 10_000;
const HISTORY = 120;

const byId = (id) => document.getElementById(id);
const count = (number) => Math.round(number).toLocaleString("en");

function duration(seconds) {
  if (seconds < 0.001) return `${(seconds * 1e6).toFixed(0)} µs`;
  if (seconds < 1) return `${(seconds * 1e3).toFixed(seconds < 0.01 ? 1 : 0)} ms`;
  if (seconds < 120) return `${seconds.toFixed(1)} s`;
  return seconds < 7200 ? `${(seconds / 60).toFixed(0)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

function element(tag, ...children) {
  const node = document.createElement(tag);
  node.append(...children);
  return node;
}

/** A copy of a template, as its root and its parts by name. */
function instantiate(id) {
  const root = byId(id).content.firstElementChild.cloneNode(true);
  const parts = [...root.querySelectorAll("[data-part]")].map((part) => [part.dataset.part, part]);
  return { root, ...Object.fromEntries(parts) };
}

/** Leaves unchanged text alone, so that it can be selected and copied. */
function show(node, text) {
  node.hidden = !text;
  if (node.textContent !== (text ?? "")) node.textContent = text;
}

function showStatus(badge, status) {
  badge.dataset.status = status;
  show(badge, status);
}

async function call(path) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(`api/v1/${path}`, {
    headers: token ? { authorization: `Bearer ${token}` } : {},
    signal: AbortSignal.timeout(PATIENCE_MS),
  }).catch(() => Promise.reject(new Error("Pilotfish does not answer.")));
  byId("login").hidden = response.status !== 401;
  if (response.ok) return response.json();
  throw new Error(response.status === 503 ? (await response.json()).message : await response.text());
}

/** The 99th percentile of the searches between two readings of a histogram. */
function p99(bounds, before, now) {
  const counts = now.map((total, bucket) => total - before[bucket]);
  let rank = 0.99 * counts.reduce((sum, each) => sum + each, 0);
  for (const [bucket, inBucket] of counts.entries()) {
    if (inBucket > 0 && rank <= inBucket) {
      const low = bounds[bucket - 1] ?? 0;
      return low + ((bounds[bucket] ?? low) - low) * (rank / inBucket);
    }
    rank -= inBucket;
  }
  return null;
}

class Chart {
  #values = Array(HISTORY).fill(null);

  constructor(label, format, top) {
    Object.assign(this, instantiate("chart"), { format, top });
    this.label.textContent = label;
  }

  /** A null leaves a gap in the line. */
  add(value) {
    const values = (this.#values = [...this.#values.slice(1), value]);
    const top = this.top ?? Math.max(...values);
    const steps = values.map((each, x) => {
      const point = `${x} ${40 - (40 * each) / (top || 1)}`;
      return each === null ? "" : (values[x - 1] ?? null) === null ? `M${point}h0` : `L${point}`;
    });
    this.line.setAttribute("d", steps.join(""));
    this.value.textContent = value === null ? "–" : this.format(value);
    this.scale.textContent = top ? `2 min, up to ${this.format(top)}` : "2 min";
  }
}

class Card {
  #charts = {
    rate: new Chart("Searches/s", count),
    p99: new Chart("p99", duration),
    lag: new Chart("Lag", duration),
    recall: new Chart("Recall", (recall) => recall.toFixed(3), 1),
  };
  #previous = null;

  constructor(path) {
    Object.assign(this, instantiate("index"), { path });
    this.charts.append(...Object.values(this.#charts).map((chart) => chart.root));
    this.form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#ask(event.submitter?.value ?? "similar", this.form.elements.key.value);
    });
  }

  update(index, bounds) {
    const { options, key_columns: key } = index;
    show(this.name, `${index.keyspace}.${index.index}`);
    showStatus(this.status, index.behind ? `${index.status}, BEHIND` : index.status);
    show(this.problem, index.problem);
    const shape = options && [`${options.dimensions} dimensions`, options.similarity_function, options.quantization];
    show(this.shape, [`on ${index.table}`, ...(shape ?? []).map((word) => word.toLowerCase())].join(" · "));

    this.building.hidden = index.status !== "BOOTSTRAPPING";
    this.bar.value = index.build_progress;
    const left = index.seconds_left === null ? "" : `, ${duration(index.seconds_left)} left`;
    show(this.progress, `${index.build_progress.toFixed(0)}%${left}`);

    this.body.hidden = !options;
    show(this.rows, count(index.count));
    show(this.memory, size(index.memory_bytes));
    show(this.searches, count(index.searches));
    show(this.rejected, count(index.rejected));
    const rejections = index.rejected_sample.map((row) => `Rejected ${row.key}: ${row.reason}`);
    if (rejections.join("") !== this.rejections.textContent) {
      this.rejections.replaceChildren(...rejections.map((line) => element("li", line)));
    }
    this.form.hidden = index.status !== "SERVING";
    this.form.elements.key.placeholder = `A row's key: ${key.length > 1 ? `[${key.join(", ")}]` : key}`;
    this.#plot(index, bounds);
  }

  #plot(index, bounds) {
    const now = { ...index, time: performance.now() / 1000 };
    // The counters start again when the index or the service does.
    const before = this.#previous?.searches <= now.searches ? this.#previous : null;
    this.#charts.rate.add(before && (now.searches - before.searches) / (now.time - before.time));
    this.#charts.p99.add(before && p99(bounds, before.latency_counts, now.latency_counts));
    this.#charts.lag.add(index.lag_seconds);
    this.#charts.recall.add(index.recall);
    this.#previous = now;
  }

  async #ask(question, key) {
    try {
      const answer = await call(`indexes/${this.path}/${question}?${new URLSearchParams({ key })}`);
      this.answer.replaceChildren(question === "explain" ? explanation(answer) : neighbours(answer));
    } catch (error) {
      this.answer.replaceChildren(Object.assign(element("p", error.message), { className: "problem" }));
    }
  }
}

function explanation(answer) {
  const events = ["written", "indexed", "expires"].filter((event) => answer[`${event}_at`]);
  const times = events.map((event) => element("li", `${event} at ${answer[`${event}_at`]}`));
  return element("div", element("b", answer.verdict), `: ${answer.detail}`, element("ul", ...times));
}

const line = (tag, ...cells) => element("tr", ...cells.map((cell) => element(tag, cell)));

function neighbours(rows) {
  const lines = rows.map((row) => line("td", row.key, row.similarity_score.toFixed(4), row.distance.toFixed(4)));
  return element("table", line("th", "Key", "Score", "Distance"), ...lines);
}

/** The nodes of a set of shards. A service without peers has none. */
function showNodes(nodes) {
  const figure = (value, format) => (value === null ? "–" : format(value));
  const lines = nodes.map((node) => {
    const name = [node.url ?? "this node", node.problem].filter(Boolean).join(": ");
    const figures = [figure(node.count, count), figure(node.memory_bytes, size)];
    return line("td", name, node.shard ?? "–", node.status ?? "UNAVAILABLE", ...figures);
  });
  const table = element("table", line("th", "Node", "Shard", "State", "Rows", "Memory"), ...lines);
  byId("nodes").hidden = nodes.length === 0;
  if (table.textContent !== byId("nodes").textContent) byId("nodes").replaceChildren(table);
}

let cards = new Map();

function render(overview) {
  showStatus(byId("status"), overview.status);
  show(byId("build"), `${overview.version} · ${overview.engine} engine`);
  show(byId("problem"), overview.problem);
  showNodes(overview.nodes ?? []);
  byId("empty").hidden = overview.indexes.length > 0 || overview.status !== "SERVING";
  cards = new Map(
    overview.indexes.map((index) => {
      const path = [index.keyspace, index.index].map(encodeURIComponent).join("/");
      const card = cards.get(path) ?? new Card(path);
      card.update(index, overview.latency_bounds);
      return [path, card];
    }),
  );
  // Moving a card would take the focus from its box.
  const [list, roots] = [byId("indexes"), [...cards.values()].map((card) => card.root)];
  if (roots.length !== list.children.length || roots.some((root, at) => root !== list.children[at])) {
    list.replaceChildren(...roots);
  }
}

async function refresh() {
  try {
    render(await call("overview"));
    byId("indexes").classList.remove("stale");
  } catch (error) {
    showStatus(byId("status"), "UNKNOWN");
    show(byId("problem"), error.message);
    byId("indexes").classList.add("stale");
  }
  setTimeout(refresh, REFRESH_MS);
}

byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", event.target.elements.token.value.replace(/[^!-~]/g, ""));
  event.target.reset();
});
refresh();
