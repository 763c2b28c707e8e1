// Builds elements. Text only ever enters a page through `el`, as text nodes, so it stays text.

/** @typedef {Node | string | number | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | false | undefined>} attributes
 * @param {(Child | Child[])[]} children
 */
export function el(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "string") element.setAttribute(name, value);
  }
  for (const child of children.flat()) {
    if (child instanceof Node) element.append(child);
    else if (child || child === 0) element.append(printable(String(child)));
  }
  return element;
}

/**
 * Shows control characters, and those that turn text round, as escapes.
 * @param {string} text
 */
function printable(text) {
  const unsafe = /[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu;
  return text.replaceAll("\r\n", "\n").replace(unsafe, (c) => `\\u{${c.charCodeAt(0).toString(16)}}`);
}

/**
 * @param {(string | false)[]} headings
 * @param {HTMLElement[]} rows
 */
export function table(headings, rows) {
  const cells = headings.map((name) => name !== false && el("th", { scope: "col" }, name));
  const content = el("table", { class: "list" }, el("thead", {}, el("tr", {}, cells)), el("tbody", {}, rows));
  return el("div", { class: "scroll", tabindex: "0" }, content);
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function count(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}
