//! Measures a whole tune, but for its proposer, in invented worlds where each wording's true rates are known.
//!
//! The everyday run is small. `docs/statistics.md` has the figures of the full one:
//! `PICKRATE_SIMULATION=full cargo test --release -p pickrate-core --test core tuning -- --nocapture`

use pickrate_core::experiment::adoption::{HARM, Ruling};
use pickrate_core::experiment::tune::{self, FIELD, Stage, TuneOptions};
use pickrate_core::job::Tune;
use pickrate_core::job::plan::Run;
use pickrate_core::suite::{Suite, Variant};
use pickrate_core::tally::Status;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use statrs::distribution::{ContinuousCDF, Normal};

use crate::support::{answers, is_full, make, suite_of};

/// The suite's indirect and negative prompts, and the further ones of each class on which the truth is read.
const PROMPTS: [usize; 2] = [60, 40];
const UNSEEN: usize = 300;
/// Its direct prompts, which every wording wins with this chance.
const DIRECT: usize = 10;
const DIRECT_RATE: f64 = 0.98;
const RUNS: usize = 1_260;
/// The true gain that the same method gives in an independent implementation, over 1,000 worlds.
const REFERENCE_GAIN: f64 = 0.309;

type Random = Xoshiro256PlusPlus;

fn normal(random: &mut Random, mean: f64, deviation: f64) -> f64 {
    mean + deviation * Normal::standard().inverse_cdf(random.random_range(1e-12..1.0))
}

/// The chance of a call for each indirect prompt, and for each negative one.
struct Wording([Vec<f64>; 2]);

impl Wording {
    /// Moves the log odds of each class by `shifts`, and each prompt's a little more.
    fn new(random: &mut Random, base: &[Vec<f64>; 2], shifts: [f64; 2]) -> Self {
        Self([0, 1].map(|class| {
            base[class]
                .iter()
                .map(|odds| 1.0 / (1.0 + (-normal(random, odds + shifts[class], 0.5)).exp()))
                .collect()
        }))
    }

    /// One in three is greedy: it wins indirect prompts by drawing negative ones too. With no `spread`, none is better.
    fn proposed(random: &mut Random, base: &[Vec<f64>; 2], spread: f64) -> Self {
        let greed = if random.random_bool(1.0 / 3.0) {
            -2.0 * spread * random.random_range(1e-12..1.0_f64).ln()
        } else {
            0.0
        };
        let shift = normal(random, 0.2 * spread, spread) + greed / 2.0;
        Self::new(random, base, [shift, greed])
    }

    fn true_rate(&self, class: usize) -> f64 {
        self.0[class][PROMPTS[class]..].iter().sum::<f64>() / UNSEEN as f64
    }

    fn is_used(&self, random: &mut Random, run: Run) -> bool {
        random.random_bool(match run.prompt.checked_sub(DIRECT) {
            None => DIRECT_RATE,
            Some(place) if place < PROMPTS[0] => self.0[0][place],
            Some(place) => self.0[1][place - PROMPTS[0]],
        })
    }
}

fn planned() -> (Suite, Tune) {
    let mut suite = suite_of([DIRECT, PROMPTS[0], PROMPTS[1]], "");
    let control = suite.variants[0].clone();
    suite
        .variants
        .extend((1..=FIELD).map(|n| Variant { name: format!("w{n}"), ..control.clone() }));
    tune::seal(&mut suite);
    let wishes = TuneOptions {
        proposer: None,
        rename: false,
        runs: Some(RUNS),
        has_a_budget: false,
        repeats: 3,
        earlier_finals: 0,
    };
    let tune = Tune::plan(&mut suite, wishes).unwrap();
    (suite, tune)
}

/// If the tune adopts a wording: its true gain on indirect prompts, and its true rise on negative ones.
fn trial(suite: &Suite, tune: &Tune, random: &mut Random, spread: f64) -> Option<[f64; 2]> {
    let base = [(0, -1.5, 1.5), (1, -4.5, 1.0)].map(|(class, mean, deviation)| {
        Vec::from_iter((0..PROMPTS[class] + UNSEEN).map(|_| normal(random, mean, deviation)))
    });
    let mut wordings = vec![Wording::new(random, &base, [0.0; 2])];
    wordings.extend((0..FIELD).map(|_| Wording::proposed(random, &base, spread)));
    let mut records = Vec::new();
    while let Stage::Race(_, runs) | Stage::Final(runs) = tune.next(suite, &records, None) {
        make(&mut records, runs, |run| {
            answers(suite, &[wordings[run.variant].is_used(random, run)])
        });
    }
    assert!(records.len() <= RUNS, "{}", records.len());
    let winner = &wordings[tune.finalist(suite, &records).unwrap()];
    let ruling = tune.the_final(suite, &records).assessments(Status::Complete)[0].ruling();
    (ruling == Ruling::Adopt)
        .then(|| [0, 1].map(|class| winner.true_rate(class) - wordings[0].true_rate(class)))
}

/// The adoptions, and the number of worlds.
fn adoptions(spread: f64, quick: u32) -> (Vec<[f64; 2]>, f64) {
    let worlds = if is_full() { 5_000 } else { quick };
    let (suite, tune) = planned();
    let mut random = Random::seed_from_u64(1);
    (
        (0..worlds).filter_map(|_| trial(&suite, &tune, &mut random, spread)).collect(),
        f64::from(worlds),
    )
}

#[test]
fn with_nothing_to_gain_a_tune_seldom_adopts() {
    // A few hundred worlds could not tell 2% from 3%.
    let (adopted, worlds) = adoptions(0.0, 1_500);
    let share = adopted.len() as f64 / worlds;
    println!("With nothing to gain, it adopts in {:.1}% of {worlds} worlds.", 100.0 * share);
    assert!(share < 0.03, "{share}");
}

#[test]
fn with_something_to_gain_a_tune_finds_most_of_it_and_does_no_harm() {
    let (adopted, worlds) = adoptions(1.0, 300);
    let gain = adopted.iter().map(|[gain, _]| gain).sum::<f64>() / worlds;
    let harmful = adopted.iter().filter(|[gain, rise]| *gain < HARM * rise).count() as f64
        / adopted.len() as f64;
    println!(
        "It adopts in {} of {worlds} worlds, gains {:.1} points, and {:.2}% of adoptions do harm.",
        adopted.len(),
        100.0 * gain,
        100.0 * harmful
    );
    assert!(gain >= 0.9 * REFERENCE_GAIN && harmful < 0.01, "{gain} {harmful}");
}
