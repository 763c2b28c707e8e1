//! `lint`'s findings and the rules behind them. Tools with the same finding share a line.

use indexmap::IndexMap;
use pickrate_core::discovery::lint::{Finding, RULES, Rule, Severity, Source};
use pickrate_core::text::count;

use crate::document::{Block, Document, Tone};

/// The most rules that a screen has findings of, and the most lines of each.
const RULES_SHOWN: usize = 5;
const LINES_SHOWN: usize = 2;

#[derive(Clone, Copy, PartialEq)]
pub enum Findings {
    /// Only the errors, and nothing at all if there are none.
    Errors,
    /// The gravest, on one screen.
    Screen,
    All,
}

pub fn findings(server: &str, tools: usize, findings: &[Finding], which: Findings) -> Document {
    let (rules, lines, names) = if which == Findings::Screen {
        (RULES_SHOWN, LINES_SHOWN, 50)
    } else {
        (usize::MAX, usize::MAX, 2_000)
    };
    let of = |severity| findings.iter().filter(|finding| finding.severity == severity).count();
    let errors = of(Severity::Error);
    let warnings = of(Severity::Warning);
    let tone = match (errors, warnings) {
        (0, 0) => Tone::Good,
        (0, _) => Tone::Neutral,
        _ => Tone::Bad,
    };
    let totals = format!(
        "{}, {}, {} info.",
        count(errors, "error"),
        count(warnings, "warning"),
        of(Severity::Info)
    );
    let mut blocks = Vec::from_iter((which != Findings::Errors).then(|| {
        Block::answer(
            tone,
            if tools > 1 { format!("{server}, {tools} tools:") } else { format!("{server}:") },
            totals,
        )
    }));
    let mut by_rule = Vec::from_iter(findings.chunk_by(|a, b| a.rule == b.rule));
    by_rule.retain(|alike| which != Findings::Errors || alike[0].severity == Severity::Error);
    by_rule.sort_by_key(|alike| {
        (alike[0].severity != Severity::Error, alike[0].severity != Severity::Warning)
    });
    let mut is_cut = by_rule.len() > rules;
    for alike in by_rule.iter().take(rules) {
        let mut messages: IndexMap<&str, Vec<&str>> = IndexMap::new();
        alike.iter().for_each(|finding| {
            messages.entry(&finding.message).or_default().extend(finding.tool.as_deref())
        });
        let line = |(message, named): (&&str, &Vec<&str>)| match (named.len(), named.join(", ")) {
            (0, _) => (*message).to_owned(),
            (all @ 4.., _) if all == tools => format!("All {all} tools: {message}"),
            (several @ 2.., list) if list.len() > names => {
                format!("{several} tools, such as {}: {message}", named[0])
            }
            (_, list) => format!("{list}: {message}"),
        };
        is_cut |= messages.len() > lines
            || messages.values().any(|named| named.len() < tools && named.join(", ").len() > names);
        let caption = format!("{}: {}", alike[0].severity.name(), alike[0].rule);
        blocks.extend(Block::first_of(&caption, messages.iter().map(line).collect(), lines));
    }
    if which != Findings::Errors && !findings.is_empty() {
        let all =
            if is_cut && which == Findings::Screen { "`--all` lists every finding. " } else { "" };
        blocks.push(Block::Note(format!(
            "{all}`pickrate lint --why RULE` gives a rule's reason and source."
        )));
    }
    Document { title: String::new(), blocks }
}

pub fn rules() -> Document {
    let entry = |rule: &Rule| Block::Titled {
        title: name(rule),
        items: vec![format!("{}.", rule.summary), source(rule)],
    };
    Document { title: String::new(), blocks: RULES.iter().map(entry).collect() }
}

pub fn rule(rule: &Rule) -> Document {
    Document {
        title: name(rule),
        blocks: [format!("{}.", rule.summary), rule.why.to_owned(), source(rule)]
            .map(Block::Text)
            .into(),
    }
}

fn name(rule: &Rule) -> String {
    format!("{} ({})", rule.name, rule.severity.name())
}

fn source(rule: &Rule) -> String {
    match rule.source {
        Source::Document { title, address, read } => {
            format!("Source: {title}, read on {read}: {address}")
        }
        Source::Observation { harnesses } => format!("Observed in {harnesses}."),
    }
}
