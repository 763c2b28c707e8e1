//! Decisions to adopt a wording, in words.

use pickrate_core::experiment::adoption::{
    Assessment, Doubt, Finding, Objector, Reason, Remedy, Risk, Ruling, SavingDoubt, Shortfall,
};
use pickrate_core::results::{Results, TuneReport, TuneVerdict};
use pickrate_core::suite::LeftOut;
use pickrate_core::tally::Status;
use pickrate_core::task::prompt::Class;
use pickrate_core::text::count;

use crate::figures::{change, describe_in_scope, state_change, whole};
use crate::repeats::Repeat;

const KEEP: &str = "Keep the wording that you have.";
const NEVER_READ: &str =
    "Reword what the model reads first, or add prompts that lead to this text.";
const SETTLE_RUNS: &str = "Raise `max_turns` or `timeout`, or `resume` the lost runs.";

/// One assessment in words.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Wording {
    /// A clause with no capital and no full stop, such as "it wins 50 points on indirect prompts".
    pub finding: String,
    pub next_step: String,
}

impl Wording {
    pub(crate) fn of(results: &Results, assessment: &Assessment) -> Self {
        let mut wording = of_the_reason(results, assessment);
        let stated = match assessment.reason {
            Reason::Saving { saving: own, .. }
            | Reason::DoubtfulSaving { saving: own, .. }
            | Reason::Dearer { rise: own, .. } => Some(own.amount),
            _ => None,
        };
        let is_the_doubt = matches!(
            assessment.reason,
            Reason::DoubtfulSaving { doubt: SavingDoubt::LessReward, .. }
        );
        let reward = assessment.less_reward.filter(|_| !is_the_doubt);
        for change in assessment.cost.iter().chain(&reward).filter(|own| stated != Some(own.amount))
        {
            wording.finding += &format!(". {}", state_change(change));
        }
        let is_adopted = |other: &Assessment| {
            other.variant == assessment.variant && other.ruling() == Ruling::Adopt
        };
        match (&assessment.reason, &assessment.objector) {
            (
                Reason::Harm { .. }
                | Reason::Dearer { is_useless: true, .. }
                | Reason::Unfinished(_),
                _,
            ) => {}
            (_, Some(Objector { rejects: true, .. })) => {
                wording.next_step =
                    "Do not ship it while it is rejected with another agent.".into();
            }
            (Reason::Gain { .. } | Reason::Saving { .. }, Some(Objector { agent, .. })) => {
                wording.next_step = format!("Do not ship it until harm is ruled out with {agent}.");
            }
            (
                Reason::NoChange(_) | Reason::DoubtfulGain { .. } | Reason::DoubtfulSaving { .. },
                None,
            ) if assessment.less_reward.is_none() && results.decisions.iter().any(is_adopted) => {
                wording.next_step = "That is no reason to hold it back.".into();
            }
            _ if results.was_never_read(&assessment.agent, &assessment.variant) => {
                wording.next_step = NEVER_READ.into();
            }
            _ => {}
        }
        wording
    }

    pub(crate) fn sentence(&self) -> String {
        format!("{}{}.", self.finding[..1].to_uppercase(), &self.finding[1..])
    }

    fn new(finding: impl Into<String>, next_step: impl Into<String>) -> Self {
        Self { finding: finding.into(), next_step: next_step.into() }
    }
}

