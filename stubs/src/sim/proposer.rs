//! The simulated proposer. It builds candidates by rule, from the words of missed prompts and of agents' queries.

use indexmap::IndexMap;
use pickrate_core::experiment::tune::{
    DIRECTIONS, Direction, Edit, Evidence, PromptEvidence, ToolWording,
};
use pickrate_core::text::{brief, sentences};

use crate::words::keywords;

/// How many words each of a direction's candidates adds.
const SIZES: [usize; 4] = [6, 12, 24, 48];
/// The words that fit the first line of the instructions, which is all that some harnesses show.
const FIRST_LINE: usize = 12;

pub(super) fn propose(evidence: &Evidence) -> Vec<Edit> {
    let direction = DIRECTIONS
        .iter()
        .find(|(_, text)| *text == evidence.direction)
        .map_or(Direction::UsersWords, |(direction, _)| *direction);
    let wanted = commonest(&evidence.missed);
    let unwanted = commonest(&evidence.negative);
    let only = |words: &[String], others: &[String]| {
        Vec::from_iter(words.iter().filter(|word| !others.contains(word)).cloned())
    };
    let (wanted, unwanted) = (only(&wanted, &unwanted), only(&unwanted, &wanted));
    let candidate = |size: usize| {
        let mut words = wanted[..size.min(wanted.len())].to_vec();
        let name = words.first().cloned();
        // In alphabetical order the words cannot spell out a prompt.
        words.sort();
        let lines = Vec::from_iter(
            words
                .chunks(FIRST_LINE)
                .map(|words| format!("Use it when a request is about: {}.", words.join(", "))),
        );
        let not_for = format!(" Not for: {}.", unwanted[..unwanted.len().min(3)].join(", "));
        let added = lines.join("\n") + if direction == Direction::NotFor { &not_for } else { "" };
        let reword = |old: &str| match direction {
            Direction::Shorter => {
                format!("{}\n{added}", brief(sentences(old).next().unwrap_or_default(), 200))
            }
            Direction::Instructions | Direction::Names => format!("{added}\n{old}"),
            Direction::Descriptions | Direction::UsersWords | Direction::NotFor => {
                format!("{old}\n{added}")
            }
        };
        let rewords_tools = direction != Direction::Instructions || evidence.instructions.is_none();
        let tools = evidence.tools.iter().filter(|tool| {
            rewords_tools
                && (evidence.measured.is_empty() || evidence.measured.contains(&tool.name))
        });
        let tool = |tool: &ToolWording| ToolWording {
            name: tool.name.clone(),
            new_name: name
                .as_ref()
                .filter(|_| direction == Direction::Names && evidence.may_rename)
                .map(|word| format!("{}_{word}", tool.name))
                .unwrap_or_default(),
            description: reword(&tool.description),
        };
        let instructions = evidence
            .instructions
            .as_deref()
            .filter(|_| direction != Direction::Descriptions)
            .map(reword);
        Edit { instructions, tools: tools.take(3).map(tool).collect() }
    };
    SIZES.into_iter().filter(|_| !wanted.is_empty()).map(candidate).collect()
}

/// The keywords of these prompts and of their queries, those that most prompts have first.
fn commonest(prompts: &[PromptEvidence]) -> Vec<String> {
    let mut counts: IndexMap<String, usize> = IndexMap::new();
    for word in prompts
        .iter()
        .flat_map(|shown| keywords(&format!("{} {}", shown.prompt, shown.queries.join(" "))))
    {
        *counts.entry(word).or_default() += 1;
    }
    counts.sort_by(|_, a, _, b| b.cmp(a));
    counts.into_keys().collect()
}
