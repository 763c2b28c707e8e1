//! The statistics against vectors made by an independent implementation in NumPy and SciPy.

use pickrate_core::stats::{self, Count, Design, Night, Verdict};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

#[test]
fn every_function_matches_its_vectors() {
    let vectors: Value = serde_json::from_str(include_str!("../data/vectors.json")).unwrap();
    let tolerance = vectors["tolerance"].as_f64().unwrap();
    let cases = vectors["cases"].as_array().unwrap();
    assert_eq!(cases.len(), 27);
    for case in cases {
        let got = evaluate(case["function"].as_str().unwrap(), &case["input"])
            .unwrap_or(json!({"error": true}));
        assert!(
            close(&got, &case["expected"], tolerance),
            "{}\n got {got}\nwant {}",
            case["name"],
            case["expected"]
        );
    }
}

#[test]
fn a_very_large_comparison_keeps_its_tails() {
    let a = vec![Count::new(30, 30); 200];
    let b = vec![Count::new(31, 29); 200];
    let comparison = stats::compare(&a, &b, stats::ALPHA);
    // The normal approximation is good at this size: z = 2.559.
    assert!((comparison.p_up - 0.00525).abs() < 0.0002, "{comparison:?}");
    assert_eq!(comparison.verdict, Verdict::Higher);
}

#[test]
fn a_small_pilot_with_no_disagreement_does_not_promise_that_there_is_none() {
    let steady = |prompts| stats::noise_at_most(&vec![Count::new(2, 0); prompts]);
    // Half the 90th percentile of a beta distribution with parameters 1 and the number of pairs.
    for prompts in [6, 600] {
        assert!((steady(prompts) - (1.0 - 0.1f64.powf(1.0 / prompts as f64)) / 2.0).abs() < 1e-6);
    }
}

fn evaluate(function: &str, input: &Value) -> Option<Value> {
    fn get<T: DeserializeOwned>(value: &Value) -> Option<T> {
        serde_json::from_value(value.clone()).ok()
    }
    let counts = |key: &str| get::<Vec<Count>>(&input[key]);
    let unknown = |key: &str| get::<Vec<u32>>(&input[key]);
    let whole = |key: &str| get::<u32>(&input[key]);
    let real = |key: &str| input[key].as_f64();
    let alpha = real("alpha").unwrap_or(stats::ALPHA);
    Some(match function {
        "rate" => json!(stats::rate(&counts("counts")?, alpha)),
        "compare" => json!(stats::compare(&counts("a")?, &counts("b")?, alpha)),
        "pass_k" => json!(stats::pass_k(&counts("counts")?, whole("k")?, alpha)),
        "rate_bounds" => json!(stats::rate_bounds(&counts("counts")?, &unknown("unknown")?, alpha)),
        "compare_bounds" => {
            let a = counts("a")?;
            let b = counts("b")?;
            let bounds = stats::compare_bounds(
                &a,
                &unknown("unknown_a")?,
                &b,
                &unknown("unknown_b")?,
                alpha,
            );
            let mut value = json!(bounds);
            value["verdict"] = json!(Verdict::of(bounds.these_prompts));
            value
        }
        "look" => {
            let round = whole("round")?;
            let rounds = whole("max_rounds")?;
            let level = stats::Look::level(round, rounds, alpha);
            let interval = stats::compare(&counts("a")?, &counts("b")?, level).these_prompts;
            json!(stats::Look::at(level, interval, round == rounds, real("margin").unwrap_or(0.0)))
        }
        "gate" => {
            let rerun = counts("rerun");
            let rerun =
                rerun.as_deref().map(|counts| night(counts, whole("rerun_lost").unwrap_or(0)));
            let tonight = counts("tonight")?;
            let tonight = night(&tonight, whole("lost").unwrap_or(0));
            let test = stats::GateTest {
                bad: get(&input["bad"])?,
                checks: get(&input["checks"])?,
                rerun: stats::Rerun::Apart,
            };
            json!(test.decide(&counts("baseline")?, tonight, rerun))
        }
        "plan" => {
            let prompts = whole("prompts")?;
            let runs = whole("runs")?;
            let rise = real("delta")?;
            let design = Design {
                prompts,
                runs,
                base: real("base")?,
                noise: real("noise")?,
                alpha,
                power: real("power")?,
            };
            json!({
                "mde": design.smallest_detectable(),
                "runs_needed": design.runs_needed(rise),
                "prompts_needed_like": design.prompts_needed(rise, real("share")?),
            })
        }
        "judge" => json!(stats::judge(
            get(&input["said_yes"])?,
            get(&input["said_no"])?,
            real("judged_rate")?,
            alpha
        )),
        other => panic!("no function {other}"),
    })
}

fn night(counts: &[Count], lost: u32) -> Night<'_> {
    Night { counts, scored: counts.iter().map(|count| count.runs()).sum(), lost }
}

fn close(got: &Value, want: &Value, tolerance: f64) -> bool {
    match (got, want) {
        (Value::Object(got), Value::Object(want)) => {
            got.len() == want.len()
                && want.iter().all(|(key, want)| {
                    let key = match key.as_str() {
                        "these" => "these_prompts",
                        "like" => "similar_prompts",
                        "verdict_like" => "verdict_similar",
                        key => key,
                    };
                    got.get(key).is_some_and(|got| close(got, want, tolerance))
                })
        }
        (Value::Array(got), Value::Array(want)) => {
            got.len() == want.len()
                && got.iter().zip(want).all(|(got, want)| close(got, want, tolerance))
        }
        _ => got
            .as_f64()
            .zip(want.as_f64())
            .map_or(got == want, |(got, want)| (got - want).abs() <= tolerance),
    }
}
