// The page is always drawn from two things: what the viewer last served, and the address.

import { address, setting } from "./address.js";
import { gridView } from "./grid.js";
import { readJob } from "./job.js";
import { guardLabels } from "./labels.js";
import { listView } from "./list.js";
import { follow } from "./live.js";
import { morph } from "./morph.js";
import { readerView } from "./reader.js";

/** @import {Job} from "./job.js" */

const main = document.getElementsByTagName("main")[0];
let served = /** @type {HTMLElement} */ (main.cloneNode(true));
/** @type {Job | undefined} */
let loaded;
let draws = 0;
/** @type {Map<string, number>} How far down the reader was at each address. */
const places = new Map([[address({}), history.state?.scrollY ?? 0]]);
/** @type {Map<HTMLSelectElement, string>} What the reader has picked in a form that is not yet sent. */
const picks = new Map();
let shown = { address: "", run: "" };

async function draw() {
  const turn = ++draws;
  main.ariaBusy = "true";
  const page = /** @type {HTMLElement} */ (served.cloneNode(true));
  const view = await fill(page);
  if (turn !== draws) return;
  const moves = !!view && (view.id !== main.querySelector(".view.current")?.id || setting("run") !== shown.run);
  places.set(shown.address, scrollY);
  morph(main, page);
  for (const control of main.querySelectorAll("[data-setting]")) {
    const { value = "" } = /** @type {HTMLElement} */ (control).dataset;
    if ("value" in control && control.value !== value) control.value = value;
  }
  for (const [control, value] of picks) control.value = value;
  if (moves) {
    const current = document.getElementById(view.id);
    const left = current?.querySelector(`a[data-run="${CSS.escape(shown.run)}"]`);
    (left instanceof HTMLElement ? left : current)?.focus({ preventScroll: true });
    scrollTo(0, places.get(address({})) ?? 0);
    left?.scrollIntoView({ block: "nearest" });
  }
  shown = { address: address({}), run: setting("run") };
}

/**
 * Draws the view that the address names into a copy of a job's page, and returns that view.
 * @param {HTMLElement} page
 */
async function fill(page) {
  const index = page.querySelector("#index");
  const tabs = [...page.querySelectorAll(".tabs a")].filter((tab) => tab instanceof HTMLAnchorElement);
  const name = tabs.map((tab) => tab.dataset.tab).find((tab) => tab === setting("view")) ?? "summary";
  const view = page.querySelector(setting("run") ? "#reader" : `#${name}`);
  if (!index || !view) return null;
  for (const tab of tabs) {
    tab.setAttribute("href", address({ view: tab.dataset.tab ?? "", run: "", beside: "", page: "" }));
    tab.ariaCurrent = tab.dataset.tab === name ? "page" : null;
  }
  for (const other of page.querySelectorAll(".view")) other.classList.toggle("current", other === view);
  const drawer = { prompts: gridView, runs: listView, reader: readerView }[view.id];
  if (drawer) {
    loaded ??= readJob(index.textContent ?? "");
    view.append(...(await drawer(loaded, page)));
  }
  return view;
}

addEventListener("keydown", (event) => {
  const typing = event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
  if ((typing && event.key !== "Escape") || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const control = document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
  if (control instanceof HTMLElement) control.click();
});

for (const kind of ["input", "change"]) {
  addEventListener(kind, ({ target }) => {
    if (!(target instanceof HTMLInputElement || target instanceof HTMLSelectElement)) return;
    for (const control of target.form?.querySelectorAll("select") ?? []) picks.set(control, control.value);
    const name = target.dataset.setting;
    if (!name || target.value === setting(name)) return;
    // Back undoes all the typing in a box at once.
    const goesOn = target instanceof HTMLInputElement && setting(name) !== "";
    location[goesOn ? "replace" : "assign"](address({ [name]: target.value, ...(name === "beside" ? {} : { page: "" }) }));
  });
}

// The list's own address keeps the pair, for when the reader comes back to it.
addEventListener("submit", ({ target }) => {
  if (!(target instanceof HTMLFormElement) || target.id !== "compare") return;
  const query = new URLSearchParams(location.search);
  for (const control of target.querySelectorAll("select")) query.set(control.name, control.value);
  history.replaceState(history.state, "", `?${query}`);
});

addEventListener("click", ({ target }) => {
  const text = target instanceof HTMLElement && target.dataset.copy && document.querySelector(target.dataset.copy);
  if (!text) return;
  getSelection()?.selectAllChildren(text);
  // `navigator.clipboard` is missing on a viewer that is served without TLS.
  if (document.execCommand("copy")) target.textContent = "Copied";
});

addEventListener("hashchange", draw);
// A browser would otherwise fill a form with what was in it before Back, which the page may not show.
addEventListener("pageshow", () => {
  document.forms.namedItem("find")?.reset();
  picks.clear();
});
// A reload keeps this state.
addEventListener("scrollend", () => history.replaceState({ scrollY }, ""));
if (document.getElementById("index")) history.scrollRestoration = "manual";
draw();
if (document.body.hasAttribute("data-served")) {
  guardLabels();
  follow((page) => {
    [served, loaded, document.title] = [document.importNode(page.getElementsByTagName("main")[0], true), undefined, page.title];
    return draw();
  });
}
