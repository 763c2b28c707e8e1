//! Which requests count as the same, and how twins are compared.

use pickrate_core::harness::{Sent, Varying};
use pickrate_core::job::plan::{self, Run};
use pickrate_core::scoring::score::Score;
use pickrate_core::stats::{ALPHA, Amount, Verdict};
use pickrate_core::suite::{ArmIndex, Suite};
use pickrate_core::tally::{Column, Group, Scope, Tallies};
use pickrate_core::task::prompt::Class;
use pickrate_core::transcript::Sharing;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::support::{answers, lost, make, suite_of};

/// Each `#` stands in a field that varies.
const BODY: &str = r##"{"model":"m","metadata":{"user_id":"#","tag":"t"},"input":[{"id":"#","text":"a b","n":1.50,"call":{"id":"c1"}},["id"],"id"],"tools":[{"id":"x","max":12345678901234567890123}],"metadata.user_id":"u","key":"#"}"##;

fn digests(target: &str, headers: [(&str, &str); 2], body: &[u8]) -> Vec<(String, String)> {
    let fields = ["metadata.user_id", "input.*.id", "key"].map(String::from).into();
    let headers = headers.into_iter().map(|(name, value)| (name, vec![value.as_bytes()])).collect();
    Varying { fields, headers: vec!["X-Session".into()] }.digests(&Sent { target, headers, body })
}

#[test]
fn requests_that_differ_in_any_byte_but_those_named_are_not_the_same() {
    let usual = [("x-session", "1"), ("anthropic-beta", "a")];
    let of_body = |body: &[u8]| digests("/v1/messages", usual, body);
    let original = of_body(BODY.as_bytes());
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    for (place, byte) in BODY.bytes().enumerate() {
        let others = (0..40)
            .map(|_| random.random_range(b'!'..=b'~'))
            .chain(*b"01aZ")
            .filter(|other| *other != byte);
        for other in others {
            let mut body = BODY.as_bytes().to_vec();
            body[place] = other;
            let is_in_a_named_field = byte == b'#' && !b"\"\\".contains(&other);
            assert_eq!(
                of_body(&body) == original,
                is_in_a_named_field,
                "{}",
                String::from_utf8_lossy(&body)
            );
        }
    }
    let body = BODY.as_bytes();
    assert_eq!(digests("/v1/messages", [("x-session", "2"), usual[1]], body), original);
    assert_ne!(digests("/v1/messages", [usual[0], ("anthropic-beta", "b")], body), original);
    assert_ne!(digests("/v1/messages?beta", usual, body), original);
}

fn suite() -> Suite {
    suite_of([0, 10, 0], "repeats: 4\nvariants: {old: {}, new: {}}")
}

/// Runs that share their first reply with their twins, if they have one.
fn tallies(suite: &Suite, are_twins: bool, score: impl Fn(Run) -> Score) -> Tallies {
    let mut runs = Vec::new();
    make(&mut runs, plan::rounds(suite, 1..=4), |run| {
        let first_reply = if are_twins { 0 } else { run.variant as u64 };
        let score = score(run);
        Score {
            sharing: (!score.outcomes.is_empty())
                .then_some(Sharing { first_reply, ..Sharing::default() }),
            ..score
        }
    });
    Tallies::new(suite, &runs)
}

fn columns(suite: &Suite, tallies: &Tallies) -> [Column; 2] {
    let group = Group::of_class(suite, Class::Indirect).unwrap();
    [0, 1].map(|variant| tallies.column(suite, ArmIndex { agent: 0, variant }, &group, 0).unwrap())
}

/// Half of the pairs succeed in both arms. Seven more do in the variant alone, and none in the control alone.
fn seven_gains(suite: &Suite, run: Run) -> Score {
    answers(suite, &[run.repeat <= 2 || (run.repeat == 3 && run.prompt < 7 && run.variant == 1)])
}

#[test]
fn twins_are_compared_by_the_sign_test_and_other_runs_as_before() {
    let suite = suite();
    let [paired, apart] = [true, false].map(|are_twins| {
        let [old, new] =
            columns(&suite, &tallies(&suite, are_twins, |run| seven_gains(&suite, run)));
        old.compare(&new, ALPHA)
    });
    assert!((paired.p_up - 0.5f64.powi(7)).abs() < 1e-12);
    let half_width = 1.959964 * (8.0f64 / 1600.0).sqrt() + 0.5 / 40.0;
    assert!((paired.these_prompts[1] - (7.0 / 40.0 + half_width)).abs() < 1e-6, "{paired:?}");
    assert_eq!([paired.verdict, apart.verdict], [Verdict::Higher, Verdict::Inconclusive]);
    assert_eq!([paired.prompts, apart.prompts], [10; 2]);
}

#[test]
fn a_pair_with_a_lost_run_is_left_out_and_enters_the_bounds() {
    let suite = suite();
    let score = |run: Run| {
        if (run.variant, run.repeat) == (1, 1) {
            lost()
        } else {
            answers(&suite, &[run.repeat == 1])
        }
    };
    let [old, new] = columns(&suite, &tallies(&suite, true, score));
    assert_eq!(old.compare(&new, ALPHA).estimate, Some(0.0));
    assert_eq!(old.bounds(&new, ALPHA).unwrap().range, [Some(-0.25), Some(0.0)]);
}

#[test]
fn amounts_are_compared_within_each_pair() {
    let suite = suite();
    let score = |run: Run| Score {
        cost_usd: Some(f64::from(run.repeat) * [1.0, 1.05][run.variant]),
        ..answers(&suite, &[true])
    };
    let arms = [0, 1].map(|variant| ArmIndex { agent: 0, variant });
    let [paired, apart] = [true, false].map(|are_twins| {
        tallies(&suite, are_twins, score)
            .amounts
            .ratio(&suite, arms, Scope::new(Amount::Cost, None), ALPHA)
            .unwrap()
    });
    assert!((paired.estimate - 1.05).abs() < 1e-9 && (apart.estimate - 1.05).abs() < 1e-9);
    assert_eq!([paired.verdict, apart.verdict], [Verdict::Higher, Verdict::Inconclusive]);
}

#[test]
fn each_variant_goes_first_about_as_often_with_several_agents() {
    let mut suite = crate::support::suite_of([0, 200, 0], "variants: {old: {}, new: {}}");
    suite.agents = vec![suite.agents[0].clone(); 3];
    let runs = pickrate_core::job::plan::rounds(&suite, 1..=1);
    let led_by_the_control = runs.chunks(2).filter(|twins| twins[0].variant == 0).count();
    assert!(runs.chunks(2).all(|twins| twins[0].agent == twins[1].agent));
    assert!((240..360).contains(&led_by_the_control), "{led_by_the_control} of 600");
}
