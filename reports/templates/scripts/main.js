// Shows the view that the address names, and presses what a key stands for.

import { setting } from "./address.js";
import { gridView } from "./grid.js";
import { readJob } from "./job.js";
import { listView } from "./list.js";
import { follow } from "./live.js";
import { readerView } from "./reader.js";

/** @import {Job} from "./job.js" */

/** @type {Job | undefined} */
let loaded;
let draws = 0;

/** @param {HTMLElement} index */
async function draw(index) {
  const turn = ++draws;
  const named = document.getElementById(setting("view"));
  const tab = named?.classList.contains("view") ? named.id : "summary";
  const view = document.getElementById(setting("run") ? "reader" : tab);
  if (!view) return;
  const drawer = { prompts: gridView, runs: listView, reader: readerView }[view.id];
  if (drawer) {
    loaded ??= readJob(index.textContent ?? "");
    const content = await drawer(loaded);
    if (turn !== draws) return;
    replace(view, content);
  }
  for (const link of document.querySelectorAll(".tabs a")) {
    link.ariaCurrent = link.getAttribute("href") === `#view=${tab}` ? "page" : null;
  }
  if (view.classList.contains("current")) return;
  const before = document.querySelector(".view.current");
  before?.classList.remove("current");
  view.classList.add("current");
  // The controls of two views have the same ids.
  if (before && !before.hasAttribute("data-part")) before.replaceChildren();
  view.focus({ preventScroll: true });
  scrollTo(0, 0);
}

/**
 * The control that has the focus stays, so that typing in it goes on.
 * @param {HTMLElement} view
 * @param {HTMLElement[]} content
 */
function replace(view, content) {
  const focused = document.activeElement;
  if (focused instanceof HTMLInputElement && view.contains(focused)) {
    while (view.children.length > 1) view.lastElementChild?.remove();
    view.append(...content.slice(1));
    return;
  }
  const id = view.contains(focused) ? focused?.id : undefined;
  view.replaceChildren(...content);
  if (id !== undefined) (document.getElementById(id) ?? view).focus({ preventScroll: true });
}

addEventListener("keydown", (event) => {
  const typing = event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
  if (typing || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const control = document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
  if (control instanceof HTMLElement) control.click();
});

const jobIndex = document.getElementById("index");
if (jobIndex) {
  addEventListener("hashchange", () => draw(jobIndex));
  draw(jobIndex);
}
follow(() => {
  loaded = undefined;
  // Drawing again would close a menu, or move a transcript, under the reader's hand.
  if (jobIndex && !setting("run") && !(document.activeElement instanceof HTMLSelectElement)) draw(jobIndex);
});
