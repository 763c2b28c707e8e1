//! Results as JUnit XML. Only the gate can fail a test; what could not be measured is an error.

use pickrate_core::results::Results;
use pickrate_core::stats::GateStatus;
use pickrate_core::tally::Status;
use pickrate_core::task::prompt::Class;
use serde::Serialize;
use tera::Context;

use crate::figures::span;
use crate::sections::funnel::describe_funnel;
use crate::sections::{amounts, describe_check, describe_gap, describe_threshold, rate_or_range};

#[derive(Serialize)]
struct Case {
    class: String,
    name: String,
    /// `failure`, `error`, `skipped`, or empty for a pass.
    outcome: &'static str,
    message: String,
}

pub(crate) fn render(results: &Results) -> tera::Result<String> {
    let job = &results.job;
    let mut cases = vec![Case {
        class: job.suite.clone(),
        name: "the job is complete".into(),
        outcome: if job.status == Status::Complete { "" } else { "error" },
        message: format!(
            "{}: {} of {} runs. {}",
            job.status.name(),
            job.done,
            job.planned,
            results.warnings.join(" ")
        ),
    }];
    let class = |agent: &str, variant: &str| format!("{}.{agent}.{variant}", job.suite);
    if let Some(gate) = &results.gate {
        let outcome = |status| match status {
            GateStatus::Regressed if gate.status == GateStatus::Regressed => "failure",
            GateStatus::Pass | GateStatus::Unconfirmed => "",
            GateStatus::Blind if gate.status != GateStatus::Blind => "skipped",
            _ => "error",
        };
        cases.extend(gate.gaps.iter().map(|gap| Case {
            class: job.suite.clone(),
            name: "enough is compared with the baseline".into(),
            outcome: "error",
            message: describe_gap(gap),
        }));
        cases.extend(gate.checks.iter().map(|check| Case {
            class: class(&check.agent, &check.variant),
            name: format!("{} {} against the baseline", check.class, check.metric),
            outcome: outcome(check.status),
            message: describe_check(check).join("\n"),
        }));
        cases.extend(gate.thresholds.iter().map(|check| Case {
            class: class(&check.agent, &check.variant),
            name: format!("{} {} within its threshold", check.class, check.metric),
            outcome: outcome(check.status),
            message: describe_threshold(check),
        }));
        cases.extend(gate.amount_thresholds.iter().map(|check| Case {
            class: class(&check.agent, &check.variant),
            name: format!(
                "{} {} within its threshold",
                check.class.map_or("all", Class::name),
                check.amount.name()
            ),
            outcome: if check.status == GateStatus::Blind {
                "error"
            } else {
                outcome(check.status)
            },
            message: amounts::describe_check(check),
        }));
    } else {
        cases.extend(results.rates.iter().filter(|row| row.tag.is_none()).map(|row| Case {
            class: class(&row.agent, &row.variant),
            name: format!("{} {}", row.class, row.metric),
            outcome: if row.estimate.is_some() { "" } else { "skipped" },
            message: format!(
                "{}/{}, {}; for similar prompts {}",
                row.successes,
                row.runs,
                rate_or_range(row),
                span(row.similar_prompts)
            ),
        }));
    }
    cases.extend(results.funnels.iter().map(|row| Case {
        class: class(&row.agent, &row.variant),
        name: match &row.tag {
            Some(tag) => format!("{} {tag} funnel", row.class),
            None => format!("{} funnel", row.class),
        },
        outcome: if row.runs > 0 { "" } else { "skipped" },
        message: describe_funnel(row),
    }));
    let mut context = Context::new();
    context.insert("job", job);
    context.insert("cases", &cases);
    crate::html::templates()?.render("junit.xml", &context)
}
