// One run, read from start to end. Its data is what `pickrate show --json` prints.

import { count, el } from "./dom.js";
import { resultOf } from "./job.js";

/**
 * @import {Job, Run} from "./job.js"
 * @typedef {{server: string | null, name: string}} Tool
 * @typedef {{type: "search", query: string, results: Tool[] | null}} Search
 * @typedef {{type: "call", tool: Tool, arguments: unknown, result: unknown, seen: string | null, failed: boolean,
 *   result_bytes: number | null, seen_bytes: number | null, cut: boolean}} Call
 * @typedef {{lane: string, follow_up?: string, reasoning?: string, text: string, actions: (Search | Call)[]}} Turn
 * @typedef {{status: number | null, output: string}} Ran
 * @typedef {{files: Record<string, string>, diff: string}} Changes
 * @typedef {{metric: string, checks: {depth: number, check: string, outcome: string}[]}} Explained
 * @typedef {{run: string, agent: string, harness: string, model: string, variant: string, server: string,
 *   repeat: number, prompt: {id: string, class: string, text: string}, earlier_attempts: string[], checks: Explained[],
 *   weighed: string[], judge_threshold: number | null,
 *   transcript: {turns: Turn[], reply: string | null, cuts: string[], ending: {type: string, cap?: string, detail?: string},
 *     state: object, workspace: {files: Record<string, string | null>, commands: Record<string, Ran>, changes?: Changes,
 *       verification?: {ran: Ran, put_back: string[]}}},
 *   score: {outcomes: Record<string, string>, judgements: Record<string, {probability?: number, failed?: string}>,
 *     turns: number, seconds: number, cost_usd: number | null, usage: Record<string, number>}}} Conversation
 */

/**
 * @param {Job} job
 * @param {Run} run
 * @param {Conversation} conversation
 */
export function conversationView(job, run, conversation) {
  const { transcript, score, prompt } = conversation;
  const { ending } = transcript;
  const tokens = Object.values(score.usage).reduce((sum, part) => sum + part, 0);
  const cost = score.cost_usd === null ? "no price" : `$${score.cost_usd.toFixed(4)}`;
  const facts = [
    `${conversation.harness} with ${conversation.model}`,
    `repeat ${conversation.repeat}`,
    count(score.turns, "turn"),
    count(tokens, "token"),
    `${score.seconds.toFixed(1)} s`,
    cost,
  ];
  const notes = [
    ending.type === "capped" && `It was cut off by the cap on ${ending.cap}.`,
    ending.type === "error" && `It ended in an error, and is in no rate: ${ending.detail}`,
    ...conversation.earlier_attempts.map((attempt) => `An earlier attempt ended as: ${attempt}`),
    ...transcript.cuts,
  ];
  return el(
    "article",
    { id: `conversation-${run.number}`, class: "conversation" },
    el("h2", {}, `Run ${conversation.run}: ${conversation.agent}${job.variants.length > 1 ? `, ${conversation.variant}` : ""}`),
    el("p", { class: "note" }, facts.join(" · ")),
    resultLine(job, run),
    conversation.weighed.length > 0 && speech("Why, in the model's own reasoning", conversation.weighed.join("\n")),
    notes.map((note) => note && el("p", { class: "warning" }, note)),
    speech(`Prompt (${prompt.class}, ${prompt.id})`, prompt.text),
    work(conversation),
    turns(conversation),
    leftBehind(conversation),
    conversation.checks.length > 0 && el("h3", {}, "Checks"),
    conversation.checks.map((explained) => metricStep(explained, score.outcomes[explained.metric])),
    verdicts(job, run, conversation),
  );
}

/**
 * What the page knows of a run whose transcript it does not hold.
 * @param {Job} job
 * @param {Run} run
 */
export function leftOutView(job, run) {
  const id = `${job.id}-${run.number}`;
  return el(
    "article",
    { id: `conversation-${run.number}`, class: "conversation" },
    el("h2", {}, `Run ${id}: ${job.agents[run.agent]}${job.variants.length > 1 ? `, ${job.variants[run.variant]}` : ""}`),
    resultLine(job, run),
    speech(`Prompt (${run.prompt.kind}, ${run.prompt.id})`, run.prompt.text),
    el("p", { class: "warning" }, `It is not among the transcripts in this file. Use “pickrate view”, or “pickrate show ${id}”.`),
  );
}

/**
 * @param {Job} job
 * @param {Run} run
 */
function resultLine(job, run) {
  const { name, text } = resultOf(job, run);
  const detail = !!run.cause && text.endsWith(run.cause.title) && [" · ", el("bdi", {}, run.detail)];
  return el("p", { class: `result ${name}` }, el("strong", {}, text[0].toUpperCase() + text.slice(1)), detail);
}

/**
 * What the judge said, and the labels that it is checked against.
 * @param {Job} job
 * @param {Run} run
 * @param {Conversation} conversation
 */
function verdicts(job, run, { score, judge_threshold }) {
  return Object.entries(score.judgements).map(([question, { probability = 0, failed }]) => {
    const verdict = `${probability >= (judge_threshold ?? 1) ? "Yes" : "No"}: the probability of yes is ${probability.toFixed(2)}.`;
    const labels = job.labels.filter((label) => label.run === run.number && label.question === question);
    const lines = labels.map(({ yes, by, address }) =>
      el("div", {}, `Labelled ${yes ? "yes" : "no"} by `, el("bdi", {}, by), ". ", !job.kept && el("a", { href: address }, "Change")),
    );
    return el("div", { class: "step" }, el("h4", {}, "Judge: ", el("bdi", {}, question)), failed ?? verdict, lines);
  });
}

