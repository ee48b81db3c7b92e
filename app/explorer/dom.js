// Building the page. Text only ever becomes text nodes, so users' values cannot be markup.

export const $ = (selector) => document.querySelector(selector);

/** An element. Keys with a hyphen are attributes, and the rest are properties. */
export function el(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  for (const [key, value] of Object.entries(properties)) {
    if (key === "style") Object.assign(element.style, value);
    else if (key.includes("-")) element.setAttribute(key, value);
    else element[key] = value;
  }
  element.append(...children);
  return element;
}

export const whole = (count) => count.toLocaleString("en");
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : d3.format(".0%")(share));

/** A value for reading at a glance: rounded, and cut short if it is long. */
export function brief(value) {
  if (Array.isArray(value)) {
    return `[${value.slice(0, 6).map(brief).join(", ")}${value.length > 6 ? ", …" : ""}]`;
  }
  if (typeof value === "number" && !Number.isInteger(value)) return `${+value.toPrecision(6)}`;
  const text = typeof value === "string" ? value : JSON.stringify(value);
  return text.length > 120 ? `${text.slice(0, 120)}…` : text;
}

/** A table of text, with the columns of numbers set to the right. */
export function table(names, rows, show = brief) {
  const kind = (column) => (typeof rows[0]?.[column] === "number" ? "number" : "");
  const line = (tag, cells) =>
    el("tr", {}, ...cells.map((cell, column) => el(tag, { className: kind(column) }, show(cell))));
  const body = el("tbody", {}, ...rows.map((row) => line("td", row)));
  return el("table", {}, el("thead", {}, line("th", names)), body);
}

/** Put a message in an element. `tone` is "failure", "warning" or nothing. */
export function say(element, text, tone = "") {
  Object.assign(element, { textContent: text, className: tone });
}

export const hint = (...parts) => el("p", { className: "hint" }, ...parts);

/** A graph's counts in words. */
export const sizeOf = ({ nodeCount, edgeCount }) =>
  counted(nodeCount, "node") + (edgeCount ? `, ${counted(edgeCount, "edge")}` : "");

/** Show the "welcome", "preview" or "workspace" view. */
export function showView(view) {
  scrollTo(0, 0);
  for (const each of ["welcome", "preview", "workspace"]) $(`#${each}`).hidden = each !== view;
  $("#graph-title").hidden = view !== "workspace";
  $("#home-link").hidden = view === "welcome";
  if (view !== "workspace") document.title = "Densigraph";
}
