//! One run, read from start to end.

use console::style;
use pickrate_core::harness::Lane;
use pickrate_core::job::RunId;
use pickrate_core::results::SCHEMA;
use pickrate_core::scoring::score::{Case, Explained, Judgement, Score};
use pickrate_core::suite::Suite;
use pickrate_core::tally::RunRecord;
use pickrate_core::task::prompt::Prompt;
use pickrate_core::task::verifier::Verification;
use pickrate_core::task::workspace::Ran;
use pickrate_core::text::{self, count};
use pickrate_core::transcript::{Action, Transcript, Turn};
use serde::Serialize;

use crate::figures;
use crate::terminal::wrap;

/// How much of a call, result or file the terminal shows. `--json` has all that the transcript holds.
const SHOWN_BYTES: usize = 1_500;
const SHOWN_DIFF_BYTES: usize = 8_000;
const SHOWN_PATHS: usize = 20;

/// What `show --json` prints.
#[derive(Serialize)]
pub struct Conversation<'a> {
    pub schema: u32,
    pub run: String,
    pub agent: &'a str,
    pub harness: String,
    pub model: String,
    pub variant: &'a str,
    /// The name that the server under test has in this run.
    pub server: &'a str,
    pub repeat: u32,
    pub seed: u64,
    pub prompt: &'a Prompt,
    /// The id of the image that its last attempt got.
    pub image: Option<String>,
    /// How each earlier attempt ended.
    pub earlier_attempts: Vec<String>,
    /// `None` until the run has ended.
    pub transcript: Option<Transcript>,
    pub score: Option<&'a Score>,
    pub checks: Vec<Explained>,
    /// For a miss, the sentences of the model's reasoning that name the subject or its rival.
    pub weighed: Vec<String>,
    /// The probability from which the judge's answer is a yes.
    pub judge_threshold: Option<f64>,
}

impl<'a> Conversation<'a> {
    /// Leaves `image` and `earlier_attempts` empty, for the caller to fill from the store.
    pub fn new(
        suite: &'a Suite,
        id: &RunId,
        record: &'a RunRecord,
        transcript: Option<Transcript>,
    ) -> Self {
        let run = record.run;
        let score = record.score.as_ref();
        let agent = &suite.agents[run.agent];
        let variant = &suite.variants[run.variant];
        let scored = transcript.as_ref().zip(score).filter(|(_, score)| !score.outcomes.is_empty());
        let explain = |(transcript, score): (_, &Score)| {
            Case::new(suite, run, transcript).explain(&score.judgements)
        };
        Self {
            schema: SCHEMA,
            run: id.to_string(),
            agent: &agent.name,
            harness: agent.harness.to_string(),
            model: agent.model.to_string(),
            variant: &variant.name,
            server: &variant.server.name,
            repeat: run.repeat,
            seed: run.seed(suite),
            prompt: &suite.prompts[run.prompt],
            image: None,
            earlier_attempts: Vec::new(),
            checks: scored.map(explain).unwrap_or_default(),
            weighed: scored
                .map(|(transcript, score)| Case::new(suite, run, transcript).weighed(score))
                .unwrap_or_default(),
            judge_threshold: suite.judge.as_ref().map(|judge| judge.threshold),
            transcript,
            score,
        }
    }

    pub fn render(&self) -> String {
        let Self { run, agent, harness, model, variant, repeat, seed, prompt, .. } = self;
        let mut lines = vec![
            heading(&format!("Run {run}: {} prompt {}", prompt.class, prompt.id)),
            wrap(
                &format!(
                    "agent {agent} ({harness}, {model}), variant {variant}, repeat {repeat}, seed {seed}"
                ),
                "",
                "",
            ),
        ];
        lines.extend(self.earlier_attempts.iter().map(|ending| part("earlier", ending)));
        if !self.weighed.is_empty() {
            lines.extend([String::new(), heading("Why it missed, in the model's own reasoning")]);
            lines.extend(self.weighed.iter().map(|sentence| part("thinks", sentence)));
        }
        lines.extend([String::new(), part("prompt", &prompt.text)]);
        let Some((transcript, score)) = self.transcript.as_ref().zip(self.score) else {
            return lines.join("\n") + "\n\nThis run has not ended.\n";
        };
        let mut main_turns = 0;
        for turn in &transcript.turns {
            main_turns += usize::from(turn.lane == Lane::Main);
            let title = match turn.lane {
                Lane::Main => format!("Turn {main_turns}"),
                Lane::Subtask => "A sub-agent's turn".to_owned(),
                Lane::Side => "A side request".to_owned(),
            };
            lines.extend(
                turn.follow_up.iter().flat_map(|message| [String::new(), part("user", message)]),
            );
            lines.extend([String::new(), heading(&title)]);
            lines.extend(turn_lines(turn));
        }
        lines.extend([String::new(), heading("Outcome")]);
        lines.extend(ending_lines(transcript, score));
        lines.extend(score_lines(&self.checks, score, self.judge_threshold));
        lines.join("\n") + "\n"
    }
}

