// One file of a preview: how it was read, and its own options for reading it otherwise.

import { $, counted, el, whole } from "../dom.js";

const COLUMN_OPTIONS = ["idColumn", "fromColumn", "toColumn", "key"];

/** An entity's label: `account` for the column `account_id`. */
const labelOf = (column) =>
  column
    .replace(/[ _-]id$/i, "")
    .replaceAll(":", "_")
    .trim() || "id";

export class FileCard {
  constructor(file, onChange) {
    this.file = file;
    this.element = $("#file-card").content.firstElementChild.cloneNode(true);
    this.fields = this.element.elements;
    /** The ticked columns, in the order of ticking. */
    this.entities = [];
    this.headings = [];
    this.holds = null;
    this.part("h2").textContent = this.element.ariaLabel = file.name;
    this.element.onsubmit = (event) => event.preventDefault();
    this.element.onchange = ({ target }) => {
      if (target.type === "checkbox") {
        const others = this.entities.filter((name) => name !== target.value);
        this.entities = target.checked ? [...others, target.value] : others;
      }
      this.arrange();
      onChange();
    };
    this.arrange();
  }

  part(selector) {
    return this.element.querySelector(selector);
  }

  get isEvents() {
    return this.fields.rows.value === "events";
  }

  isComplete() {
    return !this.isEvents || this.entities.length > 1;
  }

  /** The options as the API takes them. Those of a list hold JSON, so that one may be empty. */
  options() {
    const options = {};
    for (const field of this.fields) {
      if (!field.name || field.name === "rows" || field.value === "") continue;
      if (field.closest("[data-for]")?.hidden) continue;
      options[field.name] = field.matches("select") ? JSON.parse(field.value) : field.value;
    }
    if (!this.isEvents) return { ...options, kind: this.fields.rows.value || undefined };
    if (!this.isComplete()) return { ...options, key: undefined };
    const quoted = (column) => `"${`${column}:${labelOf(column)}`.replaceAll('"', '""')}"`;
    return { ...options, entities: this.entities.map(quoted).join(",") };
  }

  /** The keys of a distance that follow from the way in which the file is read. */
  distance() {
    if (this.fields.rows.value === "distances") return { weight: "weight", weightType: "length" };
    if (!this.isEvents) return {};
    const [first, ...via] = new Set(this.entities.map(labelOf));
    return { nodeLabels: first, ...(via.length && { via }) };
  }

  /** Show the server's preview of this file. `problem` may be about another. */
  show({ format, headings, tables, notes }, problem) {
    const counts = tables.map(({ holds, rowCount }) => counted(rowCount, holds.slice(0, -1)));
    this.part(".reading").textContent = [format, ...counts].filter(Boolean).join(" · ");
    this.part(".tables").replaceChildren(...tables.map(tableOf));
    this.part(".notes").replaceChildren(...notes.map((note) => el("li", {}, note)));
    if (problem?.startsWith(`${this.file.name}: `)) this.part("details").open = true;
    if (!this.fields.rows.value) this.holds = tables.length === 1 ? tables[0].holds : this.holds;
    this.fields.rows.options[0].text = this.holds ? `automatic: ${this.holds}` : "automatic";
    if (headings.length && `${headings}` !== `${this.headings}`) this.offer(headings);
    this.arrange();
  }

  offer(headings) {
    this.headings = headings;
    for (const select of COLUMN_OPTIONS.map((name) => this.fields[name])) {
      const chosen = select.value;
      for (const option of select.querySelectorAll(".column")) option.remove();
      const option = (name) =>
        el("option", { className: "column", value: JSON.stringify(name) }, name);
      select.append(...headings.map(option));
      select.value = chosen; // one that is gone stays, since it is what the server was sent
      if (select.value !== chosen)
        select.append(new Option(JSON.parse(chosen), chosen, true, true));
    }
    const box = (value) =>
      el("input", { type: "checkbox", value, checked: this.entities.includes(value) });
    const names = [...new Set([...headings, ...this.entities])];
    this.part(".ticks").replaceChildren(...names.map((name) => el("label", {}, box(name), name)));
  }

  /** Show the options that apply. While it is unknown what the rows are, all but those of events do. */
  arrange() {
    const said = this.fields.rows.value;
    const isLikely = (kind) =>
      kind !== "events" && this.headings.length && (this.holds ?? kind) === kind;
    for (const part of this.element.querySelectorAll("[data-for]")) {
      const kind = part.dataset.for;
      const isSet = !part.hidden && kind !== "events" && part.querySelector("select").value;
      part.hidden = said ? said !== kind : !isSet && !isLikely(kind);
    }
    const [first, ...others] = this.entities;
    this.part(".entities .hint").textContent = others.length
      ? `Each ${first} is clustered by what it shares: ${others.join(", ")}.`
      : "Tick the column to cluster first, and then those that link its values.";
  }
}

function tableOf({ holds, columns, columnCount }) {
  const roles = { _id: "id", _from: "from", _to: "to" };
  const heading = ({ name, heading, type }) => {
    const role = Object.hasOwn(roles, name) ? roles[name] : null;
    const className = role ? "role" : "";
    return el(
      "th",
      { className },
      el("strong", {}, heading ?? name),
      el("small", {}, role ?? type),
    );
  };
  const row = (_, place) =>
    el("tr", {}, ...columns.map(({ values }) => el("td", {}, values[place] ?? "")));
  const more = columnCount - columns.length;
  const caption = `The first ${holds}${more ? `, without ${whole(more)} more columns` : ""}`;
  const head = el("thead", {}, el("tr", {}, ...columns.map(heading)));
  const table = el(
    "table",
    {},
    el("caption", {}, caption),
    head,
    el("tbody", {}, ...(columns[0]?.values ?? []).map(row)),
  );
  return el("div", { className: "scrolls", tabIndex: 0 }, table);
}
