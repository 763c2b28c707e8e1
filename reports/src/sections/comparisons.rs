//! Each variant against the control: in tables, and in plain sentences.

use pickrate_core::results::{ComparisonRow, Results};
use pickrate_core::stats::{Decision, Verdict};
use pickrate_core::suite::ArmIndex;
use pickrate_core::task::prompt::Class;
use pickrate_core::text::count;

use super::rates::agent_cell;
use super::{Tags, is_a_part};
use crate::Report;
use crate::document::{Block, Plot, Row, Table};
use crate::figures::{points, points_span, tenths};
use crate::repeats::Repeat;

const LEGEND: &str = "Changes are in points, paired by prompt, and the verdict is for these prompts. Tags and extra \
    variants are many comparisons: * marks a verdict that does not survive correcting for their number. \
    ~ marks one that capped or lost runs could overturn.";

/// The most variants, apart from the control, that get a paragraph each.
const PARAGRAPHS: usize = 3;

pub(super) fn tables(report: Report<'_>, tags: Tags) -> Vec<Block> {
    let Report { job, results, .. } = report;
    let mut blocks = Vec::new();
    for ArmIndex { agent, variant } in job.suite.arms().filter(|arm| arm.variant > 0) {
        let agent = &job.suite.agents[agent].name;
        let variant = &job.suite.variants[variant].name;
        for (rows, which) in
            [(&results.comparisons, ""), (&results.holdout.comparisons, ", on held-out prompts")]
        {
            let caption = format!(
                "{}{which}",
                pair_name(results, agent, variant, &job.suite.variants[0].name)
            );
            let mut table = Table::new(
                caption,
                &["class", "metric", ">change", ">these", ">similar", "verdict"],
            );
            let shown = |row: &&ComparisonRow| {
                let is_headline = row.metric == job.suite.metrics[0].name;
                row.tag.as_ref().is_none_or(|tag| {
                    tags == Tags::All || (is_headline && is_a_part(report, row.class, tag))
                })
            };
            table.rows.extend(
                rows.iter()
                    .filter(|row| (&row.agent, &row.variant) == (agent, variant))
                    .filter(shown)
                    .map(table_row),
            );
            blocks.extend(table.block());
        }
    }
    if !blocks.is_empty() {
        blocks.insert(0, Block::Heading("Against the control".into()));
        blocks.push(Block::Note(LEGEND.into()));
    }
    blocks
}

fn pair_name(results: &Results, agent: &str, variant: &str, control: &str) -> String {
    let with = if results.agents.len() > 1 { format!(", with {agent}") } else { String::new() };
    format!("{variant} against {control}{with}")
}

fn marked_verdict(row: &ComparisonRow) -> String {
    let marks = [(row.verdict != row.verdict_corrected, " *"), (row.fragile, " ~")];
    let marks: String =
        marks.into_iter().filter(|(applies, _)| *applies).map(|(_, mark)| mark).collect();
    format!("{}{marks}", row.verdict.name())
}

fn table_row(row: &ComparisonRow) -> Row {
    let cells = vec![
        row.tag.clone().unwrap_or_else(|| row.class.to_string()),
        row.metric.clone(),
        row.estimate.map_or("?".into(), points),
        points_span(row.these_prompts),
        points_span(row.similar_prompts),
        marked_verdict(row),
    ];
    let ComparisonRow { estimate, these_prompts, similar_prompts, .. } = *row;
    Row {
        cells,
        minor: row.tag.is_some(),
        plot: Some(Plot { estimate, these_prompts, similar_prompts, signed: true, control: false }),
    }
}

