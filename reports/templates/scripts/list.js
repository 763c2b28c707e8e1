// The runs that the filters leave.

import { address, setting } from "./address.js";
import { count, el, table } from "./dom.js";
import { anyOf, box, byPlace, chosen, clear, menu, paged, promptCell, promptMenus, wantedPrompts } from "./filters.js";
import { ENDINGS, isLeftOut, OUTCOMES, outcomeLink, outcomeOf, resultOf, STEPS } from "./job.js";

/** @import {Job} from "./job.js" */

/**
 * Those whose transcripts the page can show come first.
 * @param {Job} job
 */
export function wantedRuns(job) {
  const [agent, variant, cause, step] = ["agent", "variant", "cause", "step"].map(setting);
  const [ending, outcome, result] = ["ending", "outcome", "result"].map(setting);
  const [prompts, metric] = [new Set(wantedPrompts(job)), chosen("metric", job.metrics)];
  // A run's whole id will do too.
  const number = setting("number").match(/(\d+)\s*$/)?.[1];
  const runs = job.runs.filter(
    (run) =>
      (!number || run.number === Number(number)) &&
      prompts.has(run.prompt) &&
      (!agent || String(run.agent) === agent) &&
      (!variant || String(run.variant) === variant) &&
      (!cause || run.cause?.name === cause) &&
      (!step || run.steps & (1 << STEPS.indexOf(step))) &&
      (!ending || run.ending === ending) &&
      (!result || resultOf(job, run).name === result) &&
      (!outcome || outcomeOf(run, metric) === outcome),
  );
  const { kept } = job;
  return kept ? runs.sort((a, b) => Number(kept.has(b.number)) - Number(kept.has(a.number))) : runs;
}

/** @param {Job} job */
export function listView(job) {
  const [agents, variants] = [job.agents.length > 1, job.variants.length > 1];
  const metric = chosen("metric", job.metrics);
  const { shown, pager } = paged(wantedRuns(job), "run");
  const hasMetric = !!(setting("metric") || setting("outcome"));
  const rows = shown.map((run) => {
    const link = el("a", { href: address({ run: run.number }), "data-run": String(run.number) }, `run ${run.number}`);
    const result = resultOf(job, run);
    return el(
      "tr",
      { id: `run-${run.number}` },
      el("td", {}, link, isLeftOut(job, run) && el("div", { class: "faint" }, "transcript left out")),
      agents && el("td", {}, el("div", { class: "names" }, job.agents[run.agent])),
      variants && el("td", {}, el("div", { class: "names" }, job.variants[run.variant])),
      promptCell(run.prompt),
      el(
        "td",
        { class: "wording result" },
        el("span", { class: result.tone }, result.text),
        " ",
        el("bdi", { class: "faint" }, run.detail),
      ),
      hasMetric && el("td", {}, outcomeLink(job, run, metric)),
      el("td", {}, count(run.turns, "turn"), run.ending === "capped" && ", capped"),
    );
  });
  const any = ["", "any"];
  return [
    el(
      "div",
      { class: "filters" },
      menu("agent", "Agent", [any, ...byPlace(job.agents)], { offered: agents }),
      menu("variant", "Variant", [any, ...byPlace(job.variants)], { offered: variants }),
      promptMenus(job),
      menu("result", "Result", anyOf(["succeeded", "missed", "unknown", "error"])),
      menu("outcome", "Metric's outcome", [any, ...Object.entries(OUTCOMES).map(([key, { meaning }]) => [key, meaning])]),
      menu("step", "Got as far as", anyOf(STEPS)),
      menu("cause", "Cause", [any, ...job.causes.map(({ name, title }) => [name, title])]),
      menu("ending", "Ending", anyOf(ENDINGS)),
      box("number", "Run number"),
      clear(),
    ),
    pager,
    table(["run", agents && "agent", variants && "variant", "prompt", "result", hasMetric && job.metrics[metric].name, "took"], rows),
  ];
}
