// The controls that the grid and the list share, and their pages.

import { address, setting } from "./address.js";
import { count, el } from "./dom.js";

/** @import {Job, Prompt} from "./job.js" */

const PAGE = 100;
const PROMPT_CHARACTERS = 200;

/**
 * A menu for one setting. One that offers no choice is left out, unless the address asks for what the job lacks.
 * @param {string} name
 * @param {string} label
 * @param {string[][]} choices Each a value and its title.
 */
export function menu(name, label, choices, { current = setting(name), offered = choices.length > 1 } = {}) {
  const unknown = choices.some(([value]) => value === current) ? [] : [[current, `${current} (not in this job)`]];
  if (!offered && unknown.length === 0) return null;
  const options = [...choices, ...unknown].map(([value, title]) => el("option", { value }, title));
  return el("label", {}, label, el("select", { id: `filter-${name}`, "data-setting": name, "data-value": current }, options));
}

/**
 * A menu in which one of `names` is always chosen.
 * @param {string} name
 * @param {string} label
 * @param {string[]} names
 */
export function choice(name, label, names) {
  return menu(name, label, byPlace(names), { current: String(chosen(name, names)) });
}

/**
 * A box to type one setting in.
 * @param {string} name
 * @param {string} label
 */
export function box(name, label) {
  return el("label", {}, label, el("input", { id: `filter-${name}`, type: "search", "data-setting": name, "data-value": setting(name) }));
}

export function clear() {
  return el("a", { id: "clear", class: "button", href: `#view=${setting("view")}` }, "Clear");
}

/** @param {string[]} names */
export function byPlace(names) {
  return names.map((name, place) => [String(place), name]);
}

/** @param {Iterable<string>} names */
export function anyOf(names) {
  return [["", "any"], ...[...new Set(names)].map((name) => [name, name])];
}

/**
 * The place in `names` that a setting picks, or else the first.
 * @param {string} name
 * @param {unknown[]} names
 */
export function chosen(name, names) {
  return Object.keys(names).includes(setting(name)) ? Number(setting(name)) : 0;
}

/** @param {Job} job */
export function promptMenus(job) {
  const heldOut = job.prompts.some((prompt) => prompt.holdout);
  return [
    choice(
      "metric",
      "Metric",
      job.metrics.map((metric) => metric.name),
    ),
    menu("class", "Class", anyOf(job.prompts.map((prompt) => prompt.kind))),
    menu("tag", "Tag", anyOf(job.prompts.flatMap((prompt) => prompt.tags))),
    menu("holdout", "Held out", anyOf(["no", "yes"]), { offered: heldOut || setting("holdout") === "yes" }),
    menu("prompt", "Prompt", anyOf(job.prompts.map(({ id }) => id).filter((id) => id === setting("prompt")))),
    box("text", "Prompt contains"),
  ];
}

/** @param {Job} job */
export function wantedPrompts(job) {
  const [id, kind, tag, holdout, text] = ["prompt", "class", "tag", "holdout", "text"].map(setting);
  return job.prompts.filter(
    (prompt) =>
      (!id || prompt.id === id) &&
      (!kind || prompt.kind === kind) &&
      (!tag || prompt.tags.includes(tag)) &&
      (!holdout || holdout === (prompt.holdout ? "yes" : "no")) &&
      (!text || `${prompt.id} ${prompt.text}`.toLowerCase().includes(text.toLowerCase())),
  );
}

/** @param {Prompt} prompt */
export function promptCell(prompt) {
  const facts = [prompt.kind, ...prompt.tags, ...(prompt.holdout ? ["held out"] : [])];
  const start = [...prompt.text.slice(0, 2 * PROMPT_CHARACTERS + 1)];
  const text = start.length > PROMPT_CHARACTERS ? `${start.slice(0, PROMPT_CHARACTERS).join("")}…` : prompt.text;
  return el("td", { class: "wording" }, el("bdi", {}, text), " ", el("span", { class: "faint" }, facts.join(" · ")));
}

/**
 * @template T
 * @param {T[]} items
 * @param {string} noun
 */
export function paged(items, noun) {
  const pages = Math.max(1, Math.ceil(items.length / PAGE));
  const page = Math.min(pages, Math.max(1, Number.parseInt(setting("page"), 10) || 1));
  /** @type {(id: string, title: string, to: number) => HTMLElement | false} */
  const turn = (id, title, to) => to >= 1 && to <= pages && el("a", { id, class: "button", href: address({ page: to }) }, title);
  const where = count(items.length, noun) + (pages > 1 ? `, page ${page} of ${pages}` : "");
  const links = [turn("page-before", "Previous", page - 1), turn("page-after", "Next", page + 1)];
  return {
    shown: items.slice((page - 1) * PAGE, page * PAGE),
    pager: el("p", { class: "pager" }, el("span", { role: "status" }, where), links),
  };
}

/**
 * The setting for the page that holds a line. The first page needs none.
 * @param {number} line From 0.
 */
export function pageOf(line) {
  return line < PAGE ? "" : Math.floor(line / PAGE) + 1;
}
