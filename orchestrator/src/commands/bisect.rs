//! `bisect`: the harness release at which a rate fell.

use pickrate_core::harness::{Agent, releases_between};
use pickrate_core::job::{Bisect, Purpose, StopRule};
use pickrate_core::suite::Overrides;
use pickrate_core::text::count;
use pickrate_worker::images::all_versions;

use super::{Context, output, run};
use crate::cli::BisectArgs;
use crate::error::{Error, Exit, Result};
use crate::suites;

pub(super) async fn bisect(context: &Context, args: BisectArgs) -> Result<Exit> {
    let usage = |message: &str| Error::Usage(message.to_owned());
    let name = args.good.split('@').next().unwrap_or_default();
    if args.good == args.bad || !args.bad.starts_with(&format!("{name}@")) {
        return Err(usage(
            "give two releases of one harness, as in claude-code@2.1.296 claude-code@2.1.358",
        ));
    }
    let harnesses = vec![args.good.clone(), args.bad.clone()];
    let overrides = Overrides { harnesses, ..args.job.overrides() };
    let mut loaded = suites::load(&args.job.suite, &overrides, args.job.trust())?;
    let suite = &mut loaded.suite;
    let [good, bad] = &suite.agents[..] else {
        return Err(usage(
            "a bisection has one agent and one model; choose the agent with --agent",
        ));
    };
    if args.job.variants.len() > 1 {
        return Err(usage("a bisection has one variant"));
    }
    let [first, last] = [good, bad].map(|agent| agent.harness.version.clone().unwrap_or_default());
    let ends = [good, bad].map(|agent| Agent { name: agent.harness.to_string(), ..agent.clone() });
    let in_the_wrong_order = || usage("the good release must be older than the bad one");
    releases_between(&first, &last, &[]).ok_or_else(in_the_wrong_order)?;
    let mut listed = all_versions(&bad.harness).await?;
    if good.harness.manifest != bad.harness.manifest {
        listed.extend(all_versions(&good.harness).await?);
    }
    let releases = releases_between(&first, &last, &listed).ok_or_else(in_the_wrong_order)?;

    let rule = StopRule::new(suite, args.on.as_deref(), 0.0)
        .map_err(|cause| Error::Usage(format!("--on: {cause}")))?;
    let measured = rule.subject(suite).filter(|_| rule.amount.is_none());
    let (group, _) =
        measured.ok_or_else(|| usage("--on: a bisection follows a metric, not an amount"))?;
    suite.prompts = group.prompts.iter().map(|prompt| suite.prompts[*prompt].clone()).collect();
    suite.variants = vec![suite.first_with_the_subject().clone()];
    suite.agents = ends.into();
    suite.drop_thresholds();
    output::note(format!(
        "Between {first} and {last}, the registry lists {}.",
        count(releases.len() - 2, "release")
    ));
    let bisect =
        Bisect { releases, class: rule.class, metric: rule.metric, passed_over: Vec::new() };
    run::start(context, loaded, Purpose::Bisect(bisect.into()), &args.job).await
}
