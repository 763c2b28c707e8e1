// The job's runs, as `src/html/index.rs` writes them into the page.

import { address } from "./address.js";
import { el } from "./dom.js";
import { chosen } from "./filters.js";

/**
 * @typedef {{place: number, id: string, kind: string, text: string, tags: string[], holdout: boolean}} Prompt
 * @typedef {{name: string, title: string}} Cause
 * @typedef {{number: number, agent: number, variant: number, prompt: Prompt, repeat: number, ending: string,
 *   outcomes: string, steps: number, cause?: Cause, detail?: string, turns: number}} Run
 * @typedef {{agent: string, variant: string, metric: string, counts: [number, number, number][]}} Before
 * @typedef {{run: number, question: string, yes: boolean, by: string, address: string}} Label
 * @typedef {{id: string, labels: Label[], agents: string[], variants: string[], metrics: {name: string, want: string}[],
 *   causes: Cause[], prompts: Prompt[], runs: Run[], baseline: Before[], winner: string | null, kept: Set<number> | null}} Job
 * @typedef {[number, number, number, number, number, number, string, number, number, number, number]} Row
 */

export const ENDINGS = ["finished", "capped", "error"];
export const STEPS = ["scored", "searched", "surfaced", "called", "correct"];

/** @type {Record<string, {mark: string, meaning: string}>} */
export const OUTCOMES = {
  y: { mark: "●", meaning: "yes" },
  n: { mark: "○", meaning: "no" },
  c: { mark: "…", meaning: "open at the cap" },
  s: { mark: "?", meaning: "stopped too soon" },
  j: { mark: "?", meaning: "unjudged" },
  u: { mark: "?", meaning: "not verified" },
  e: { mark: "!", meaning: "error" },
};

/**
 * @param {string} json
 * @returns {Job}
 */
export function readJob(json) {
  const index = JSON.parse(json);
  /** @type {[string, string, string, string[], boolean][]} */
  const written = index.prompts;
  const prompts = written.map(([id, kind, text, tags, holdout], place) => ({ place, id, kind, text, tags, holdout }));
  /** @param {Row} row */
  const run = ([number, agent, variant, prompt, repeat, ending, outcomes, steps, cause, detail, turns]) => ({
    number,
    agent,
    variant,
    prompt: prompts[prompt],
    repeat,
    ending: ENDINGS[ending],
    outcomes,
    steps,
    cause: index.causes[cause],
    detail: index.details[detail],
    turns,
  });
  return { ...index, prompts, runs: index.runs.map(run), kept: index.kept && new Set(index.kept) };
}

/**
 * A key of `OUTCOMES`, or `-` where the metric leaves the run's prompt out.
 * @param {Run} run
 * @param {number} metric
 */
export function outcomeOf(run, metric) {
  return run.ending === "error" ? "e" : run.outcomes[metric];
}

/**
 * 1 where more yes is better, -1 where it is worse, and else 0.
 * @param {Job} job
 * @param {number} metric
 * @param {Prompt} prompt
 */
export function direction(job, metric, prompt) {
  const use = { negative: -1, task: 0 }[prompt.kind] ?? 1;
  return { use, higher: 1, lower: -1 }[job.metrics[metric].want] ?? 0;
}

/** @param {number} gain */
export function tone(gain) {
  return ["bad", "", "good"][Math.sign(gain) + 1];
}

/**
 * How a run went by the chosen metric. Its yes does not say that: on a negative prompt it is a miss.
 * @param {Job} job
 * @param {Run} run
 */
export function resultOf(job, run) {
  if (run.ending === "error") return { name: "error", text: "ended in an error", tone: "" };
  const picked = chosen("metric", job.metrics);
  // The first metric is shown for every run, so another stands in where it says nothing, as for a task.
  const standIn = job.metrics.findIndex((_, place) => run.outcomes[place] !== "-" && direction(job, place, run.prompt) !== 0);
  const metric = picked || Math.max(standIn, 0);
  const { name, want } = job.metrics[metric];
  const outcome = run.outcomes[metric];
  const meaning = OUTCOMES[outcome]?.meaning ?? "not measured";
  const sign = direction(job, metric, run.prompt);
  const isKnown = "yn".includes(outcome);
  const isWanted = isKnown && sign === (outcome === "y" ? 1 : -1);
  if (!isKnown && outcome !== "-") return { name: "unknown", text: `unknown: ${meaning}`, tone: "" };
  // A run can use the subject, and still miss by using it wrongly.
  if (!picked && run.cause && (want === "use" || !isWanted)) return { name: "missed", text: `missed: ${run.cause.title}`, tone: "bad" };
  if (!isKnown) return { name: "unknown", text: `unknown: ${meaning}`, tone: "" };
  if (sign === 0) return { name: "measured", text: `${name} is ${meaning}`, tone: "" };
  if (!isWanted) return { name: "missed", text: `missed: ${name} is ${meaning}`, tone: "bad" };
  return { name: "succeeded", text: "succeeded", tone: "good" };
}

/**
 * Whether the page is a file that holds only other runs' transcripts.
 * @param {Job} job
 * @param {Run} run
 */
export function isLeftOut(job, run) {
  return job.kept?.has(run.number) === false;
}

/**
 * A link to a run. Its mark is the metric's outcome, and its colour says whether that is wanted.
 * @param {Job} job
 * @param {Run} run
 * @param {number} metric
 */
export function outcomeLink(job, run, metric) {
  const { mark, meaning } = OUTCOMES[outcomeOf(run, metric)] ?? { mark: "–", meaning: "not measured" };
  const [result, absent] = [resultOf(job, run), isLeftOut(job, run)];
  const title = `Run ${run.number} ${result.text} (${job.metrics[metric].name}: ${meaning})${absent ? ", transcript left out" : ""}`;
  const classes = `outcome ${result.tone}${absent ? " absent" : ""}`;
  return el("a", { class: classes, href: address({ run: run.number }), title, "aria-label": title, "data-run": String(run.number) }, mark);
}
