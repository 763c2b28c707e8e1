//! What cost decides: on tasks, in an A/B that stops on it, and under the gate.

use pickrate_core::experiment::adoption::{Aim, Assessment, Reason, Ruling, SavingDoubt, Trial};
use pickrate_core::job::plan::{self, Run};
use pickrate_core::scoring::score::Score;
use pickrate_core::stats::{Amount, GateStatus, Verdict};
use pickrate_core::suite::{ArmIndex, Suite};
use pickrate_core::tally::{Scope, Status, Tallies};
use pickrate_core::task::prompt::{Class, Prompt};

use crate::gate::{as_usual, baseline, gate, job_of};
use crate::support::{ab_on, answers, lost, make, suite_of, suite_of_tasks};

const VARIANTS: &str = "variants: {full: {}, short: {instructions: A new text.}}\n";

#[derive(Clone, Copy)]
struct Took {
    solves: bool,
    dollars: f64,
}

const USUAL: Took = Took { solves: true, dollars: 1.0 };

fn score(suite: &Suite, Took { solves, dollars }: Took) -> Score {
    Score { cost_usd: Some(dollars), ..answers(suite, &[solves]) }
}

/// Each arm's function is given the task's number.
fn assess(
    tasks: usize,
    control: impl Fn(usize) -> Took,
    variant: impl Fn(usize) -> Took,
) -> Assessment {
    let suite = suite_of_tasks(tasks, VARIANTS);
    assess_scores(&suite, |run| {
        score(&suite, if run.variant == 0 { control(run.prompt) } else { variant(run.prompt) })
    })
}

fn assess_scores(suite: &Suite, score: impl Fn(Run) -> Score) -> Assessment {
    let mut runs = Vec::new();
    make(&mut runs, plan::rounds(suite, 1..=suite.repeats), score);
    let tallies = Tallies::new(suite, &runs);
    Trial::new(suite, &tallies, &Aim::of_a_run(suite), 1).assessments(Status::Complete).remove(0)
}

fn doubt(assessment: Assessment) -> SavingDoubt {
    let Reason::DoubtfulSaving { doubt, .. } = assessment.reason else { panic!("{assessment:?}") };
    doubt
}

#[test]
fn a_saving_is_not_adopted_while_the_reward_falls() {
    let suite = suite_of_tasks(20, VARIANTS);
    let found = assess_scores(&suite, |run| {
        let solves = run.prompt < 10;
        let [dollars, part] = [[1.0, 0.9], [0.5, 0.1]][run.variant];
        Score {
            reward: Some(if solves { 1.0 } else { part }),
            ..score(&suite, Took { solves, dollars })
        }
    });
    assert!(found.less_reward.is_some());
    assert_eq!(doubt(found), SavingDoubt::LessReward);
}

#[test]
fn a_saving_that_other_prompts_take_back_is_not_adopted() {
    let mut suite = suite_of_tasks(24, VARIANTS);
    suite.prompts[20..].iter_mut().for_each(|prompt| prompt.holdout = true);
    let with_the_rest_at = |dollars: f64| {
        assess_scores(&suite, |run| {
            let dollars = [1.0, if run.prompt < 20 { 0.8 } else { dollars }][run.variant];
            score(&suite, Took { dollars, ..USUAL })
        })
    };
    let Reason::Saving { saving, .. } = with_the_rest_at(1.0).reason else { panic!() };
    assert_eq!(saving.class, Some(Class::Task));
    assert!(
        matches!(doubt(with_the_rest_at(8.0)), SavingDoubt::NoneInAll(ratio) if (ratio - 2.0).abs() < 1e-9)
    );
}

#[test]
fn a_gain_does_not_pass_giving_up_off_as_a_saving() {
    let tries = |task| Took { solves: task < 5, dollars: if task < 15 { 1.0 } else { 50.0 } };
    let gives_up = |task| Took { solves: task < 15, dollars: 1.2 };
    let found = assess(20, tries, gives_up);
    assert!(found.ruling() == Ruling::Adopt && found.cost.unwrap().may_be_giving_up, "{found:?}");
}

