// Every prompt's repeats, variant beside variant.

import { setting } from "./address.js";
import { el, table } from "./dom.js";
import { byPlace, choice, chosen, clear, menu, paged, promptCell, promptMenus, wantedPrompts } from "./filters.js";
import { direction, OUTCOMES, outcomeLink, outcomeOf, tone } from "./job.js";

/** @import {Job, Run} from "./job.js" */

/**
 * The grid's lines in their order, each with a list of runs for each variant.
 * @param {Job} job
 */
function gridOf(job) {
  const [agent, metric] = [chosen("agent", job.agents), chosen("metric", job.metrics)];
  const variant = chosen("variant", job.variants) || (job.winner ? job.variants.indexOf(job.winner) : job.variants.length - 1);
  // A tune shows two variants at a time, at first its finalists.
  const columns = job.winner ? [0, variant] : [...job.variants.keys()];
  /** @type {Run[][][]} */
  const cells = job.prompts.map(() => job.variants.map(() => []));
  for (const run of job.runs) if (run.agent === agent) cells[run.prompt.place][run.variant].push(run);

  const checks = job.baseline.filter(
    (check) => check.agent === job.agents[agent] && check.variant === job.variants[variant] && check.metric === job.metrics[metric].name,
  );
  const before = new Map(checks.flatMap((check) => check.counts).map(([prompt, yes, runs]) => [prompt, { yes, runs }]));
  const compares = before.size > 0 || variant > 0;
  const lines = wantedPrompts(job).map((prompt) => {
    const [control, rate] = [0, variant].map((place) => rateOf(cells[prompt.place][place], metric));
    const was = before.get(prompt.place);
    const from = before.size > 0 ? (was?.yes ?? 0) / (was?.runs ?? 0) : control;
    // The runs that chose a tune's winner flatter it.
    const change = job.winner && !prompt.holdout ? Number.NaN : rate - from;
    return { prompt, runs: columns.map((place) => cells[prompt.place][place]), was, rate, change, sign: direction(job, metric, prompt) };
  });
  /** @type {Record<string, (line: (typeof lines)[0]) => number>} */
  const orders = {
    change: (line) => -Math.abs(line.change),
    worse: (line) => line.change * (line.sign || 1),
    weakest: (line) => (line.sign < 0 ? 1 - line.rate : line.rate),
  };
  const order = new Map(Object.entries(orders)).get(setting("sort"));
  // A prompt with no rate goes last.
  if (order) lines.sort((a, b) => (Number.isNaN(order(a)) ? 2 : order(a)) - (Number.isNaN(order(b)) ? 2 : order(b)));
  return { lines, names: columns.map((place) => job.variants[place]), metric, variant, before, compares };
}

/**
 * The runs of each line.
 * @param {Job} job
 */
export function gridRuns(job) {
  return gridOf(job).lines.map((line) => line.runs.flat());
}

/** @param {Job} job */
export function gridView(job) {
  const { lines, names, metric, variant, before, compares } = gridOf(job);
  const { shown, pager } = paged(lines, "prompt");
  const rows = shown.map(({ prompt, runs, was, change, sign }) => {
    const repeats = runs.map((own) => own.map((run) => outcomeLink(job, run, metric)));
    const points = Number.isNaN(change) ? "" : `${change > 0 ? "+" : ""}${Math.round(change * 100)}`;
    return el(
      "tr",
      { id: `prompt-${prompt.place}` },
      promptCell(prompt),
      before.size > 0 && el("td", { "data-name": "baseline" }, was && `${was.yes}/${was.runs}`),
      repeats.map((links, place) => el("td", { "data-name": names.length > 1 && names[place] }, el("div", { class: "repeats" }, links))),
      compares && el("td", { class: tone(change * sign || 0), "data-name": "change" }, points),
    );
  });
  const byChange = [
    ["change", "largest change"],
    ["worse", "most worsened"],
  ].filter(([name]) => compares || name === setting("sort"));
  const key = Object.values(OUTCOMES).map(({ mark, meaning }) => el("span", {}, `${mark} ${meaning}`));
  key.unshift(el("span", {}, `${job.metrics[metric].name}:`));
  key.push(el("span", {}, "A frame marks a run that missed."));
  if (job.kept && job.kept.size < job.runs.length) key.push(el("span", {}, "A pale run's transcript is left out of this file."));
  if (job.winner) key.push(el("span", {}, "Only sealed prompts have a change, since the others chose the winner."));
  const against = before.size > 0 ? "the baseline" : job.variants[0];
  return [
    el(
      "div",
      { class: "filters" },
      choice("agent", "Agent", job.agents),
      menu("variant", "Change of", byPlace(job.variants).slice(job.variants.length > 1 ? 1 : 0), {
        current: String(variant),
        offered: job.variants.length > 2,
      }),
      promptMenus(job),
      menu("sort", "Order", [["", "as in the suite"], ...byChange, ["weakest", "weakest first"]]),
      clear(),
    ),
    pager,
    table(["prompt", before.size > 0 && "baseline", ...names, compares && "change"], rows),
    el("p", { class: "note key" }, key, compares && el("span", {}, `The change is ${job.variants[variant]} minus ${against}, in points.`)),
  ];
}

/**
 * Not a number where no run was scored, or the scored ones are no fair sample.
 * @param {Run[]} runs
 * @param {number} metric
 */
function rateOf(runs, metric) {
  const outcomes = runs.map((run) => outcomeOf(run, metric));
  if (outcomes.some((outcome) => "sj".includes(outcome))) return Number.NaN;
  const scored = outcomes.filter((outcome) => "ync".includes(outcome));
  return scored.filter((outcome) => outcome === "y").length / scored.length;
}
