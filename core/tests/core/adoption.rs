//! The rule that adopts a wording, and how far an A/B runs each class for it.

use pickrate_core::experiment::adoption::{
    Aim, Assessment, Doubt, Reason, Remedy, Risk, Ruling, Shortfall, Trial,
};
use pickrate_core::job::plan::{self, Run};
use pickrate_core::scoring::score::Score;
use pickrate_core::stats::Decision;
use pickrate_core::suite::Suite;
use pickrate_core::tally::{Status, Tallies};
use pickrate_core::task::prompt::Class;
use pickrate_core::transcript::Cap;

use crate::support::{Finished, ab, answers, capped, lost, make, suite_of};

const VARIANTS: &str = "variants: {old: {}, new: {instructions: A new text.}}\n";
const TWO_AGENTS: &str =
    "agents: [{name: a, harness: builtin, model: sim}, {name: b, harness: builtin, model: sim}]\n";
const TWO_METRICS: &str = "metrics: {used: {called: '*'}, sent: {called: send, want: higher}}\n";

/// A run as the cases below tell it from others.
#[derive(Clone, Copy)]
struct Seen {
    class: Class,
    /// The prompt's number in its class.
    number: usize,
    is_new: bool,
    agent: usize,
}

impl Seen {
    fn of(suite: &Suite, run: Run) -> Self {
        let prompt = &suite.prompts[run.prompt];
        let number = prompt.id[1..].parse().unwrap();
        Self { class: prompt.class, number, is_new: run.variant == 1, agent: run.agent }
    }

    /// The control wins the direct prompts, and the new wording also the first `won` indirect ones.
    fn uses(self, won: usize) -> bool {
        self.class == Class::Direct || self.is_new_on(Class::Indirect, won)
    }

    fn is_new_on(self, class: Class, first: usize) -> bool {
        self.is_new && self.class == class && self.number < first
    }
}

/// The assessments after every round has been run.
fn run_in_full(suite: &Suite, score: impl Fn(Seen) -> Score) -> Vec<Assessment> {
    run_for(Aim::of_a_run(suite), suite, score)
}

fn run_for(aim: Aim, suite: &Suite, score: impl Fn(Seen) -> Score) -> Vec<Assessment> {
    let mut runs = Vec::new();
    make(&mut runs, plan::rounds(suite, 1..=suite.repeats), |run| score(Seen::of(suite, run)));
    Trial::new(suite, &Tallies::new(suite, &runs), &aim, 1).assessments(Status::Complete)
}

fn assess(prompts: [usize; 3], uses: impl Fn(Seen) -> bool) -> Assessment {
    let suite = suite_of(prompts, VARIANTS);
    run_in_full(&suite, |seen| answers(&suite, &[uses(seen)])).remove(0)
}

#[track_caller]
fn risk(assessment: &Assessment) -> (Class, Remedy) {
    assert_eq!(assessment.ruling(), Ruling::Undecided);
    match &assessment.reason {
        Reason::Risk { risk: Risk::Harm { finding, remedy }, .. } => {
            (finding.measure.class, *remedy)
        }
        other => panic!("{other:?}"),
    }
}

/// The rounds that were made of direct, indirect and negative prompts.
fn rounds(suite: &Suite, finished: &Finished) -> [u32; 3] {
    Class::OF_USE.map(|class| {
        let runs = finished.runs.iter().map(|record| record.run);
        runs.filter(|run| suite.prompts[run.prompt].class == class)
            .map(|run| run.repeat)
            .max()
            .unwrap()
    })
}

#[test]
fn a_gain_is_adopted_once_the_runs_that_its_remedy_names_have_been_made() {
    let with_negatives = |negative| assess([10, 40, negative], |seen| seen.uses(10));
    // Of a gain of 25 points, a rise of 12.5 in false calls would leave nothing.
    assert_eq!(risk(&with_negatives(3)), (Class::Negative, Remedy::Runs(20)));
    assert_eq!(with_negatives(4).ruling(), Ruling::Adopt);
    assert_eq!(risk(&assess([1, 40, 10], |seen| seen.uses(10))), (Class::Direct, Remedy::Runs(10)));
    assert_eq!(assess([2, 40, 10], |seen| seen.uses(10)).ruling(), Ruling::Adopt);
}

