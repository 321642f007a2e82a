// The form that searches one index, or explains one of its rows.

import { call, duration, element, instantiate, table } from "./parts.js";

/** The numbers of a vector, as JSON or as Python prints it. */
function numbers(text) {
  const words = text.split(/[\s,[\]]+/).filter(Boolean);
  const stray = words.find((word) => !Number.isFinite(Number(word)));
  if (stray) throw new Error(`"${stray}" is not a number. Pilotfish embeds no text: paste the vector that your model gives for it.`);
  return words.map(Number);
}

/** The JSON of a condition. Values are passed on as text, since a JavaScript number would round a bigint. */
function restriction({ fields, field, operator, value }) {
  const { lhs, label, is_compound } = fields[field.selectedIndex];
  if (is_compound) {
    try {
      JSON.parse(value.value);
    } catch {
      throw new Error(`Write the value for ${label} as JSON, such as ["colour", "red"].`);
    }
  }
  const rhs = is_compound ? value.value : JSON.stringify(value.value);
  return `{"type":${JSON.stringify(operator.value)},"lhs":${JSON.stringify(lhs)},"rhs":${rhs}}`;
}

function explanation(answer) {
  const events = ["written", "indexed", "expires"].filter((event) => answer[`${event}_at`]);
  const times = events.map((event) => element("li", `${event} at ${answer[`${event}_at`]}`));
  return [element("b", answer.verdict), `: ${answer.detail}`, element("ul", ...times)];
}

function inspection({ rows, plan, seconds }, columns) {
  const lines = rows.map((row) => [row.key, row.similarity_score.toFixed(4), row.distance.toFixed(4)].slice(0, columns.length));
  const summary = element("p", element("b", duration(seconds)), plan ? ` · Plan: ${plan}` : "");
  return [summary, rows.length ? table(columns, lines, 1) : "No row matches."];
}

export class Search {
  #conditions = new Set();
  #fields = [];
  #hints = {};
  #asked = 0;
  #isText = false;

  constructor(path) {
    Object.assign(this, instantiate("search"), { path });
    this.root.elements.by.addEventListener("change", () => this.#hint());
    this.add.addEventListener("click", () => this.#addCondition());
    this.root.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#ask(event.submitter === this.explain || this.submit.hidden);
    });
  }

  update({ key_columns: key, options }, fields) {
    this.#fields = fields;
    this.#hints = {
      key: `Its key: ${key.length > 1 ? `[${key.join(", ")}]` : key}`,
      vector: `${options.dimensions} numbers: [0.12, -0.5, …]`,
      query: 'red kettle, or "red kettle" NOT steel',
    };
    const { by } = this.root.elements;
    const wasText = this.#isText;
    this.#isText = options.type === "fulltext";
    by.querySelector(this.#isText ? "[value=vector]" : "[value=query]")?.remove();
    if (this.#isText && !wasText) [by.value, by.options[0].text] = ["query", "The row"];
    this.#hint();
  }

  #hint() {
    const { by, near } = this.root.elements;
    near.placeholder = this.#hints[by.value] ?? "";
    this.explain.hidden = by.value !== "key";
    this.submit.hidden = this.#isText && by.value === "key";
    this.add.disabled = this.#fields.length === 0;
  }

  #addCondition() {
    const condition = { ...instantiate("condition"), fields: this.#fields };
    const { root, fields, field, value, remove } = condition;
    const hint = () => (value.placeholder = fields[field.selectedIndex].type);
    field.append(...fields.map(({ label }) => element("option", label)));
    field.addEventListener("change", hint);
    hint();
    remove.addEventListener("click", () => {
      this.#conditions.delete(condition);
      root.remove();
      this.add.focus();
    });
    this.#conditions.add(condition);
    this.conditions.append(root);
    field.focus();
  }

  async #ask(explains) {
    const turn = ++this.#asked;
    const problem = (error) => [Object.assign(element("p", error.message), { className: "problem" })];
    const answer = await (explains ? this.#explain() : this.#search()).catch(problem);
    // A slow answer must not replace that of a later question.
    if (turn === this.#asked) this.answer.replaceChildren(...answer);
  }

  async #explain() {
    const query = new URLSearchParams({ key: this.root.elements.near.value });
    return explanation(await call(`indexes/${this.path}/explain?${query}`));
  }

  async #search() {
    const { by, near } = this.root.elements;
    const target = JSON.stringify(by.value === "vector" ? numbers(near.value) : near.value);
    const body = `{"${by.value}":${target},"restrictions":[${[...this.#conditions].map(restriction)}]}`;
    return inspection(await call(`indexes/${this.path}/inspect`, body), ["Key", "Score", ...(this.#isText ? [] : ["Distance"])]);
  }
}
