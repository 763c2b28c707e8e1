//! When the gate may say "pass" or "regressed", and when it has compared too little to say either.

use pickrate_core::experiment::gate::{Gap, GateReport, GatedJob, PoolError, pool};
use pickrate_core::job::plan;
use pickrate_core::job::{self, Base, Baseline, Gate, Job, JobId, Purpose, Recipe, SandboxKind};
use pickrate_core::scoring::score::Score;
use pickrate_core::stats::GateStatus::{self, Invalid, Pass, Regressed};
use pickrate_core::stats::Rerun;
use pickrate_core::suite::{Filter, Suite};
use pickrate_core::tally::{JobState, RunRecord, Spend, Status};
use pickrate_core::task::check::Want;
use pickrate_core::task::prompt::{Class, Prompt};
use pickrate_core::transcript::Cap;

use crate::support::{answers, capped, lost, make, suite_of};

type Night<'a> = &'a dyn Fn(&Suite, &Prompt) -> Score;

pub(crate) fn job_of(suite: &Suite) -> Job {
    let recipe = Recipe { architecture: String::new(), base: Base::None, package: None, tunnel: 1 };
    Job {
        format: job::FORMAT,
        pickrate: String::new(),
        suite: suite.clone(),
        folder: String::new(),
        filtered: false,
        has_every_prompt: true,
        sandbox: SandboxKind::Process,
        recipes: vec![recipe; suite.agents.len()],
        discovery: Vec::new(),
        purpose: Purpose::Gate(settings(None, false).into()),
        unshown: Vec::new(),
        shares: true,
        first_requests: Vec::new(),
    }
}

pub(crate) fn settings(baseline: Option<Baseline>, stops_early: bool) -> Gate {
    Gate {
        baseline,
        rerun_baseline: false,
        rerun: Rerun::Pooled,
        stops_early,
        first_requests: Vec::new(),
    }
}

fn runs_of(suite: &Suite, night: Night<'_>) -> Vec<RunRecord> {
    let mut runs = Vec::new();
    make(&mut runs, plan::rounds(suite, 1..=suite.repeats), |run| {
        night(suite, &suite.prompts[run.prompt])
    });
    runs
}

/// A baseline, as it is after a round trip through its file.
pub(crate) fn baseline(suite: &Suite, night: Night<'_>) -> Baseline {
    let state = JobState {
        id: JobId("before".into()),
        name: None,
        created: String::new(),
        status: Status::Complete,
        reason: None,
        seconds: 0.0,
        agents: Spend::nothing(),
        judge: Spend::nothing(),
        budget_usd: None,
        stopped: None,
        labels: Vec::new(),
    };
    Baseline::from_file(&Baseline::new(&job_of(suite), &state, &runs_of(suite, night)).to_file())
        .unwrap()
}

/// The gate's report on a job, once it has made any rerun.
pub(crate) fn gate(baseline: Option<&Baseline>, job: &Job, night: Night<'_>) -> GateReport {
    let suite = &job.suite;
    let status = Status::Complete;
    let mut runs = Vec::new();
    let mut next = plan::rounds(suite, 1..=job.gate().unwrap().first_rounds(suite));
    while !next.is_empty() {
        make(&mut runs, next, |run| night(suite, &suite.prompts[run.prompt]));
        next =
            GatedJob { job, status, runs: &runs, baseline, control: None }.runs_to_the_next_look();
    }
    let reruns = GatedJob { job, status, runs: &runs, baseline, control: None }.reruns_needed();
    make(&mut runs, reruns, |run| night(suite, &suite.prompts[run.prompt]));
    GatedJob { job, status, runs: &runs, baseline, control: None }.report()
}

pub(crate) fn as_usual(suite: &Suite, prompt: &Prompt) -> Score {
    answers(suite, &vec![prompt.class != Class::Negative; suite.metrics.len()])
}

fn number(prompt: &Prompt) -> usize {
    prompt.id[1..].parse().unwrap()
}

/// A usual night, but for the first `affected` prompts of `class`.
fn but(class: Class, affected: usize, score: Score) -> impl Fn(&Suite, &Prompt) -> Score {
    move |suite, prompt| match prompt.class == class && number(prompt) < affected {
        true => score.clone(),
        false => as_usual(suite, prompt),
    }
}

fn status(suite: &Suite, before: Night<'_>, tonight: Night<'_>) -> GateStatus {
    gate(Some(&baseline(suite, before)), &job_of(suite), tonight).status
}

