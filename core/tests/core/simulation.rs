//! Measures what the statistics promise, on simulated prompts with known rates.
//!
//! The everyday run is small. `docs/statistics.md` has the figures of the full one:
//! `PICKRATE_SIMULATION=full cargo test --release -p pickrate-core --test core simulation -- --nocapture`

use std::collections::HashMap;

use pickrate_core::experiment::adoption::Ruling;
use pickrate_core::job::plan;
use pickrate_core::scoring::score::Score;
use pickrate_core::stats::{
    self, ALPHA, Count, Decision, GateStatus, GateTest, Night, QuietLook, Rerun, Sample, Verdict,
};
use pickrate_core::suite::ArmIndex;
use pickrate_core::tally::{Group, Tallies};
use pickrate_core::task::prompt::Class;
use pickrate_core::transcript::Sharing;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::bisect::bisect;
use crate::support::{ab, ab_on, answers, is_full, make, suite_of, suite_of_tasks};

fn samples(quick: u32) -> u32 {
    if is_full() { 20_000 } else { quick }
}

fn generator() -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(1)
}

/// One prompt, as Pólya's urn: its runs are those of a fixed rate that was drawn from a beta distribution.
#[derive(Clone, Copy)]
struct Prompt {
    yes: f64,
    all: f64,
    /// How much each run tells of the next.
    step: f64,
}

impl Prompt {
    /// Prompts' rates average `rate`, and two runs of one prompt have this `correlation`.
    fn from_population(rate: f64, correlation: f64) -> Self {
        Self { yes: rate, all: 1.0, step: correlation / (1.0 - correlation) }
    }

    fn fixed(rate: f64) -> Self {
        Self::from_population(rate, 0.0)
    }

    fn run(&mut self, runs: u32, random: &mut impl RngExt) -> Count {
        let mut successes = 0;
        for _ in 0..runs {
            let success = random.random::<f64>() * self.all < self.yes;
            successes += u32::from(success);
            self.yes += f64::from(success) * self.step;
            self.all += self.step;
        }
        Count::new(successes, runs - successes)
    }
}

fn run_all(prompts: &mut [Prompt], runs: u32, random: &mut impl RngExt) -> Vec<Count> {
    prompts.iter_mut().map(|prompt| prompt.run(runs, random)).collect()
}

/// 21 of 240, in eight of forty prompts.
fn small_gain() -> Vec<Prompt> {
    [5, 4, 3, 3, 2, 2, 1, 1]
        .into_iter()
        .chain([0; 32])
        .map(|wins| Prompt::fixed(f64::from(wins) / 6.0))
        .collect()
}

fn coverage(prompts: usize, runs: u32, rate: f64, correlation: f64) -> f64 {
    let mut random = generator();
    let mut known = HashMap::new();
    let samples = samples(3_000);
    let mut covers = || {
        let mut counts = run_all(
            &mut vec![Prompt::from_population(rate, correlation); prompts],
            runs,
            &mut random,
        );
        counts.sort_by_key(|count| count.successes());
        *known
            .entry(counts.iter().map(|count| count.successes()).collect::<Vec<_>>())
            .or_insert_with(|| {
                let [low, high] = stats::rate(&counts, ALPHA).similar_prompts;
                (low..=high).contains(&rate)
            })
    };
    (0..samples).filter(|_| covers()).count() as f64 / f64::from(samples)
}

#[test]
fn the_interval_for_similar_prompts_covers_the_true_rate() {
    let grid: (&[usize], &[u32], &[f64], &[f64]) = match is_full() {
        true => {
            (&[5, 10, 40, 100], &[1, 3, 6, 20], &[0.01, 0.05, 0.2, 0.5, 0.9], &[0.0, 0.2, 0.5, 0.9])
        }
        false => (&[10, 40], &[6], &[0.05, 0.5, 0.9], &[0.0, 0.5, 0.9]),
    };
    let mut cells = Vec::new();
    for (&prompts, &runs) in
        grid.0.iter().flat_map(|prompts| grid.1.iter().map(move |runs| (prompts, runs)))
    {
        for (&rate, &correlation) in
            grid.2.iter().flat_map(|rate| grid.3.iter().map(move |correlation| (rate, correlation)))
        {
            cells.push((
                coverage(prompts, runs, rate, correlation),
                (prompts, runs, rate, correlation),
            ));
        }
    }
    let (worst, cell) = *cells.iter().min_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
    let mean = cells.iter().map(|cell| cell.0).sum::<f64>() / cells.len() as f64;
    println!("coverage in {} cells: worst {worst:.4} at {cell:?}, mean {mean:.4}", cells.len());
    assert!(worst >= 0.93, "{worst} at {cell:?}");
}