/// For each variant and agent, the comparison that matters most, with the negatives beside it. A few get a paragraph
/// each, and more get one table.
pub(super) fn evidence(report: Report<'_>) -> Vec<Block> {
    let Report { job, results, .. } = report;
    let suite = &job.suite;
    let (class, metric) = job.stop_rule().map_or(
        (suite.main_class(), &suite.metrics[suite.headline(suite.main_class())].name),
        |rule| (rule.class, &rule.metric),
    );
    let mut blocks = Vec::from_iter(stopped(results).map(Block::Text));
    let mut table = Table::new(
        format!("Against {}", suite.variants[0].name),
        &[
            "agent",
            "variant",
            "metric",
            ">runs",
            ">these",
            ">similar",
            "verdict",
            ">negative",
            ">held out",
        ],
    );
    for ArmIndex { agent, variant } in suite.arms().filter(|arm| arm.variant > 0) {
        let arm = (&suite.agents[agent].name, &suite.variants[variant].name, &None);
        let find = |rows: &[ComparisonRow], class, metric: &String| {
            rows.iter()
                .find(|row| {
                    (&row.agent, &row.variant, &row.tag) == arm
                        && (row.class, &row.metric) == (class, metric)
                })
                .cloned()
        };
        let Some(main) = [class]
            .into_iter()
            .chain(Class::ALL)
            .find_map(|class| find(&results.comparisons, class, metric))
        else {
            continue;
        };
        let mut text = vec![
            format!("{}, {metric}.", pair_name(results, arm.0, arm.1, &main.control)),
            finding(results, &main),
        ];
        let of_its_class = suite.prompts.iter().find(|prompt| prompt.class == main.class);
        text.extend(caveats(&main, suite.caps(of_its_class).turns, results));
        let is_about_picks = main.class != Class::Task
            && [0, variant].iter().all(|own| suite.variants[*own].can_be_used());
        // A metric such as `correct` may have no negative prompts, and the headline then stands in.
        let negatives = [metric, &suite.metrics[0].name]
            .into_iter()
            .find_map(|metric| find(&results.comparisons, Class::Negative, metric));
        let held_out = find(&results.holdout.comparisons, main.class, metric);
        if suite.variants.len() > PARAGRAPHS + 1 {
            let beside = |row: Option<ComparisonRow>| {
                row.map(|row| points_span(row.these_prompts)).unwrap_or_default()
            };
            table.push([
                agent_cell(results, arm.0),
                arm.1.clone(),
                format!("{} {metric}", main.class),
                counts(results, &main),
                points_span(main.these_prompts),
                points_span(main.similar_prompts),
                marked_verdict(&main),
                beside(negatives.filter(|_| is_about_picks)),
                beside(held_out),
            ]);
            continue;
        }
        for other in Class::ALL.into_iter().filter(|other| *other != main.class) {
            match (other, &negatives) {
                (Class::Negative, _) if !is_about_picks => {}
                (Class::Negative, Some(row)) => text.push(bound_on_negatives(results, row, metric)),
                (Class::Negative, None) => text.push(
                    "No negative prompts were run, so nothing shows whether it draws false calls."
                        .into(),
                ),
                _ => text.extend(
                    find(&results.comparisons, other, metric)
                        .filter(is_decided)
                        .map(|row| finding(results, &row)),
                ),
            }
        }
        text.extend(held_out.map(|held_out| holdout(&main, &held_out)));
        blocks.push(Block::Text(text.join(" ")));
    }
    blocks.extend(table.block().into_iter().flat_map(|table| [table, Block::Note(LEGEND.into())]));
    blocks
}

fn is_decided(row: &ComparisonRow) -> bool {
    row.verdict != Verdict::Inconclusive
}

pub(super) fn stopped(results: &Results) -> Option<String> {
    let (stopped, rule) = results.stopped.as_ref().zip(results.stop_rule.as_ref())?;
    let named = format!("{} {}", rule.class, rule.measure());
    let why = match stopped.decision {
        Decision::Equivalent => {
            format!("the change in {named} was within {} points", tenths(rule.margin))
        }
        Decision::Higher | Decision::Lower => format!("{named} had a verdict"),
        Decision::Inconclusive | Decision::Continue => "harm was shown".to_owned(),
    };
    Some(format!(
        "Stopped early, saving {}: {why} after round {} of {}. To allow for looking early, the intervals of {named} are {}%.",
        count(results.job.planned - results.job.done, "run"),
        stopped.round,
        results.job.repeats,
        tenths(1.0 - stopped.level)
    ))
}

