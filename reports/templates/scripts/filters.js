// The controls that the grid and the list share, and their pages.

import { address, setting } from "./address.js";
import { count, el } from "./dom.js";

/** @import {Job, Prompt} from "./job.js" */

const PAGE = 100;

/**
 * A menu for one setting. One that offers no choice is left out.
 * @param {string} name
 * @param {string} label
 * @param {string[][]} choices Each a value and its title.
 */
export function menu(name, label, choices) {
  const current = setting(name);
  if (choices.length < 2) return null;
  const options = choices.map(([value, title]) => el("option", { value, selected: value === current && "" }, title));
  const select = el("select", { id: `filter-${name}` }, options);
  select.addEventListener("change", () => location.assign(address({ [name]: select.value, page: "" })));
  return el("label", {}, label, select);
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
 * The place in `names` that a setting picks, or else `otherwise`.
 * @param {string} name
 * @param {unknown[]} names
 */
export function chosen(name, names, otherwise = 0) {
  return setting(name) in names ? Number(setting(name)) || 0 : otherwise;
}

/** @param {Job} job */
export function promptMenus(job) {
  const search = el("input", { id: "filter-text", type: "search", value: setting("text") });
  search.addEventListener("input", () => location.replace(address({ text: search.value, page: "" })));
  const heldOut = job.prompts.some((prompt) => prompt.holdout);
  return [
    menu("metric", "Metric", byPlace(job.metrics.map((metric) => metric.name))),
    menu("class", "Class", anyOf(job.prompts.map((prompt) => prompt.kind))),
    menu("tag", "Tag", anyOf(job.prompts.flatMap((prompt) => prompt.tags))),
    heldOut && menu("holdout", "Held out", anyOf(["no", "yes"])),
    el("label", {}, "Prompt contains", search),
  ];
}

/** @param {Job} job */
export function wantedPrompts(job) {
  const [kind, tag, holdout, text] = ["class", "tag", "holdout", "text"].map(setting);
  return job.prompts.filter(
    (prompt) =>
      (!kind || prompt.kind === kind) &&
      (!tag || prompt.tags.includes(tag)) &&
      (!holdout || prompt.holdout === (holdout === "yes")) &&
      (!text || `${prompt.id} ${prompt.text}`.toLowerCase().includes(text.toLowerCase())),
  );
}

/** @param {Prompt} prompt */
export function promptCell(prompt) {
  const facts = [prompt.kind, ...prompt.tags, ...(prompt.holdout ? ["held out"] : [])];
  return el("td", { class: "wording" }, prompt.text, " ", el("span", { class: "faint" }, facts.join(" · ")));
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