const VARIANTS: &str = "variants: {old: {}, new: {instructions: A new text.}}\nrepeats: 6";

/// The share of A/Bs of six rounds that end in a verdict, and the share of runs saved. With no
/// `variant`, both arms run the very same prompts.
fn early_stopping(control: &[Prompt], variant: Option<&[Prompt]>) -> (f64, f64) {
    let suite = suite_of([0, control.len(), 0], VARIANTS);
    let mut random = generator();
    let samples = samples(500);
    let mut verdicts = 0;
    let mut made = 0;
    for _ in 0..samples {
        let mut arms = Vec::from_iter([control].into_iter().chain(variant).map(<[Prompt]>::to_vec));
        let finished = ab(&suite, |run| {
            let arm = run.variant % arms.len();
            answers(&suite, &[arms[arm][run.prompt].run(1, &mut random).successes() == 1])
        });
        verdicts +=
            u32::from(matches!(finished.stopped.decision, Decision::Higher | Decision::Lower));
        made += finished.runs.len();
    }
    let planned = f64::from(samples) * suite.planned_runs() as f64;
    (f64::from(verdicts) / f64::from(samples), 1.0 - made as f64 / planned)
}

/// The share of A/Bs that adopt a wording which moves the direct, indirect and negative rates by `changes`.
fn adoptions(changes: [f64; 3]) -> f64 {
    const BEFORE: [f64; 3] = [0.98, 0.1, 0.01];
    let suite = suite_of([10, 20, 10], VARIANTS);
    let mut random = generator();
    let samples = samples(600);
    let mut adopted = 0;
    let mut made = 0;
    for _ in 0..samples {
        let finished = ab(&suite, |run| {
            let class = Class::ALL
                .iter()
                .position(|class| *class == suite.prompts[run.prompt].class)
                .unwrap();
            answers(
                &suite,
                &[random.random_bool(BEFORE[class] + run.variant as f64 * changes[class])],
            )
        });
        adopted += u32::from(finished.assessments(&suite)[0].ruling() == Ruling::Adopt);
        made += finished.runs.len();
    }
    let share = f64::from(adopted) / f64::from(samples);
    let made = made as f64 / f64::from(samples) / suite.planned_runs() as f64;
    println!("changes of {changes:?}: adopted {share:.4}, with {made:.2} of the runs");
    share
}

#[test]
fn good_wordings_are_adopted() {
    for changes in [[0.0, 0.6, 0.0], [0.0, 0.25, 0.0]] {
        assert!(adoptions(changes) > 0.95);
    }
}

#[test]
fn harmful_wordings_are_not_adopted() {
    for changes in [[-0.3, 0.6, 0.0], [0.0, 0.4, 0.25]] {
        assert!(adoptions(changes) < 0.01);
    }
}

#[test]
fn early_stopping_gives_few_false_verdicts() {
    for (name, prompt) in
        [("coin tosses", Prompt::fixed(0.5)), ("flaky prompts", Prompt::from_population(0.3, 0.5))]
    {
        let (verdicts, _) = early_stopping(&[prompt; 40], None);
        println!("false verdicts with {name}: {verdicts:.4}");
        assert!(verdicts <= 0.05, "{verdicts} with {name}");
    }
}

#[test]
fn early_stopping_saves_about_half_the_runs_of_a_small_clear_gain() {
    let (verdicts, saved) = early_stopping(&[Prompt::fixed(0.0); 40], Some(&small_gain()));
    println!("0 to 21 of 240: verdicts {verdicts:.4}, runs saved {saved:.4}");
    assert!(verdicts >= 0.99 && (0.45..=0.55).contains(&saved), "{verdicts}, {saved}");
}

/// Nights of a gate with 18 checks of six repeats, a third of them on each of `classes`.
#[derive(Clone)]
struct Nightly {
    classes: [Vec<Prompt>; 3],
    baseline_nights: u32,
    stops_early: bool,
    /// What befalls the first check after its baseline.
    change: fn(&mut [Prompt]),
}