pub(super) fn counts(results: &Results, row: &ComparisonRow) -> String {
    let count = |variant| {
        results
            .rate(&row.agent, variant, row.class, &row.metric)
            .map(|rate| format!("{}/{}", rate.successes, rate.runs))
    };
    format!(
        "{} → {}",
        count(&row.control).unwrap_or_default(),
        count(&row.variant).unwrap_or_default()
    )
}

fn finding(results: &Results, row: &ComparisonRow) -> String {
    let similar = match (is_decided(row), row.verdict_similar) {
        (true, Verdict::Inconclusive) => "but not shown for similar ones",
        _ => "and for similar ones",
    };
    format!(
        "On {}, {}: {} for these prompts ({} points), {similar} ({}).",
        row.class.plural(),
        counts(results, row),
        row.verdict.name(),
        points_span(row.these_prompts),
        points_span(row.similar_prompts)
    )
}

fn caveats(row: &ComparisonRow, max_turns: u32, results: &Results) -> Vec<String> {
    let repeats = results.job.repeats;
    let mut caveats = Vec::new();
    if row.verdict != row.verdict_corrected {
        caveats.push(format!(
            "It is one of {} comparisons, and does not survive correcting for that.",
            row.among
        ));
    }
    if let Some([Some(low), Some(high)]) =
        row.bounds.filter(|_| row.fragile).map(|bounds| bounds.range)
    {
        caveats.push(format!(
            "That holds only within {} and for the runs that were scored: capped, retried and lost runs could overturn it, \
             and put the change anywhere from {} points.",
            count(max_turns, "turn"),
            points_span([low, high])
        ));
    }
    if let Some(plan) = row.to_settle.filter(|_| !results.was_never_read(&row.agent, &row.variant))
    {
        let ways = [
            plan.repeats.map(|needed| {
                let needed = needed.max(repeats + 1);
                let repeat = Repeat::of(&results.job);
                format!(
                    "{} of these prompts{}",
                    count(needed, "repeat"),
                    repeat.in_brackets(needed)
                )
            }),
            plan.prompts.map(|needed| {
                format!(
                    "{} at {}, which would also speak for similar ones",
                    count((needed as usize).max(row.prompts + 1), "prompt"),
                    count(repeats, "repeat")
                )
            }),
        ];
        let ways = ways.into_iter().flatten().collect::<Vec<_>>().join(", or ");
        caveats.push(format!(
            "To settle a change of {} points, a new job needs about {ways}.",
            tenths(plan.difference)
        ));
    }
    caveats
}

fn bound_on_negatives(results: &Results, row: &ComparisonRow, metric: &str) -> String {
    let which = if row.metric == metric { String::new() } else { format!(" ({})", row.metric) };
    let bound = match row.verdict {
        Verdict::Inconclusive => match [row.these_prompts[1], row.similar_prompts[1]]
            .map(|most| Some(tenths(most)).filter(|_| most < 0.9995))
        {
            [Some(these), Some(similar)] => format!(
                "inconclusive; a rise of over {these} points is ruled out for these prompts, and of over {similar} for similar ones"
            ),
            [Some(these), None] => format!(
                "inconclusive; a rise of over {these} points is ruled out for these prompts, and none for similar ones"
            ),
            [None, _] => "inconclusive; no rise is ruled out".to_owned(),
        },
        verdict => format!(
            "{} for these prompts ({} points)",
            verdict.name(),
            points_span(row.these_prompts)
        ),
    };
    let open = row
        .bounds
        .map(|bounds| bounds.these_prompts[1])
        .filter(|most| *most > row.these_prompts[1]);
    let open = open.map(|most| {
        format!(" With the capped and lost runs, the rise could be as much as {}.", tenths(most))
    });
    format!(
        "On negative prompts{which}, {}: {bound}.{}",
        counts(results, row),
        open.unwrap_or_default()
    )
}

fn holdout(main: &ComparisonRow, held_out: &ComparisonRow) -> String {
    let doubt = match is_decided(main) && held_out.verdict != main.verdict {
        true => ", so the wording may fit only the prompts it was tuned on",
        false => "",
    };
    format!(
        "On held-out prompts it is {} ({} points){doubt}.",
        held_out.verdict.name(),
        points_span(held_out.these_prompts)
    )
}
