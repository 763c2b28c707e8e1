// The open run, and beside it another of the same prompt.

import { address, setting } from "./address.js";
import { conversationView, leftOutView } from "./conversation.js";
import { el } from "./dom.js";
import { menu, pageOf } from "./filters.js";
import { gridRuns } from "./grid.js";
import { isLeftOut, resultOf } from "./job.js";
import { wantedRuns } from "./list.js";

/**
 * @import {Conversation} from "./conversation.js"
 * @import {Job, Run} from "./job.js"
 */

/** @type {Promise<string[]> | undefined} */
let archived;

/**
 * @param {Job} job
 * @param {HTMLElement} page
 */
export async function readerView(job, page) {
  const [run, other] = ["run", "beside"].map((name) => job.runs.find((run) => String(run.number) === setting(name)));
  const back = el("a", { class: "button", href: address({ run: "", beside: "" }), "data-key": "Escape" }, "← Back");
  if (!run) return [el("p", {}, back, ` This job has no ended run ${setting("run")}.`)];

  const lines = cameFrom(job, page);
  const listed = lines.flat();
  /** @type {(title: string, key: string, step: number) => HTMLElement | false} */
  const neighbour = (title, key, step) => {
    const to = listed.includes(run) && listed[listed.indexOf(run) + step];
    const page = to ? pageOf(lines.findIndex((line) => line.includes(to))) : "";
    return (
      !!to &&
      el(
        "a",
        { id: `to-${key}`, class: "button", href: address({ run: to.number, beside: "", page }), "data-key": key },
        title,
        el("kbd", {}, key),
      )
    );
  };
  const choices = job.runs
    .filter((other) => other.prompt === run.prompt && other !== run)
    .map((other) => {
      const arm = [job.agents.length > 1 && job.agents[other.agent], job.variants[other.variant]].filter(Boolean).join(", ");
      return [
        String(other.number),
        `${arm}, repeat ${other.repeat}: ${resultOf(job, other).text}${isLeftOut(job, other) ? " (transcript left out)" : ""}`,
      ];
    });
  const sides = await Promise.all([run, other].map((side) => side && sideView(job, side)));
  return [
    el(
      "div",
      { class: "filters" },
      back,
      neighbour("Previous", "k", -1),
      neighbour("Next", "j", 1),
      menu("beside", "Read beside", [["", "no other run"], ...choices]),
    ),
    el("div", { class: "sides" }, sides),
  ];
}

/**
 * The runs on each line of the list that the reader came from.
 * @param {Job} job
 * @param {HTMLElement} page
 */
function cameFrom(job, page) {
  if (setting("view") === "prompts") return gridRuns(job);
  if (setting("view") === "runs") return wantedRuns(job).map((run) => [run]);
  const links = page.querySelectorAll(setting("view") === "judge" ? "#judge [data-run]" : "#tasks [data-run]");
  if (links.length === 0) return wantedRuns(job).map((run) => [run]);
  const numbers = new Set([...links].map((link) => Number(link.getAttribute("data-run"))));
  const byNumber = new Map(job.runs.map((run) => [run.number, run]));
  return [[...numbers].flatMap((number) => byNumber.get(number) ?? [])];
}

/**
 * @param {Job} job
 * @param {Run} run
 */
async function sideView(job, run) {
  if (isLeftOut(job, run)) return leftOutView(job, run);
  try {
    return conversationView(job, run, await load(job, run.number));
  } catch (error) {
    const cause = error instanceof Error ? error.message : String(error);
    return el("div", {}, el("p", { class: "warning" }, `Run ${run.number} cannot be shown: ${cause}`));
  }
}

/**
 * @param {Job} job
 * @param {number} number
 * @returns {Promise<Conversation>}
 */
async function load(job, number) {
  if (!job.kept) {
    const reply = await fetch(`/api/jobs/${job.id}/runs/${number}`);
    if (!reply.ok) throw new Error(`the viewer answered ${reply.status}`);
    return parseExactly(await reply.text());
  }
  archived ??= unpack(document.getElementById("archive")?.textContent ?? "");
  return parseExactly((await archived)[[...job.kept].indexOf(number)]);
}

/**
 * Keeps the digits of an integer that is too large for JavaScript, in a form that `JSON.stringify` writes out again.
 * @param {string} json
 */
function parseExactly(json) {
  const { rawJSON } = /** @type {{rawJSON?: (digits: string) => unknown}} */ (JSON);
  /** @type {(key: string, value: unknown, context?: {source: string}) => unknown} */
  const keep = (_, value, context) =>
    rawJSON && context && Number.isInteger(value) && !Number.isSafeInteger(value) ? rawJSON(context.source) : value;
  return JSON.parse(json, keep);
}

/** @param {string} packed */
async function unpack(packed) {
  const text = atob(packed);
  const bytes = new Uint8Array(text.length).map((_, place) => text.charCodeAt(place));
  const plain = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return (await new Response(plain).text()).split("\n");
}