#[test]
fn a_class_with_no_scored_run_rules_nothing_out() {
    let reason = assess([0, 20, 0], |seen| seen.uses(20)).reason;
    let both = Risk::NoPrompts(vec![Class::Direct, Class::Negative]);
    assert!(matches!(&reason, Reason::Risk { risk, .. } if *risk == both), "{reason:?}");

    let suite = suite_of([2, 20, 10], VARIANTS);
    for (class, open) in [(Class::Direct, lost()), (Class::Negative, capped(&suite, Cap::Turns))] {
        let score = |seen: Seen| match seen.class == class {
            true => open.clone(),
            false => answers(&suite, &[seen.uses(20)]),
        };
        assert_eq!(risk(&run_in_full(&suite, score)[0]), (class, Remedy::SettleOpenRuns));
    }
}

#[test]
fn harm_that_is_shown_rejects_unless_it_is_a_trade_that_the_gain_pays_for() {
    let losing_direct =
        assess([10, 20, 10], |seen| seen.uses(20) && !seen.is_new_on(Class::Direct, 2));
    assert_eq!(losing_direct.ruling(), Ruling::Reject);
    let taking = |taken| {
        assess([10, 20, 10], |seen| seen.uses(12) || seen.is_new_on(Class::Negative, taken))
    };
    assert!(matches!(taking(2).reason, Reason::Trade { .. }));
    assert_eq!([taking(2).ruling(), taking(3).ruling()], [Ruling::Undecided, Ruling::Reject]);
}

#[test]
fn fewer_false_calls_are_a_gain_too() {
    let tamed = assess([10, 20, 10], |seen| seen.class != Class::Negative || !seen.is_new);
    assert_eq!(tamed.ruling(), Ruling::Adopt);
}

#[test]
fn every_metric_with_a_want_must_be_clear_of_harm() {
    let suite = suite_of([10, 20, 10], &format!("{VARIANTS}{TWO_METRICS}"));
    let with = |lost: usize| {
        let sent = |seen: Seen| !seen.is_new_on(Class::Indirect, lost);
        run_in_full(&suite, |seen| answers(&suite, &[seen.uses(20), sent(seen)])).remove(0)
    };
    assert_eq!(with(0).ruling(), Ruling::Adopt);
    assert!(matches!(with(2).reason, Reason::Harm { harm, .. } if harm.measure.metric == "sent"));
}

#[test]
fn false_calls_count_twice_whichever_metric_is_named() {
    let suite = suite_of([10, 20, 4], &format!("repeats: 3\n{VARIANTS}{TWO_METRICS}"));
    let aim = Aim { metric: 1, ..Aim::of_a_run(&suite) };
    let gains = |seen: Seen| seen.class != Class::Indirect || seen.is_new_on(Class::Indirect, 6);
    let assessment =
        run_for(aim, &suite, |seen| answers(&suite, &[seen.uses(0), gains(seen)])).remove(0);
    let Reason::Risk { risk: Risk::Harm { finding, .. }, .. } = assessment.reason else {
        panic!("{assessment:?}")
    };
    assert_eq!((finding.measure.class, &*finding.measure.metric), (Class::Negative, "used"));
    assert!(finding.possible_harm() < 0.3, "counted once, it would be under the gain");
}

#[test]
fn a_named_metric_with_no_want_adopts_nothing() {
    let suite = suite_of(
        [10, 20, 10],
        &format!("{VARIANTS}metrics: {{used: {{called: '*'}}, sent: {{called: send}}}}"),
    );
    let aim = Aim { metric: 1, ..Aim::of_a_run(&suite) };
    let assessments = run_for(aim, &suite, |seen| answers(&suite, &[seen.uses(20), !seen.is_new]));
    assert_eq!(assessments[0].reason, Reason::NoDirection { metric: "sent".into() });
}