/// Shares of the nights, and of the runs that were planned.
#[derive(Debug)]
struct Nights {
    alarms: f64,
    runs: f64,
}

impl Nightly {
    const CHECKS: usize = 18;

    fn of(classes: [Vec<Prompt>; 3]) -> Self {
        Self { classes, baseline_nights: 1, stops_early: false, change: |_| {} }
    }

    /// Only the first `made` of the checks are simulated.
    fn simulate(&self, made: usize, nights: u32) -> Nights {
        let mut random = generator();
        let mut rounds = 0;
        let mut alarms = 0;
        for _ in 0..nights {
            let alarming = (0..made).filter(|check| self.alarms(*check, &mut rounds, &mut random));
            alarms += u32::from(alarming.count() > 0);
        }
        Nights {
            alarms: f64::from(alarms) / f64::from(nights),
            runs: f64::from(rounds) / f64::from(6 * nights) / made as f64,
        }
    }

    fn alarms(&self, check: usize, rounds: &mut u32, random: &mut impl RngExt) -> bool {
        fn night(counts: &[Count]) -> Night<'_> {
            Night { counts, scored: counts.iter().map(|count| count.runs()).sum(), lost: 0 }
        }
        let mut prompts = self.classes[check % 3].clone();
        let bad = if check % 3 == 2 { Verdict::Higher } else { Verdict::Lower };
        let test = GateTest { bad, checks: Self::CHECKS, rerun: Rerun::Pooled };
        let baseline = run_all(&mut prompts, 6 * self.baseline_nights, random);
        if check == 0 {
            (self.change)(&mut prompts);
        }
        let mut tonight = vec![Count::default(); prompts.len()];
        let looks = QuietLook::all(6).into_iter().filter(|_| self.stops_early);
        for look in looks.chain([QuietLook { round: 6, level: ALPHA }]) {
            let more = look.round - tonight[0].runs();
            *rounds += more;
            let sum = |(a, b): (&Count, Count)| {
                Count::new(a.successes() + b.successes(), a.failures() + b.failures())
            };
            tonight = tonight.iter().zip(run_all(&mut prompts, more, random)).map(sum).collect();
            if !test.is_worse(&baseline, &tonight, look.level) {
                return false;
            }
        }
        *rounds += 6;
        let rerun = run_all(&mut prompts, 6, random);
        test.decide(&baseline, night(&tonight), Some(night(&rerun))).status == GateStatus::Regressed
    }
}

fn typical() -> [Vec<Prompt>; 3] {
    [vec![Prompt::fixed(1.0); 10], small_gain(), vec![Prompt::fixed(0.0); 40]]
}

#[test]
fn the_gate_raises_few_false_alarms() {
    let all = |prompt: Prompt| [10, 40, 40].map(|prompts| vec![prompt; prompts]);
    let kinds = [
        ("coin tosses", all(Prompt::fixed(0.5))),
        ("flaky prompts", all(Prompt::from_population(0.5, 0.5))),
        ("typical rates", typical()),
    ];
    for (name, classes) in kinds.into_iter().take(if is_full() { 3 } else { 1 }) {
        let alarms = Nightly::of(classes).simulate(Nightly::CHECKS, samples(600)).alarms;
        println!("false alarms a night with {name}: {alarms:.4}");
        assert!(alarms <= 0.0027, "{alarms} with {name}");
    }
}

#[test]
fn the_gate_sees_three_of_ten_prompts_collapse() {
    let nightly = Nightly {
        change: |prompts| prompts[..3].fill(Prompt::fixed(0.0)),
        ..Nightly::of(typical())
    };
    let alarms = nightly.simulate(1, samples(100)).alarms;
    println!("alarms when three of ten prompts collapse: {alarms:.4}");
    assert_eq!(alarms, 1.0);
}

#[test]
fn with_a_baseline_of_three_nights_the_gate_sees_more_in_half_the_runs() {
    let coins = [(); 3].map(|()| vec![Prompt::fixed(0.5); 40]);
    let nightly = Nightly { baseline_nights: 3, stops_early: true, ..Nightly::of(coins) };
    let quiet = nightly.simulate(Nightly::CHECKS, samples(3_000));
    let fallen = Nightly { change: |prompts| prompts.fill(Prompt::fixed(0.35)), ..nightly };
    let fallen = fallen.simulate(1, samples(2_000));
    println!("three nights, stopping early: {quiet:.4?} when quiet, {fallen:.4?} at 50% to 35%");
    assert!(quiet.alarms <= 0.0027 && quiet.runs <= 0.55 && fallen.alarms >= 0.9);
}