fn of_the_reason(results: &Results, assessment: &Assessment) -> Wording {
    let repeat = Repeat::of(&results.job);
    let does = |finding: &Finding| what_it_does(results, finding);
    let story = |gain: Option<&Finding>, harm: &Finding| match gain {
        Some(gain) => format!("it {}, but also {}", does(gain), does(harm)),
        None => format!("it {}", does(harm)),
    };
    let takes = describe_in_scope;
    let overturned = |story| {
        Wording::new(
            format!("{story}, though capped or lost runs could overturn that"),
            SETTLE_RUNS,
        )
    };
    match &assessment.reason {
        Reason::Unfinished(Status::Running) => Wording::new("the job is still running", ""),
        Reason::Unfinished(status) => Wording::new(
            format!("the job is {}", status.name()),
            format!("Finish it with `pickrate resume {}`.", results.job.id),
        ),
        Reason::NoDirection { metric } => Wording::new(
            format!("`{metric}` does not say which way is better"),
            "Give that metric a `want`.",
        ),
        Reason::NeedsTheSubject { metric } => Wording::new(
            format!("`{metric}` needs the subject, so it cannot say whether having it helps"),
            "Add `tasks`, or a metric with a `want` that asks about the outcome.",
        ),
        Reason::Saving { success, saving } => Wording::new(
            format!("it {}, and {}", does_as_well(results, success), takes(saving)),
            ship(saving.is_shown_for_similar_prompts(), success, "saving"),
        ),
        Reason::DoubtfulSaving { saving, doubt } => {
            let Wording { finding, next_step } = match doubt {
                SavingDoubt::Risk(risk) => of_the_risk(results, risk),
                SavingDoubt::LessReward => Wording::new(
                    format!(
                        "it {}",
                        assessment.less_reward.as_ref().map(takes).unwrap_or_default()
                    ),
                    "Adopt it only if you can bear that loss.",
                ),
                SavingDoubt::NoneInAll(ratio) => Wording::new(
                    format!("on all the prompts together the change is {}%", change(*ratio)),
                    "See in the full report which prompts take more.",
                ),
                SavingDoubt::Chance => Wording::new(
                    "after so many comparisons that could be chance",
                    "Run this pair alone, with `pickrate ab --variant NAME --on task:cost`.",
                ),
                SavingDoubt::GivingUp => Wording::new(
                    "no saving is shown in the runs that succeeded, so it may only give up sooner",
                    repeat.priced("Read its failed runs, or run it with more repeats."),
                ),
            };
            Wording::new(format!("it {}, but {finding}", takes(saving)), next_step)
        }
        Reason::Dearer { success, rise, is_useless } => Wording::new(
            format!(
                "it {}, and is not shown to do better on {} ({})",
                takes(rise),
                prompts(results, success),
                range(success)
            ),
            match (is_useless, assessment.control_is_without) {
                (true, true) => "Agents do as well without it.".into(),
                (true, false) => KEEP.into(),
                (false, _) => {
                    repeat.priced("Run it with more repeats, to learn whether it earns that.")
                }
            },
        ),
        Reason::NoChange(main) => no_change(results, assessment, main),
        Reason::Harm { gain, harm } => Wording::new(
            story(gain.as_ref(), harm),
            match is_about_false_calls(harm) {
                _ if assessment.control_is_without => "Agents do better without it.",
                true => "Say in the wording what it is not for, and try again.",
                false => KEEP,
            },
        ),
        Reason::FragileHarm { gain, harm } => overturned(story(gain.as_ref(), harm)),
        Reason::Trade { gain, harm } => Wording::new(
            format!(
                "{}. The gain is the larger, even if a negative prompt counts twice",
                story(Some(gain), harm)
            ),
            "Adopt it if you can bear that loss, or mend the wording first.",
        ),
        Reason::Risk { gain, risk } => {
            let Wording { finding, next_step } = of_the_risk(results, risk);
            let lead =
                gain.as_ref().map_or("shows no gain, and".into(), |gain| does(gain) + ", but");
            Wording::new(format!("it {lead} {finding}"), next_step)
        }
        Reason::DoubtfulGain { gain, doubt: Doubt::OpenRuns } => {
            overturned(format!("it {}", does(gain)))
        }
        Reason::DoubtfulGain { gain, doubt: Doubt::Chance } => Wording::new(
            format!("it {}, though after so many comparisons that could be chance", does(gain)),
            match results.tune.is_some() || results.stop_rule.is_some() {
                true => "Add prompts, and try it again.",
                false => "Run this pair alone, with `pickrate ab --variant NAME`.",
            },
        ),
        Reason::Gain { gain, negative } => {
            let rise =
                negative.as_ref().filter(|own| is_about_false_calls(own) && !own.is_better());
            let bound = rise.map(|rise| {
                format!(
                    ", and false calls rise by {} at most",
                    points(rise.possible_harm().max(0.0))
                )
            });
            Wording::new(
                format!("it {}{}", does(gain), bound.unwrap_or_default()),
                ship(gain.similar_prompts[0] > 0.0, gain, "gain"),
            )
        }
    }
}

fn ship(holds_for_others: bool, finding: &Finding, what: &str) -> String {
    let more = if finding.measure.class == Class::Task { "tasks" } else { "prompts" };
    match holds_for_others {
        true => "Ship it.".into(),
        false => {
            format!("Ship it, but add {more}: these are too few to promise the {what} on others.")
        }
    }
}