/// The status and gaps of a usual night, after `edit` to the suite.
fn after(rest: &str, edit: impl Fn(&mut Job)) -> (GateStatus, Vec<Gap>) {
    let suite = suite_of([4, 20, 4], rest);
    let mut job = job_of(&suite);
    edit(&mut job);
    let report = gate(Some(&baseline(&suite, &as_usual)), &job, &as_usual);
    (report.status, report.gaps)
}

#[test]
fn a_gate_that_lacks_most_of_a_classs_prompts_has_not_passed() {
    let lacking = |class, compared, of| (Invalid, vec![Gap::Prompts { class, compared, of }]);
    let is_among =
        |prompt: &Prompt, first| prompt.class == Class::Indirect && number(prompt) < first;
    let reworded = |first: usize| {
        after("", |job| {
            let edited = job.suite.prompts.iter_mut().filter(|prompt| is_among(prompt, first));
            edited.for_each(|prompt| prompt.text += "!")
        })
    };
    assert_eq!(reworded(10), (Pass, vec![]));
    assert_eq!(reworded(11), lacking(Class::Indirect, 9, 20));

    let remove = |job: &mut Job| job.suite.prompts.retain(|prompt| !is_among(prompt, 18));
    assert_eq!(after("", remove), lacking(Class::Indirect, 2, 20));
    let no_negatives =
        after("", |job| job.suite.prompts.retain(|prompt| prompt.class != Class::Negative));
    assert_eq!(no_negatives, lacking(Class::Negative, 0, 4));
    let filtered = after("", |job| {
        remove(job);
        job.filtered = true;
        job.has_every_prompt = false;
    });
    assert_eq!(filtered, (Pass, vec![]));
    let of_one_class = after("", |job| {
        remove(job);
        job.suite.prompts.retain(|prompt| prompt.class == Class::Indirect);
        job.suite.left_out.filters = vec![Filter::Class(Class::Indirect)];
        job.filtered = true;
        job.has_every_prompt = false;
    });
    assert_eq!(of_one_class, lacking(Class::Indirect, 2, 20));
}

#[test]
fn a_gate_that_lacks_its_headline_or_a_renamed_agent_has_not_passed() {
    let metrics = "metrics: {used: {called: '*'}, sent: {called: send, want: use}}";
    let edited = |place: usize| {
        after(metrics, |job| {
            job.suite.metrics[place].check = job.suite.metrics[1 - place].check.clone()
        })
    };
    assert_eq!(edited(0), (Invalid, vec![Gap::Metric { name: "used".into() }]));
    assert_eq!(edited(1), (Pass, vec![]));
    let unchecked = (Invalid, vec![Gap::BaselineMetric { name: "used".into() }]);
    assert_eq!(after(metrics, |job| drop(job.suite.metrics.remove(0))), unchecked);
    assert_eq!(after(metrics, |job| job.suite.metrics[0].want = Want::None), unchecked);

    let agents = "agents: [{name: a, harness: builtin, model: sim}, {name: b, harness: builtin, model: sim}]";
    let renamed = after(agents, |job| job.suite.agents[1].name = "c".into());
    assert_eq!(renamed, (Invalid, vec![Gap::Agent { name: "c".into() }]));
}

#[test]
fn a_regression_among_the_few_prompts_that_are_compared_is_still_one() {
    let suite = suite_of([4, 20, 4], "");
    let mut job = job_of(&suite);
    job.suite.prompts.retain(|prompt| prompt.class != Class::Indirect);
    let report = gate(
        Some(&baseline(&suite, &as_usual)),
        &job,
        &but(Class::Direct, 4, answers(&suite, &[false])),
    );
    assert_eq!((report.status, report.gaps.len()), (Regressed, 1));
}

#[test]
fn open_runs_that_could_hide_a_regression_are_no_pass() {
    let suite = suite_of([20, 0, 20], "");
    let doubtful_yes = Score { doubtful: vec!["used".into()], ..answers(&suite, &[true]) };
    let open = [
        (Class::Negative, capped(&suite, Cap::Time)),
        (Class::Negative, capped(&suite, Cap::Turns)),
        (Class::Direct, doubtful_yes),
        (Class::Direct, lost()),
    ];
    for (class, score) in open {
        assert_eq!(status(&suite, &as_usual, &but(class, 2, score.clone())), Invalid, "{score:?}");
        let once = std::cell::Cell::new(Some(score));
        let one_run = |suite: &Suite, prompt: &Prompt| {
            (prompt.class == class)
                .then(|| once.take())
                .flatten()
                .unwrap_or_else(|| as_usual(suite, prompt))
        };
        assert_eq!(status(&suite, &as_usual, &one_run), Pass);
    }
}