/// A draw from a beta distribution, by Jöhnk's method.
fn beta(a: f64, b: f64, random: &mut impl RngExt) -> f64 {
    loop {
        let [x, y] = [a, b].map(|shape| random.random::<f64>().powf(1.0 / shape));
        if x + y <= 1.0 && x + y > 0.0 {
            return x / (x + y);
        }
    }
}

/// The share of verdicts when a description adds `shift` to the log-odds of a pick, which only a run that searches can
/// make. Twins search or not together.
fn verdicts_on_a_description(shift: f64, are_twins: bool) -> f64 {
    let suite = suite_of([0, 40, 0], "repeats: 6\nvariants: {old: {}, new: {}}");
    let group = Group::of_class(&suite, Class::Indirect).unwrap();
    let mut random = generator();
    let worlds = samples(600);
    let mut has_a_verdict = || {
        let searches = [(); 40].map(|()| beta(0.9, 1.6, &mut random));
        let tastes = [(); 40].map(|()| {
            (-2.0 * (1.0 - random.random::<f64>()).ln()).sqrt()
                * (std::f64::consts::TAU * random.random::<f64>()).cos()
        });
        let mut first_replies = HashMap::new();
        let mut runs = Vec::new();
        make(&mut runs, plan::rounds(&suite, 1..=6), |run| {
            let key = (run.prompt, run.repeat, if are_twins { 0 } else { run.variant });
            let first_reply = *first_replies.entry(key).or_insert_with(|| random.random::<u32>());
            let searched = f64::from(first_reply) < searches[run.prompt] * f64::from(u32::MAX);
            let odds = (tastes[run.prompt] + shift * run.variant as f64).exp();
            let picks = searched && random.random::<f64>() < odds / (1.0 + odds);
            Score {
                sharing: Some(Sharing { first_reply: first_reply.into(), ..Sharing::default() }),
                ..answers(&suite, &[picks])
            }
        });
        let tallies = Tallies::new(&suite, &runs);
        let [old, new] = [0, 1].map(|variant| {
            tallies.column(&suite, ArmIndex { agent: 0, variant }, &group, 0).unwrap()
        });
        old.compare(&new, ALPHA).verdict != Verdict::Inconclusive
    };
    (0..worlds).filter(|_| has_a_verdict()).count() as f64 / f64::from(worlds)
}

#[test]
fn twins_find_seven_points_more_often_and_no_more_false_verdicts() {
    let [unchanged, better] = [0.0, 1.05].map(|shift| verdicts_on_a_description(shift, true));
    let apart = verdicts_on_a_description(1.05, false);
    println!(
        "twins: verdicts {unchanged:.4} with no change, {better:.4} at +7 points, and apart {apart:.4}"
    );
    assert!(unchanged <= 0.05 && better >= 0.75 && apart < 0.6);
}

#[test]
fn a_bisection_of_64_releases_is_right_in_under_half_the_rounds_of_a_plain_one() {
    let mut random = generator();
    let worlds = if is_full() { 2_000 } else { 40 };
    let mut right = 0;
    let mut rounds = 0;
    for _ in 0..worlds {
        let rates = [(); 40].map(|()| beta(1.2, 0.8, &mut random));
        let culprit = random.random_range(1..64);
        let found = bisect(64, &[], |release, prompt| {
            random.random::<f64>() < rates[prompt] * if release < culprit { 1.0 } else { 0.6 }
        });
        right += u32::from(found.first_bad == Some(culprit.to_string()));
        rounds += found.steps.len() as u32;
    }
    let [right, rounds] = [right, rounds].map(|sum| f64::from(sum) / f64::from(worlds));
    println!("bisect: right {right:.4}, in {rounds:.1} rounds against 36");
    assert!(right >= 0.99 && rounds < 18.0);
}

/// A number whose mean is 1, and whose logarithm is normal with this `spread`.
fn noise(spread: f64, random: &mut impl RngExt) -> f64 {
    let radius = (-2.0 * (1.0 - random.random::<f64>()).ln()).sqrt();
    let normal = radius * (std::f64::consts::TAU * random.random::<f64>()).cos();
    (spread * normal - spread * spread / 2.0).exp()
}

