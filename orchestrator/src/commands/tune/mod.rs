//! `tune`: plans the search for a better wording, and starts it as a job.

mod winner;

pub(super) use winner::save_the_winner;

use std::path::Path;

use pickrate_core::discovery::screening::Screen;
use pickrate_core::experiment::ab;
use pickrate_core::experiment::adoption::Shortfall;
use pickrate_core::experiment::tune::{self, DIRECTIONS, TuneOptions};
use pickrate_core::job::{Purpose, Tune};
use pickrate_core::results::SCHEMA;
use pickrate_core::suite::{Overrides, Suite, Variant, model_named};
use pickrate_core::text::count;
use pickrate_reports::figures::{dollars, tenths};
use pickrate_reports::{Block, Document, shortfall, terminal};
use serde_json::json;

use super::{Context, cost_range, output, run};
use crate::cli::TuneArgs;
use crate::error::{Error, Exit, Result};
use crate::suites;

const FINAL_REPEATS: u32 = 3;
/// The most wordings of the user's own.
const OWN_CANDIDATES: usize = 64;

pub(super) async fn tune(context: &Context, args: TuneArgs) -> Result<Exit> {
    let overrides = Overrides { repeats: Some(1), ..args.job.overrides() };
    let mut loaded = suites::load(&args.job.suite, &overrides, args.job.trust())?;
    loaded.inputs.extend(args.candidates.iter().filter_map(|path| path.canonicalize().ok()));
    let providers = pickrate_core::suite::providers(&loaded.file)?;
    let proposer = args.proposer.as_ref().map(|name| model_named(name, &providers)).transpose();
    let proposer = proposer.map_err(|cause| Error::Usage(format!("--proposer: {cause}")))?;
    if args.job.variants.len() > 1 || args.candidates.len() > OWN_CANDIDATES {
        return Err(Error::Usage(format!(
            "a tune starts from one `--variant`, and takes up to {OWN_CANDIDATES} candidates"
        )));
    }
    loaded.suite.variants = vec![loaded.suite.first_with_the_subject().clone()];
    loaded.suite.drop_thresholds();
    tune::seal(&mut loaded.suite);
    let dropped = enter_own_candidates(&mut loaded.suite, &args)?;
    let wishes = TuneOptions {
        proposer,
        rename: args.rename,
        runs: args.runs,
        has_a_budget: args.job.budget.is_some(),
        repeats: args.job.repeats.unwrap_or(FINAL_REPEATS),
        earlier_finals: match context.existing_store().await? {
            Some(store) => store.finals_on(&loaded.suite).await?,
            None => 0,
        },
    };
    let plan = Tune { dropped, ..Tune::plan(&mut loaded.suite, wishes)? };
    plan.dropped
        .iter()
        .for_each(|(name, why)| output::warn(format!("the candidate `{name}` is dropped: {why}")));
    if args.job.dry_run {
        return dry_run(context, &loaded.suite, &plan);
    }
    plan.outlook(&loaded.suite).shortfall().into_iter().for_each(output::warn);
    run::start(context, loaded, Purpose::Tune(plan.into()), &args.job).await
}

/// Adds the user's candidates to the suite's variants. Returns those that fail the free checks, with the reasons.
fn enter_own_candidates(suite: &mut Suite, args: &TuneArgs) -> Result<Vec<(String, String)>> {
    let mut dropped = Vec::new();
    for path in &args.candidates {
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        if suite.variants.iter().any(|variant| variant.name == name) {
            return Err(Error::Usage(format!(
                "--candidate: two wordings would be called `{name}`; rename {}",
                path.display()
            )));
        }
        let candidate = read_candidate(suite, path, name.clone(), args.rename)?;
        match (Screen { suite, queries: &[], saw_all_prompts: true }).fault(&candidate) {
            Some(why) => dropped.push((name, why)),
            None => suite.variants.push(candidate),
        }
    }
    Ok(dropped)
}

fn read_candidate(suite: &Suite, path: &Path, name: String, may_rename: bool) -> Result<Variant> {
    let control = &suite.variants[0];
    let mut rewording =
        match path.extension().map(|ending| ending.to_string_lossy().to_lowercase()).as_deref() {
            Some("md" | "txt") => suites::rewording(Some(path), None, &[])?,
            Some("json") => suites::rewording(None, Some(path), &[])?,
            _ => {
                return Err(Error::Usage(format!(
                    "--candidate {}: a candidate is a .md, .txt or .json file",
                    path.display()
                )));
            }
        };
    if let Some(catalog) = &rewording.catalog {
        // A tool that is gone has become the new one in its place, if renaming is allowed.
        let old = &control.server.catalog;
        let successor = |place: usize| {
            catalog
                .names()
                .nth(place)
                .filter(|new| may_rename && old.tool(new).is_none())
                .map(str::to_owned)
        };
        let gone = old.names().enumerate().filter(|(_, name)| catalog.tool(name).is_none());
        rewording.renamed = gone.map(|(place, name)| (name.to_owned(), successor(place))).collect();
    }
    Ok(ab::reword(suite, control, name, rewording)?)
}

fn dry_run(context: &Context, suite: &Suite, plan: &Tune) -> Result<Exit> {
    let outlook = plan.outlook(suite);
    let of_proposer = plan.proposer.iter().map(|model| {
        Some(cost_range::of_a_proposal(suite, model)?.map(|each| each * DIRECTIONS.len() as f64))
    });
    let range = [cost_range::of_runs(suite, outlook.runs())]
        .into_iter()
        .chain(of_proposer)
        .try_fold([0.0; 2], |sum, part| part.map(|part| [sum[0] + part[0], sum[1] + part[1]]));
    let shortfalls = Shortfall::all(suite, plan.repeats, true);
    let json = json!({"schema": SCHEMA, "dry_run": true, "planned": outlook.runs(), "cost_range_usd": range, "tune": outlook, "too_few_runs": shortfalls});
    output::answer(&context.global, &json, || {
        let runs = format!(
            "Up to {}: {} to try the present wording, {} to race {}, and {} in the final.",
            count(outlook.runs(), "run"),
            outlook.survey_runs,
            outlook.race_runs,
            count(outlook.candidates, "candidate"),
            outlook.final_runs
        );
        let gain = outlook
            .detectable
            .map_or("no gain".to_owned(), |gain| format!("a gain of {} points", tenths(gain)));
        let shows = format!(
            "On its {}, the final would show {gain} four times in five.",
            count(outlook.sealed_indirect, "sealed indirect prompt")
        );
        let cost = match range {
            None => "The cost is unknown: a model has no list price, and the suite has no \
                     `prices` for it."
                .to_owned(),
            Some([_, 0.0]) => "It costs nothing.".to_owned(),
            Some([low, high]) => format!(
                "From {} to {}. {}",
                dollars(Some(low)),
                dollars(Some(high)),
                cost_range::assumptions(suite)
            ),
        };
        let repeat = cost_range::repeat(suite, plan.runs_a_repeat(suite));
        let blocks = [runs, shows, cost]
            .map(Block::Text)
            .into_iter()
            .chain(outlook.shortfall().map(Block::Warning))
            .chain(shortfalls.into_iter().map(|own| Block::Warning(shortfall(own, repeat))));
        terminal::render(&Document {
            title: format!("pickrate tune: {}, a dry run", suite.name),
            blocks: blocks.collect(),
        })
    })?;
    Ok(Exit::Done)
}
