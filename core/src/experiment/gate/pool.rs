//! One baseline from several jobs. The more runs it has, the smaller the fall that a gate can show.

use super::Pairing;
use crate::job::{Baseline, JobId};
use crate::stats::{Count, Verdict};
use crate::suite::Suite;
use crate::task::prompt::Class;

/// The chance that jobs which differ by chance alone are refused.
const FALSE_REFUSALS: f64 = 0.01;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum PoolError {
    #[error(
        "jobs {0} and {1} differ in their {2}, so they cannot be one baseline; pin jobs that agree, with `pickrate baseline set`"
    )]
    Inputs(JobId, JobId, &'static str),
    #[error(
        "job {job} differs from the others by more than chance: `{metric}` on {} is {}/{} against {}/{}; leave it out",
        class.plural(), own.successes(), own.runs(), others.successes(), others.runs()
    )]
    Rates { job: JobId, class: Class, metric: String, own: Count, others: Count },
}

/// Adds the runs of `earlier` to those of `latest`.
pub fn pool(latest: &Baseline, earlier: &[Baseline]) -> Result<Baseline, PoolError> {
    for other in earlier {
        if let Some(what) = first_difference(latest, other) {
            return Err(PoolError::Inputs(other.job.clone(), latest.job.clone(), what));
        }
    }
    let all = Vec::from_iter([latest].into_iter().chain(earlier));
    let cells = Pairing::new(&latest.suite, &latest.suite).cells;
    let level = FALSE_REFUSALS / (cells.len() * all.len()) as f64;
    let mut outliers = Vec::new();
    for one in &all {
        let mut rest = all.iter().copied().filter(|other| other.job != one.job);
        let Some(rest) = rest.next().map(|first| sum(first, rest)) else { continue };
        for cell in &cells {
            let [own, others] = [*one, &rest].map(|baseline| cell.in_the_baseline(baseline));
            let difference = others.compare(&own, level);
            if difference.verdict != Verdict::Inconclusive {
                let error = PoolError::Rates {
                    job: one.job.clone(),
                    class: cell.class,
                    metric: latest.suite.metrics[cell.metric.baseline].name.clone(),
                    own: own.total(),
                    others: others.total(),
                };
                outliers.push((difference.p_up.min(difference.p_down), error));
            }
        }
    }
    match outliers.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((_, gravest)) => Err(gravest),
        None => Ok(sum(latest, earlier.iter())),
    }
}

fn first_difference(a: &Baseline, b: &Baseline) -> Option<&'static str> {
    let [ours, theirs] = [a, b].map(|own| &own.suite);
    let parts = [
        ("agents", ours.agents == theirs.agents),
        ("variants", ours.variants == theirs.variants),
        ("prompts", ours.prompts == theirs.prompts),
        ("metrics", ours.metrics == theirs.metrics),
        ("repeats", ours.repeats == theirs.repeats),
        ("model, as the provider names it", a.served_models == b.served_models),
        ("image base", a.bases == b.bases),
        (
            "suite's settings",
            *ours
                == Suite {
                    seed: ours.seed,
                    thresholds: ours.thresholds.clone(),
                    amount_thresholds: ours.amount_thresholds.clone(),
                    ..theirs.clone()
                },
        ),
    ];
    parts.into_iter().find(|(_, is_same)| !is_same).map(|(what, _)| what)
}

fn sum<'a>(first: &Baseline, others: impl Iterator<Item = &'a Baseline>) -> Baseline {
    fn add<T: Copy + std::ops::AddAssign>(
        sums: &mut [Vec<Vec<Vec<T>>>],
        more: &[Vec<Vec<Vec<T>>>],
    ) {
        let sums = sums.iter_mut().flatten().flatten().flatten();
        sums.zip(more.iter().flatten().flatten().flatten()).for_each(|(sum, own)| *sum += *own);
    }
    let mut pool = first.clone();
    for other in others {
        add(&mut pool.counts, &other.counts);
        add(&mut pool.amounts, &other.amounts);
        pool.complete &= other.complete;
        pool.pooled.push(other.job.clone());
    }
    pool
}