#[test]
fn a_steady_share_of_runs_at_the_turn_cap_passes_unless_it_is_half_of_them() {
    let suite = suite_of([0, 0, 20], "");
    for (affected, expected) in [(9, Pass), (10, Invalid)] {
        let night = but(Class::Negative, affected, capped(&suite, Cap::Turns));
        assert_eq!(status(&suite, &night, &night), expected);
    }
}

#[test]
fn a_baselines_time_outs_neither_invent_a_regression_nor_hide_one() {
    let suite = suite_of([12, 0, 12], "");
    let slow = |class| but(class, 6, capped(&suite, Cap::Time));
    let calling = but(Class::Negative, 6, answers(&suite, &[true]));
    assert_eq!(status(&suite, &as_usual, &calling), Regressed);
    assert_eq!(status(&suite, &slow(Class::Negative), &calling), Invalid);
    assert_eq!(
        status(&suite, &slow(Class::Direct), &but(Class::Direct, 6, answers(&suite, &[false]))),
        Invalid
    );
}

#[test]
fn a_threshold_is_met_only_if_it_is_however_the_open_runs_went() {
    let suite = suite_of(
        [10, 0, 10],
        "thresholds: [{class: direct, floor: 0.9}, {class: negative, ceiling: 0.1}]",
    );
    let doubtful_yes = Score { doubtful: vec!["used".into()], ..answers(&suite, &[true]) };
    for (class, score) in
        [(Class::Direct, doubtful_yes), (Class::Negative, capped(&suite, Cap::Turns))]
    {
        let with =
            |affected| gate(None, &job_of(&suite), &but(class, affected, score.clone())).status;
        assert_eq!([with(1), with(2)], [Pass, Invalid]);
    }
}

fn stopping_early(rest: &str, tonight: impl Fn(&Suite, &Prompt) -> Score) -> (GateStatus, usize) {
    let suite = suite_of([10, 0, 10], &format!("repeats: 6\n{rest}"));
    let job = Job { purpose: Purpose::Gate(settings(None, true).into()), ..job_of(&suite) };
    let report = gate(Some(&baseline(&suite, &as_usual)), &job, &tonight);
    (report.status, report.runs_spared)
}

#[test]
fn only_a_quiet_class_with_no_threshold_and_no_open_runs_stops_early() {
    let suite = suite_of([1, 0, 0], "");
    assert_eq!(stopping_early("", as_usual), (Pass, 80));
    assert_eq!(stopping_early("thresholds: [{class: direct, floor: 0.5}]", as_usual), (Pass, 40));
    assert_eq!(
        stopping_early("", but(Class::Direct, 3, answers(&suite, &[false]))),
        (Regressed, 40)
    );
    assert_eq!(
        stopping_early("", but(Class::Negative, 3, capped(&suite, Cap::Time))),
        (Invalid, 40)
    );
    assert_eq!(stopping_early("", but(Class::Direct, 3, lost())), (Invalid, 40));
}

#[test]
fn a_pool_adds_up_alike_nights_and_refuses_others() {
    let suite = suite_of([10, 0, 0], "repeats: 6");
    let named = |name: &str, suite: &Suite, night: Night<'_>| Baseline {
        job: JobId(name.into()),
        ..baseline(suite, night)
    };
    let [first, second] = ["a", "b"].map(|name| named(name, &suite, &as_usual));
    let pooled =
        Baseline::from_file(&pool(&first, std::slice::from_ref(&second)).unwrap().to_file())
            .unwrap();
    let report = gate(Some(&pooled), &job_of(&suite), &as_usual);
    assert_eq!((report.checks[0].baseline.runs(), report.pooled), (120, vec![second.job.clone()]));
    let fallen = named("c", &suite, &but(Class::Direct, 3, answers(&suite, &[false])));
    assert!(
        matches!(pool(&first, &[second, fallen]), Err(PoolError::Rates { job, .. }) if job.0 == "c")
    );
    let other = named("d", &Suite { max_turns: 2, ..suite.clone() }, &as_usual);
    assert!(matches!(pool(&first, &[other]), Err(PoolError::Inputs(..))));
    assert!(pool(&first, &[named("e", &Suite { seed: 9, ..suite.clone() }, &as_usual)]).is_ok());
}