/// The cost of a run on a prompt of this `size`. One run in 30 costs six times as much.
fn cost(size: f64, spread: f64, random: &mut impl RngExt) -> f64 {
    size * noise(spread, random) * if random.random_ratio(1, 30) { 6.0 } else { 1.0 }
}

/// Shares of the jobs that were simulated.
#[derive(Clone, Copy, Debug, Default)]
struct Ratios {
    covered_for_these: f64,
    covered_for_similar: f64,
    with_a_verdict: f64,
}

/// Prompts differ in size, and with a `change` other than 1, in how much the variant changes their cost.
fn ratios(prompts: usize, repeats: u32, spread: f64, change: f64) -> Ratios {
    let mut random = generator();
    let samples = samples(1_500);
    let mut seen = Ratios::default();
    for _ in 0..samples {
        let sizes = Vec::from_iter((0..prompts).map(|_| noise(0.7, &mut random)));
        let unevenness = if change == 1.0 { 0.0 } else { 0.2 };
        let changed =
            Vec::from_iter(sizes.iter().map(|size| size * change * noise(unevenness, &mut random)));
        let mut runs = |size: &f64| {
            let mut sample = Sample::default();
            (0..repeats).for_each(|_| sample += Sample::of(Some(cost(*size, spread, &mut random))));
            sample
        };
        let [control, variant] =
            [&sizes, &changed].map(|sizes| Vec::from_iter(sizes.iter().map(&mut runs)));
        let found = stats::ratio(&control, &variant, ALPHA).unwrap();
        let share = |holds: bool| f64::from(holds) / f64::from(samples);
        let covers = |[low, high]: [f64; 2], truth: f64| share((low..=high).contains(&truth));
        seen.covered_for_these +=
            covers(found.these_prompts, changed.iter().sum::<f64>() / sizes.iter().sum::<f64>());
        seen.covered_for_similar += covers(found.similar_prompts, change);
        seen.with_a_verdict += share(found.verdict != Verdict::Inconclusive);
    }
    seen
}

#[test]
fn the_intervals_of_a_ratio_of_costs_cover_the_true_one() {
    for change in [1.0, 0.75] {
        let shapes =
            [5, 15, 40].into_iter().flat_map(|prompts| [1, 3, 6].map(|repeats| (prompts, repeats)));
        let cells = shapes.flat_map(|(prompts, repeats)| {
            [0.2, 0.7].map(|spread| ratios(prompts, repeats, spread, change))
        });
        let cells = Vec::from_iter(cells);
        let worst = |share: fn(&Ratios) -> f64| cells.iter().map(share).fold(1.0, f64::min);
        let these = worst(|cell| cell.covered_for_these);
        let similar = worst(|cell| cell.covered_for_similar);
        let verdicts = ratios(40, 3, 0.2, change).with_a_verdict;
        println!(
            "a ratio of {change}: worst coverage {these:.4} and {similar:.4}, verdicts at 40 × 3 {verdicts:.4}"
        );
        // 1,500 samples give a share to within about a point.
        assert!(these > 0.94 && similar > 0.96);
        assert!(if change == 1.0 { verdicts <= 0.05 } else { verdicts > 0.6 });
    }
}

#[test]
fn equal_arms_are_called_different_in_at_most_one_job_in_twenty() {
    let suite = suite_of_tasks(20, "variants: {full: {}, short: {instructions: A new text.}}");
    let samples = samples(400);
    for on in [None, Some("task:cost")] {
        let mut random = generator();
        let mut is_decided = || {
            let sizes = Vec::from_iter((0..20).map(|_| noise(0.7, &mut random)));
            let finished = ab_on(on, &suite, |run| Score {
                cost_usd: Some(cost(sizes[run.prompt], 0.4, &mut random)),
                ..answers(&suite, &[random.random_bool(if run.prompt < 14 { 0.98 } else { 0.3 })])
            });
            finished.assessments(&suite)[0].ruling() != Ruling::Undecided
        };
        let share = (0..samples).filter(|_| is_decided()).count() as f64 / f64::from(samples);
        println!("equal arms, stopping on {on:?}: adopted or rejected in {share:.4}");
        assert!(share <= 0.05);
    }
}