fn ending_lines(transcript: &Transcript, score: &Score) -> Vec<String> {
    let took = [
        count(score.turns, "turn"),
        count(score.usage.total(), "token"),
        figures::time(score.seconds),
        figures::dollars(score.cost_usd),
    ];
    let mut lines = vec![part("ending", &score.ending.to_string()), part("took", &took.join(", "))];
    lines.extend(transcript.cuts.iter().map(|cut| part("cut", cut)));
    for (path, text) in &transcript.workspace.files {
        let text = text::clip(text.as_deref().unwrap_or("missing"), SHOWN_BYTES);
        lines.push(part("file", &format!("{path}: {text}")));
    }
    for (line, ran) in &transcript.workspace.commands {
        let status = status(ran);
        lines.push(part("command", &format!("`{line}` {status}\n{}", ran.output)));
    }
    if let Some(changes) = &transcript.workspace.changes {
        let paths = text::first_few(changes.files.keys().cloned(), SHOWN_PATHS, ", ");
        lines.push(part("changed", if paths.is_empty() { "nothing" } else { &paths }));
        lines.extend(
            (!changes.diff.is_empty())
                .then(|| part("diff", &text::clip(&changes.diff, SHOWN_DIFF_BYTES))),
        );
    }
    if let Some(Verification { ran, put_back, .. }) = &transcript.workspace.verification {
        lines.extend((!put_back.is_empty()).then(|| part("put back", &put_back.join(", "))));
        let reward = score.reward.map_or("no reward".into(), |reward| format!("reward {reward}"));
        lines.push(part("verifier", &format!("{}, {reward}\n{}", status(ran), ran.output)));
    }
    lines
}

fn status(ran: &Ran) -> String {
    ran.status.map_or("was killed".into(), |status| format!("exited with {status}"))
}

fn score_lines(explained: &[Explained], score: &Score, threshold: Option<f64>) -> Vec<String> {
    let mut lines = Vec::new();
    for Explained { metric, checks } in explained {
        let outcome = score.outcomes.get(metric).map_or("?", |outcome| outcome.name());
        lines.push(part("metric", &format!("{metric}: {outcome}")));
        lines.extend(checks.iter().map(|check| {
            let indent = " ".repeat(14 + 2 * check.depth.min(20));
            wrap(&format!("{}: {}", check.check, check.outcome.name()), &indent, &indent)
        }));
    }
    if let Some(miss) = &score.funnel.miss {
        lines.push(part("missed", &format!("{}: {}", miss.cause.title(), miss.detail)));
    }
    lines.extend(score.judgements.iter().map(|(question, judgement)| match judgement {
        Judgement::Probability(yes) => {
            let verdict =
                if threshold.is_some_and(|threshold| *yes >= threshold) { "Yes" } else { "No" };
            part("judge", &format!("{question} {verdict}: the probability of yes is {yes:.2}."))
        }
        Judgement::Failed(cause) => part("judge", &format!("{question} No answer: {cause}")),
    }));
    lines
}

fn turn_lines(turn: &Turn) -> Vec<String> {
    let words = [("thinks", &turn.reasoning), ("says", &turn.text)]
        .into_iter()
        .filter(|(_, text)| !text.is_empty());
    let mut lines = Vec::from_iter(words.map(|(label, text)| part(label, text)));
    for action in &turn.actions {
        match action {
            Action::Search(search) => {
                let ranked = |(rank, tool)| format!("{}. {tool}", rank + 1);
                let found = search.results.as_ref().map(|tools| {
                    tools.iter().enumerate().map(ranked).collect::<Vec<_>>().join("\n")
                });
                lines.push(part("searches", &search.query));
                lines.extend(
                    found.map(|found| {
                        part("finds", if found.is_empty() { "nothing" } else { &found })
                    }),
                );
            }
            Action::Call(call) => {
                let result =
                    call.seen.clone().or_else(|| call.result.as_ref().map(ToString::to_string));
                lines.push(part(
                    "calls",
                    &text::clip(&format!("{} {}", call.tool, call.arguments), SHOWN_BYTES),
                ));
                lines.extend(result.map(|result| {
                    part(
                        if call.failed { "fails" } else { "gets" },
                        &text::clip(&result, SHOWN_BYTES),
                    )
                }));
            }
        }
    }
    lines
}

fn heading(text: &str) -> String {
    style(wrap(text, "", "")).bold().to_string()
}

fn part(label: &str, text: &str) -> String {
    wrap(text.trim_end(), &format!("  {label:<9} "), &" ".repeat(12))
}