/// As in "solves as many tasks (-3 to +4 points)".
fn does_as_well(results: &Results, success: &Finding) -> String {
    match success.measure.class {
        Class::Task => format!("solves as many tasks ({})", range(success)),
        _ => format!("does as well on {} ({})", prompts(results, success), range(success)),
    }
}

fn range(finding: &Finding) -> String {
    let [low, high] = ends(finding);
    format!("{low} to {high} points")
}

/// The ends of its interval for these prompts, as changes of the rate.
fn ends(finding: &Finding) -> [String; 2] {
    let [low, high] = finding.these_prompts;
    let ends = if finding.measure.higher_is_better { [low, high] } else { [-high, -low] };
    ends.map(|end| format!("{}{}", if end < 0.0 { '-' } else { '+' }, whole(end.abs())))
}

/// A warning, before any run, that flags have left out too much for a wording to be adopted.
pub fn too_much_left_out(left_out: &LeftOut) -> String {
    format!(
        "No wording can be adopted, since no run will show whether it harms {}.",
        left_out_parts(left_out)
    )
}

fn left_out_parts(left_out: &LeftOut) -> String {
    let agents = left_out.agents.iter().map(|agent| format!("the agent `{agent}`"));
    let classes = left_out.classes.iter().map(|class| class.plural());
    Vec::from_iter(agents.chain(classes)).join(" or ")
}

fn of_the_risk(results: &Results, risk: &Risk) -> Wording {
    let (finding, remedy) = match risk {
        Risk::Harm { finding, remedy } => (finding, remedy),
        Risk::LeftOut(left_out) => {
            return Wording::new(
                format!("no run shows whether it harms {}", left_out_parts(left_out)),
                "Run it without the flags that left that out.",
            );
        }
        Risk::NoPrompts(classes) => {
            let names = Vec::from_iter(classes.iter().map(|class| class.name()));
            return Wording::new(
                format!("no {} prompt shows whether it does harm", names.join(" or ")),
                format!("Add {} prompts.", names.join(" and ")),
            );
        }
    };
    let size = points(finding.possible_harm());
    let measure = &finding.measure;
    let harm = match is_about_false_calls(finding) {
        true => format!("a rise of {size} in false calls"),
        false if measure.is_aside => {
            format!("a loss of {size} in `{}` on {}", measure.metric, prompts(results, finding))
        }
        false => format!("a loss of {size} on {}", prompts(results, finding)),
    };
    let repeat = Repeat::of(&results.job);
    match remedy {
        Remedy::Runs(runs) => {
            let needed = format!("That takes about {runs} {} runs of each wording", measure.class);
            Wording::new(
                format!("{harm} is not ruled out"),
                format!(
                    "{needed}, and there were {}: add {}, or run {}.",
                    finding.runs,
                    measure.class.plural(),
                    repeat.times(runs.div_ceil(finding.prompts))
                ),
            )
        }
        Remedy::SettleOpenRuns => {
            Wording::new(format!("capped or lost runs could hide {harm}"), SETTLE_RUNS)
        }
        Remedy::Reword => Wording::new(
            format!("{harm} is not ruled out, and the runs so far point that way"),
            repeat.priced("Mend the wording, or run it again with more repeats."),
        ),
    }
}

fn no_change(results: &Results, assessment: &Assessment, main: &Finding) -> Wording {
    let measure = &main.measure;
    let [low, high] = ends(main);
    let row = results.comparisons.iter().find(|row| {
        (&row.agent, &row.variant, row.class, &row.tag, &row.metric)
            == (&assessment.agent, &assessment.variant, measure.class, &None, &measure.metric)
    });
    let next = row.and_then(|row| row.to_settle).and_then(|plan| {
        let repeats = plan.repeats?.max(results.job.repeats + 1);
        let size = points(plan.difference);
        Some(format!(
            "To settle a change of {size}, run it with about {}.",
            Repeat::of(&results.job).times(repeats)
        ))
    });
    Wording::new(
        format!(
            "no change is shown on {}, where it could be anywhere between {low} and {high} points",
            prompts(results, main)
        ),
        next.unwrap_or_else(|| match (main.change, measure.class) {
            (None, _) => "Some runs have no outcome, and the warnings say why.".into(),
            (_, Class::Task) => "Add tasks, or try a bolder wording.".into(),
            _ => "Add prompts, or try a bolder wording.".into(),
        }),
    )
}