/** @param {Conversation} conversation */
function turns({ transcript, server }) {
  const main = transcript.turns.filter((turn) => turn.lane === "main");
  return transcript.turns.flatMap((turn) => {
    const title = { subtask: "A sub-agent's turn", side: "A side request" }[turn.lane] ?? `Turn ${main.indexOf(turn) + 1}`;
    const reply = turn === main.at(-1) ? transcript.reply : null;
    return [
      turn.follow_up && speech("The user says", turn.follow_up),
      el("h3", {}, title),
      turn.reasoning && speech("Thinks", turn.reasoning),
      reply === null ? turn.text && speech("Says", turn.text) : speech("Final reply", reply),
      ...turn.actions.map((action) => (action.type === "search" ? searchStep(action, server) : callStep(action, server))),
    ];
  });
}

/**
 * @param {string} title
 * @param {string} text
 */
function speech(title, text) {
  return el("div", { class: "step speech" }, el("h4", {}, title), el("pre", {}, text));
}

/** @param {Tool} tool */
function toolName(tool) {
  return `${tool.server ?? "builtin"}/${tool.name}`;
}

/**
 * @param {Search} search
 * @param {string} server
 */
function searchStep({ query, results }, server) {
  const ranked = results?.map((tool) => {
    const own = tool.server === server;
    return el("li", { class: own && "own" }, toolName(tool), own && " ← your server");
  });
  const none = results ? "Nothing came back." : "The run ended before the results.";
  return el(
    "div",
    { class: "step" },
    el("h4", {}, "Searches for"),
    el("pre", {}, query),
    ranked?.length ? el("ol", {}, ranked) : el("h5", {}, none),
  );
}

/**
 * @param {Call} call
 * @param {string} server
 */
function callStep(call, server) {
  /** @param {unknown} value */
  const block = (value) => el("pre", { tabindex: "0" }, typeof value === "string" ? value : JSON.stringify(value, null, 2));
  /** @type {(title: string, bytes: number | null, value: unknown) => HTMLElement[]} */
  const part = (title, bytes, value) => (value === null ? [] : [el("h5", {}, `${title}: ${count(bytes ?? 0, "byte")}`), block(value)]);
  return el(
    "div",
    { class: call.tool.server === server ? "step own" : "step" },
    el("h4", {}, `Calls ${toolName(call.tool)}`, call.failed && el("span", { class: "bad" }, " and fails")),
    call.arguments !== null && block(call.arguments),
    part("The server sent", call.result_bytes, call.result),
    part(call.cut ? "The model saw only part of it" : "The model saw", call.seen_bytes, call.seen),
  );
}

/**
 * @param {Explained} explained
 * @param {string} outcome
 */
function metricStep({ metric, checks }, outcome) {
  const lines = checks.map(({ depth, check, outcome }) => {
    const mark = el("span", { class: "outcome", role: "img", "aria-label": outcome }, { yes: "✓", no: "✗" }[outcome] ?? "?");
    return el("li", { style: `margin-left: ${Math.min(depth, 8) * 1.25}rem` }, mark, check);
  });
  return el("div", { class: "step" }, el("h4", {}, `${metric}: ${outcome}`), el("ul", { class: "checks" }, lines));
}

/** @param {Ran} ran */
function howItEnded({ status }) {
  return status === null ? "was killed" : `exited with ${status}`;
}

/**
 * The agent's diff, and what the verifier made of it.
 * @param {Conversation} conversation
 */
function work({ transcript: { workspace } }) {
  const { changes, verification } = workspace;
  /** @param {string} line */
  const shown = (line) => el("span", { class: !/^(\+\+\+|---) /.test(line) && { "+": "added", "-": "removed" }[line[0]] }, line || " ");
  const diff = changes?.diff && el("pre", { class: "diff", tabindex: "0" }, changes.diff.trimEnd().split("\n").map(shown));
  const putBack = verification?.put_back.join(", ");
  return [
    changes && el("div", { class: "step" }, el("h4", {}, `Changed ${count(Object.keys(changes.files).length, "file")}`), diff),
    verification &&
      el(
        "div",
        { class: "step" },
        el("h4", {}, `The verifier ${howItEnded(verification.ran)}`),
        putBack && el("h5", {}, `First, the agent's changes to these tests were undone: ${putBack}`),
        verification.ran.output && el("pre", { tabindex: "0" }, verification.ran.output),
      ),
  ];
}

/** @param {Conversation} conversation */
function leftBehind({ transcript: { state, workspace } }) {
  const parts = [
    ...Object.entries(workspace.files).map(([path, text]) => [`File ${path}${text === null ? " is missing" : ""}`, text ?? ""]),
    ...Object.entries(workspace.commands).map(([line, ran]) => [`${line} ${howItEnded(ran)}`, ran.output]),
    ...Object.entries(state).map(([key, value]) => [`The server's ${key}`, JSON.stringify(value, null, 2)]),
  ];
  const steps = parts.map(([title, text]) => el("div", { class: "step" }, el("h4", {}, title), el("pre", { tabindex: "0" }, text)));
  return steps.length > 0 && [el("h3", {}, "Afterwards"), ...steps];
}
