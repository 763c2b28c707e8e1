// The runs that the filters leave.

import { address, setting } from "./address.js";
import { count, el, table } from "./dom.js";
import { anyOf, byPlace, chosen, menu, paged, promptCell, promptMenus, wantedPrompts } from "./filters.js";
import { ENDINGS, OUTCOMES, outcomeLink, outcomeOf, STEPS } from "./job.js";

/** @import {Job} from "./job.js" */

/**
 * Those whose transcripts the page can show come first.
 * @param {Job} job
 */
export function wantedRuns(job) {
  const [agent, variant, cause, step, ending, outcome] = ["agent", "variant", "cause", "step", "ending", "outcome"].map(setting);
  const [prompts, metric] = [new Set(wantedPrompts(job)), chosen("metric", job.metrics)];
  const runs = job.runs.filter(
    (run) =>
      prompts.has(run.prompt) &&
      (!agent || run.agent === Number(agent)) &&
      (!variant || run.variant === Number(variant)) &&
      (!cause || run.cause?.name === cause) &&
      (!step || run.steps & (1 << STEPS.indexOf(step))) &&
      (!ending || run.ending === ending) &&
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
  const rows = shown.map((run) =>
    el(
      "tr",
      {},
      el("td", {}, el("a", { href: address({ run: run.number }) }, `run ${run.number}`)),
      el("td", {}, outcomeLink(job, run, metric)),
      agents && el("td", {}, job.agents[run.agent]),
      variants && el("td", {}, job.variants[run.variant]),
      promptCell(run.prompt),
      el("td", { class: "wording" }, run.cause?.title, " ", el("span", { class: "faint" }, run.detail)),
      el("td", {}, count(run.turns, "turn"), run.ending !== "finished" && `, ${run.ending}`),
    ),
  );
  const any = ["", "any"];
  return [
    el(
      "div",
      { class: "filters" },
      agents && menu("agent", "Agent", [any, ...byPlace(job.agents)]),
      variants && menu("variant", "Variant", [any, ...byPlace(job.variants)]),
      promptMenus(job),
      menu("outcome", "Outcome", [any, ...Object.entries(OUTCOMES).map(([key, { meaning }]) => [key, meaning])]),
      menu("step", "Got as far as", anyOf(STEPS)),
      menu("cause", "Cause", [any, ...job.causes.map(({ name, title }) => [name, title])]),
      menu("ending", "Ending", anyOf(ENDINGS)),
      el("a", { class: "button", href: "#view=runs" }, "Clear"),
    ),
    pager,
    table(["run", job.metrics[metric].name, agents && "agent", variants && "variant", "prompt", "cause", "took"], rows),
  ];
}