fn is_about_false_calls(Finding { measure, .. }: &Finding) -> bool {
    measure.class == Class::Negative && !measure.is_aside && !measure.higher_is_better
}

/// As in "wins 50 points on indirect prompts".
fn what_it_does(results: &Results, finding: &Finding) -> String {
    let size = finding.change.map_or("some points".into(), |change| points(change.abs()));
    let prompts = prompts(results, finding);
    match (is_about_false_calls(finding), finding.is_better(), finding.rate) {
        _ if finding.measure.is_aside => {
            format!("makes `{}` {size} worse on {prompts}", finding.measure.metric)
        }
        (true, false, Some(rate)) => format!("takes {}% of the {prompts}, up {size}", whole(rate)),
        (true, true, _) => format!("takes {size} fewer of the {prompts}"),
        (_, true, _) => format!("wins {size} on {prompts}"),
        (_, false, _) => format!("loses {size} on {prompts}"),
    }
}

fn prompts(results: &Results, Finding { measure, .. }: &Finding) -> String {
    let kind = match results.tune {
        Some(_) => "sealed ",
        None if measure.is_held_out => "held-out ",
        None => "",
    };
    format!("{kind}{}", measure.class.plural())
}

fn points(share: f64) -> String {
    count(whole(share), "point")
}

/// A tune's verdict in words.
pub(crate) struct TuneWording {
    pub lead: String,
    pub reason: String,
    pub next_step: String,
}

impl TuneWording {
    pub(crate) fn of(results: &Results, tune: &TuneReport) -> Self {
        const KEEP_IT: &str = "Keep what you have:";
        let plain =
            |lead: &str, reason| Self { lead: lead.into(), reason, next_step: String::new() };
        let weight = |row: &&Assessment| match (&row.reason, row.ruling()) {
            (_, Ruling::Reject | Ruling::Adopt) => 0,
            (Reason::Gain { .. } | Reason::NoChange(_), _) => 2,
            _ => 1,
        };
        let Some(decisive) = results.decisions.iter().min_by_key(weight) else {
            if tune.verdict.is_none() {
                return plain("The tune has no verdict yet.", String::new());
            }
            let first = tune.candidates.iter().find_map(|candidate| {
                Some(format!(" The first, `{}`: {}.", candidate.name, candidate.dropped.as_ref()?))
            });
            let first = first.unwrap_or_default();
            return plain(KEEP_IT, format!("no candidate passed the free checks.{first}"));
        };
        let raced = tune.candidates.iter().filter(|candidate| candidate.dropped.is_none());
        let winner =
            format!("`{}`, the best of {}", decisive.variant, count(raced.count(), "candidate"));
        let with = match results.agents.len() {
            1 => String::new(),
            _ => format!("with {}, ", decisive.agent),
        };
        let Wording { finding, next_step } = Wording::of(results, decisive);
        match (tune.verdict, &decisive.reason) {
            (Some(TuneVerdict::Adopt), _) => {
                plain(&format!("Adopt {winner}:"), format!("{with}{finding}."))
            }
            (_, reason) => Self {
                lead: KEEP_IT.into(),
                reason: format!("{winner}, did not pass the final: {with}{finding}."),
                next_step: match (reason, tune.files.last()) {
                    (Reason::Risk { .. }, Some(file)) => format!(
                        "{next_step} Then give it another final, with `pickrate tune --candidate {file}`."
                    ),
                    (Reason::Risk { .. }, None) => next_step,
                    _ => String::new(),
                },
            },
        }
    }
}

/// What a job with too few runs of a class could not adopt, and what to do about it.
pub fn shortfall(shortfall: Shortfall, repeat: Repeat) -> String {
    let Shortfall { class, runs, runs_needed, repeats_needed, least_gain } = shortfall;
    let limit = least_gain.map_or("no wording can ever be adopted".into(), |gain| {
        format!("no gain of {} or less can be adopted", points(gain))
    });
    let or_repeats = repeats_needed.map(|repeats| format!(", or run {}", repeat.times(repeats)));
    format!(
        "With {} of each wording, too little harm can be ruled out, so {limit}. A gain of {} needs at least \
         {runs_needed}: add {class} prompts{}.",
        count(runs, &format!("{class} run")),
        points(Shortfall::WORTH_ADOPTING),
        or_repeats.unwrap_or_default()
    )
}