#[test]
fn half_a_run_of_a_dear_task_is_no_saving() {
    let suite = suite_of_tasks(8, VARIANTS);
    let found = assess_scores(&suite, |run| match (run.prompt, run.variant) {
        (0, 0) => score(&suite, Took { dollars: 100.0, ..USUAL }),
        (0, _) => Score { cost_usd: Some(10.0), ..lost() },
        _ => score(&suite, USUAL),
    });
    assert_eq!(found.cost, None);
}

#[test]
fn the_gate_states_that_a_partial_reward_is_gone() {
    let suite = suite_of_tasks(20, "");
    let night = |reward| {
        move |suite: &Suite, _: &Prompt| Score { reward: Some(reward), ..answers(suite, &[false]) }
    };
    let report = gate(Some(&baseline(&suite, &night(0.6))), &job_of(&suite), &night(0.0));
    let shift = report.amounts.iter().find(|row| row.amount == Amount::Reward).unwrap();
    assert!(shift.is_stated && shift.ratio.verdict == Verdict::Lower, "{shift:?}");
}

#[test]
fn a_lost_run_counts_if_it_had_already_cost_more_than_the_others() {
    let suite = suite_of([4, 20, 4], "thresholds: [{amount: cost, ceiling: 1.2}]");
    let with_lost_runs_at = |dollars| {
        let night = |suite: &Suite, prompt: &Prompt| match &*prompt.id {
            "i0" => Score { cost_usd: Some(dollars), ..lost() },
            _ => Score { cost_usd: Some(1.0), ..as_usual(suite, prompt) },
        };
        gate(None, &job_of(&suite), &night).amount_thresholds.remove(0)
    };
    let [cheap, dear] = [0.1, 29.0].map(with_lost_runs_at);
    assert_eq!([cheap.mean, dear.mean], [Some(1.0), Some(2.0)]);
    assert_eq!([cheap.status, dear.status], [GateStatus::Pass, GateStatus::Regressed]);
}

#[test]
fn more_solved_tasks_are_adopted_with_no_negative_prompt_and_their_cost_is_stated() {
    let half = |task| Took { solves: task < 10, ..USUAL };
    let found = assess(20, half, |_| Took { dollars: 4.0, ..USUAL });
    assert_eq!(found.ruling(), Ruling::Adopt);
    assert_eq!(found.cost.map(|cost| cost.ratio.estimate), Some(4.0));
}

#[test]
fn a_saving_is_adopted_only_once_a_fall_in_success_is_ruled_out() {
    let cheaper = |_| Took { dollars: 0.75, ..USUAL };
    assert!(matches!(assess(20, |_| USUAL, cheaper).reason, Reason::Saving { .. }));
    let few = assess(3, |_| USUAL, cheaper).reason;
    assert!(matches!(few, Reason::DoubtfulSaving { doubt: SavingDoubt::Risk(_), .. }), "{few:?}");
    let worse = assess(20, |_| USUAL, |task| Took { solves: task > 3, dollars: 0.5 });
    assert_eq!(worse.ruling(), Ruling::Reject);
}

#[test]
fn giving_up_sooner_is_no_saving() {
    let tries = |task| Took { solves: task < 10, ..USUAL };
    let gives_up = |task| if task < 10 { USUAL } else { Took { solves: false, dollars: 0.1 } };
    let reason = assess(20, tries, gives_up).reason;
    assert!(
        matches!(reason, Reason::DoubtfulSaving { doubt: SavingDoubt::GivingUp, .. }),
        "{reason:?}"
    );
}

#[test]
fn the_saving_that_is_stated_leaves_out_what_giving_up_adds_to_it() {
    let tries = |task| Took { solves: task < 20, ..USUAL };
    let gives_up = |task| Took { solves: task < 20, dollars: if task < 20 { 0.99 } else { 0.01 } };
    let Reason::Saving { saving, .. } = assess(30, tries, gives_up).reason else { panic!() };
    assert!((saving.ratio.estimate - 0.99).abs() < 1e-9, "{saving:?}");
}

