//! What a bisection says, with releases that are named by their place.

use pickrate_core::experiment::bisect::{BisectReport, Search, Step};
use pickrate_core::harness::releases_between;
use pickrate_core::job::{Bisect, PassedOver, plan};
use pickrate_core::suite::Suite;
use pickrate_core::task::prompt::Class;

use crate::gate::job_of;
use crate::support::{answers, lost, make, suite_of};

/// Takes a bisection of 40 prompts to its end, as a coordinator would. `uses` is given a release and a prompt, and
/// gives `None` for a run that is lost.
pub(crate) fn bisect<Used: Into<Option<bool>>>(
    releases: usize,
    broken: &[usize],
    mut uses: impl FnMut(usize, usize) -> Used,
) -> BisectReport {
    let mut suite = suite_of([0, 40, 0], "repeats: 6");
    let agent = suite.agents.remove(0);
    let add = |suite: &mut Suite, version: &str| {
        suite.agents.push(agent.clone());
        suite.agents.last_mut().unwrap().harness.version = Some(version.into());
    };
    let versions = Vec::from_iter((0..releases).map(|place| place.to_string()));
    add(&mut suite, "0");
    add(&mut suite, &versions[releases - 1]);
    let mut bisect = Bisect {
        releases: versions,
        class: Class::Indirect,
        metric: "used".into(),
        passed_over: Vec::new(),
    };
    let mut runs = Vec::new();
    let mut step = Step::Search(plan::rounds(&suite, 1..=6));
    loop {
        match step {
            Step::Search(next) | Step::Confirm(next) => make(&mut runs, next, |run| {
                let release =
                    suite.agents[run.agent].harness.version.as_ref().unwrap().parse().unwrap();
                uses(release, run.prompt).into().map_or_else(lost, |used| answers(&suite, &[used]))
            }),
            Step::Add(version) if broken.contains(&version.parse().unwrap()) => {
                bisect.passed_over.push(PassedOver { version, cause: String::new() })
            }
            Step::Add(version) => add(&mut suite, &version),
            Step::Done => {
                return Search { bisect: &bisect, suite: &suite, runs: &runs }
                    .report(&job_of(&suite));
            }
        }
        step = Search { bisect: &bisect, suite: &suite, runs: &runs }.next();
    }
}

fn answer(found: &BisectReport) -> (Option<&str>, Option<&str>, bool) {
    (found.last_good.as_deref(), found.first_bad.as_deref(), found.confirmed)
}

#[test]
fn no_release_is_blamed_unless_the_ends_show_a_fall() {
    for found in [bisect(8, &[], |_, prompt| prompt < 20), bisect(8, &[], |release, _| release > 3)]
    {
        assert_eq!((answer(&found), found.steps.len()), ((None, None, false), 0));
    }
}

#[test]
fn a_fall_is_found_at_either_end_and_between_two_neighbours() {
    assert_eq!(answer(&bisect(8, &[], |release, _| release < 1)), (Some("0"), Some("1"), true));
    assert_eq!(answer(&bisect(8, &[], |release, _| release < 7)), (Some("6"), Some("7"), true));
    assert_eq!(answer(&bisect(2, &[], |release, _| release < 1)), (Some("0"), Some("1"), true));
}

#[test]
fn releases_that_cannot_be_run_widen_the_answer_to_a_range() {
    let found = bisect(16, &[7, 8, 9], |release, _| release < 8);
    assert_eq!(answer(&found), (Some("6"), Some("10"), true));
    assert_eq!(found.untested, ["7", "8", "9"]);
    assert_eq!(answer(&bisect(4, &[1, 2], |release, _| release < 2)), (Some("0"), Some("3"), true));
}

#[test]
fn a_release_that_loses_every_run_is_passed_over_after_one_round() {
    let found = bisect(16, &[], |release, _| (release != 8).then_some(release < 8));
    assert_eq!(answer(&found), (Some("7"), Some("9"), true));
    assert!(found.passed_over[0].cause.starts_with("every run ended as error"), "{found:?}");
    assert_eq!(found.steps.iter().filter(|step| step.version == "8").count(), 1);
}

#[test]
fn the_size_of_a_whole_bisection_is_foreseen() {
    for releases in [2, 9, 64] {
        let rounds = bisect(releases, &[], |release, _| release < releases / 2).steps.len() as u32;
        let made = if rounds == 0 { 0 } else { rounds.div_ceil(2) + 6 };
        let plan = Bisect {
            releases: vec![String::new(); releases],
            class: Class::Indirect,
            metric: String::new(),
            passed_over: Vec::new(),
        };
        assert!(plan.repeats_after_the_ends(6).abs_diff(made) <= 1, "{releases}: {made}");
    }
}

#[test]
fn a_gradual_fall_is_not_confirmed() {
    let mut draws = 0..;
    let found = bisect(64, &[], |release, _| {
        pickrate_core::digest::fraction(draws.next().unwrap(), &[]) > release as f64 / 64.0
    });
    assert!(found.ends.is_worse && found.first_bad.is_some() && !found.confirmed, "{found:?}");
}

#[test]
fn releases_go_by_their_numbers_and_previews_are_passed_over() {
    let listed =
        ["2.1.10", "2.1.9", "2.1.9", "2.1.9-rc.1", "2.1.7", "2.2.0", "2.1.8"].map(String::from);
    assert_eq!(
        releases_between("2.1.8", "2.1.11", &listed).unwrap(),
        ["2.1.8", "2.1.9", "2.1.10", "2.1.11"]
    );
    assert_eq!(releases_between("2.1.11", "2.1.8", &listed), None);
}