#[test]
fn no_agent_adopts_until_harm_is_ruled_out_with_all() {
    let suite = suite_of([10, 20, 10], &format!("{VARIANTS}{TWO_AGENTS}"));
    let beside = |other: &dyn Fn(Seen) -> Score| {
        run_in_full(&suite, |seen| {
            if seen.agent == 0 { answers(&suite, &[seen.uses(8)]) } else { other(seen) }
        })
    };
    let unmoved = beside(&|seen| answers(&suite, &[seen.uses(0)]));
    assert_eq!([unmoved[0].ruling(), unmoved[1].ruling()], [Ruling::Adopt, Ruling::Undecided]);

    let hurt = beside(&|seen| answers(&suite, &[seen.uses(0) && !seen.is_new]));
    assert_eq!([hurt[0].ruling(), hurt[1].ruling()], [Ruling::Undecided, Ruling::Reject]);

    let unknown = beside(&|_| capped(&suite, Cap::Time));
    assert_eq!(risk(&unknown[1]).1, Remedy::SettleOpenRuns);
    assert_eq!(unknown[0].ruling(), Ruling::Undecided);
    assert_eq!(unknown[0].objector.as_ref().map(|other| &*other.agent), Some("b"));
}

#[test]
fn a_gain_must_survive_the_number_of_comparisons() {
    let suite = suite_of([40, 20, 40], &format!("{VARIANTS}{TWO_AGENTS}repeats: 1"));
    let assessments = run_in_full(&suite, |seen| answers(&suite, &[seen.uses(6)]));
    assert!(matches!(assessments[0].reason, Reason::DoubtfulGain { doubt: Doubt::Chance, .. }));
}

#[test]
fn a_verdict_stops_its_own_class_and_the_others_go_on_until_harm_is_ruled_out() {
    let suite = suite_of([10, 20, 5], VARIANTS);
    let finished = ab(&suite, |run| answers(&suite, &[Seen::of(&suite, run).uses(15)]));
    // 25 harmless runs are the fewest that rule out 10 points.
    assert_eq!(rounds(&suite, &finished), [3, 1, 5]);
    assert_eq!((finished.stopped.round, finished.stopped.decision), (1, Decision::Higher));
    assert_eq!(finished.assessments(&suite)[0].ruling(), Ruling::Adopt);
}

#[test]
fn an_early_verdict_hides_no_loss_and_a_rejection_stops_every_class() {
    let suite = suite_of([10, 20, 5], VARIANTS);
    for (won, expected) in [(15, [2, 1, 2]), (0, [2, 2, 2])] {
        let finished = ab(&suite, |run| {
            let seen = Seen::of(&suite, run);
            answers(&suite, &[seen.uses(won) && !seen.is_new_on(Class::Direct, 5)])
        });
        assert_eq!(rounds(&suite, &finished), expected);
        assert_eq!(finished.assessments(&suite)[0].ruling(), Ruling::Reject);
    }
}

#[test]
fn a_suite_that_is_too_small_to_adopt_is_known_beforehand() {
    let shortfalls =
        |prompts, repeats| Shortfall::all(&suite_of(prompts, VARIANTS), repeats, false);
    assert_eq!(shortfalls([13, 1, 25], 1), []);
    let [direct, negative] = shortfalls([4, 20, 1], 3)[..] else { panic!() };
    assert_eq!((direct.runs, direct.runs_needed), (12, 13));
    assert!((direct.least_gain.unwrap() - 0.205).abs() < 0.001);
    assert_eq!((negative.runs, negative.runs_needed, negative.least_gain), (3, 25, None));
    assert_eq!(shortfalls([0, 20, 25], 1)[0].least_gain, None);
}