#[test]
fn equal_rewards_leave_as_much_open_as_one_more_run_could() {
    let suite = suite_of_tasks(10, VARIANTS);
    let mut runs = Vec::new();
    make(&mut runs, plan::rounds(&suite, 1..=1), |_| Score {
        reward: Some(1.0),
        ..score(&suite, USUAL)
    });
    let arms = [0, 1].map(|variant| ArmIndex { agent: 0, variant });
    let scope = Scope::new(Amount::Reward, None);
    let ratio = Tallies::new(&suite, &runs).amounts.ratio(&suite, arms, scope, 0.05).unwrap();
    assert_eq!(ratio.these_prompts.map(|end| (end * 100.0).round()), [80.0, 120.0]);
}

#[test]
fn a_dearer_variant_that_solves_no_more_is_never_adopted() {
    let dearer = |tasks| assess(tasks, |_| USUAL, |_| Took { dollars: 1.5, ..USUAL }).ruling();
    assert_eq!([dearer(3), dearer(20)], [Ruling::Undecided, Ruling::Reject]);
}

#[test]
fn an_ab_on_cost_goes_on_until_success_is_safe_too() {
    let suite = suite_of_tasks(20, &format!("{VARIANTS}repeats: 20"));
    let finished = ab_on(Some("task:cost"), &suite, |run| {
        score(&suite, Took { dollars: if run.variant == 0 { 1.0 } else { 0.5 }, ..USUAL })
    });
    assert_eq!(finished.assessments(&suite)[0].ruling(), Ruling::Adopt);
    assert!((80..400).contains(&finished.runs.len()), "{}", finished.runs.len());
}

#[test]
fn the_gate_states_a_change_of_cost_and_a_threshold_can_fail_on_it() {
    let night = |dollars: Option<f64>| {
        move |suite: &Suite, prompt: &Prompt| Score { cost_usd: dollars, ..as_usual(suite, prompt) }
    };
    let tonight = |threshold: &str, dollars| {
        let suite = suite_of([4, 20, 4], &format!("thresholds: [{threshold}]"));
        gate(Some(&baseline(&suite, &night(Some(0.1)))), &job_of(&suite), &night(dollars))
    };
    let report = tonight("", Some(0.4));
    let cost = report.amounts.iter().find(|row| row.amount == Amount::Cost).unwrap().ratio;
    assert_eq!((report.status, cost.verdict), (GateStatus::Pass, Verdict::Higher));
    assert!((cost.estimate - 4.0).abs() < 1e-9);
    for threshold in ["{amount: cost, rise: 0.25}", "{amount: cost, ceiling: 0.2}"] {
        let found = [Some(0.11), Some(0.4), None].map(|dollars| tonight(threshold, dollars).status);
        assert_eq!(
            found,
            [GateStatus::Pass, GateStatus::Regressed, GateStatus::Invalid],
            "{threshold}"
        );
    }
}

#[test]
fn a_ceiling_that_is_just_met_passes_and_costs_at_another_price_are_not_compared() {
    let night =
        |suite: &Suite, prompt: &Prompt| Score { cost_usd: Some(0.1), ..as_usual(suite, prompt) };
    let suite = |rest: &str| suite_of([4, 20, 4], rest);
    let before = baseline(&suite(""), &night);
    let tonight = |rest| gate(Some(&before), &job_of(&suite(rest)), &night);
    assert_eq!(
        tonight("thresholds: [{amount: cost, floor: 0.1, ceiling: 0.1}]").status,
        GateStatus::Pass
    );

    let mut repriced = suite("thresholds: [{amount: cost, rise: 0.25}]");
    let price = serde_json::from_str(r#"{"input": 1, "output": 1}"#).unwrap();
    repriced.prices.insert(repriced.agents[0].model.to_string(), price);
    let report = gate(Some(&before), &job_of(&repriced), &night);
    assert_eq!(report.status, GateStatus::Invalid);
    assert!(report.differences[0].starts_with("price or tier of agent"), "{report:?}");
}
