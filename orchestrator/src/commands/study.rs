//! `search` and `see`.

use std::path::PathBuf;

use indexmap::IndexSet;
use pickrate_core::discovery::search::{Query, SearchResults};
use pickrate_core::experiment::ab;
use pickrate_core::job::{JobId, RunId};
use pickrate_core::subject::Subject;
use pickrate_core::suite::{Overrides, Suite, Variant, check_server_name};
use pickrate_reports::discovery::{searches, sights};
use pickrate_reports::figures::percent;

use super::{Context, output, servers};
use crate::cli::{SearchArgs, SeeArgs, StudyArgs};
use crate::discovery::{Search, Study};
use crate::error::{Error, Exit, Result};
use crate::signals::Signals;
use crate::store::Store;
use crate::{files, suites};

pub(super) async fn search(context: &Context, args: SearchArgs) -> Result<Exit> {
    let job = match &args.from_job {
        Some(job) => Some(context.find_job(Some(job)).await?),
        None => None,
    };
    let frozen = match &job {
        Some((store, id)) => Some(store.inputs(id).await?.suite),
        None => None,
    };
    let study = study(&args.study, frozen, args.queries.iter().cloned().collect()).await?;
    let queries = match (&job, &args.queries) {
        (Some((store, id)), _) => issued(store, id).await?,
        (None, Some(path)) => Query::read_all(&files::read(path)?, &study.suite.variants)?,
        (None, None) => Query::floor(&study.suite.variants[0]),
    };
    let search = Search {
        study: &study,
        queries: &queries,
        offline: args.offline,
        no_builtins: args.no_builtins,
        lenient: job.is_some(),
    };
    let results = search.run().await?;
    drop(study);
    let document = |detail| searches(&results, detail);
    output::deliver_document(&context.global, &results, document, &args.study.outputs)?;
    results.warnings.iter().filter(|_| context.global.json).for_each(output::warn);
    args.min_shortlisted.map_or(Ok(Exit::Done), |least| check_floor(&results, least))
}

fn check_floor(results: &SearchResults, least: f64) -> Result<Exit> {
    if results.headlines().next().is_none() {
        return Err(Error::Usage(
            "--min-shortlisted has nothing to check: every query is a control".into(),
        ));
    }
    let mut exit = Exit::Done;
    for row in results
        .headlines()
        .filter(|row| (row.shortlisted as f64) < least * row.queries as f64 - 1e-9)
    {
        let share = percent(row.shortlisted as f64 / row.queries as f64);
        let least = percent(least);
        output::error(format!(
            "{} shortlists {share} of the queries in variant {}, and --min-shortlisted is {least}",
            row.harness, row.variant
        ));
        exit = Exit::CheckFailed;
    }
    Ok(exit)
}

/// The distinct queries that a job's agents searched with, in the order of the runs. They are for
/// tuning, so held-out prompts give none.
async fn issued(store: &Store, id: &JobId) -> Result<Vec<Query>> {
    let suite = store.inputs(id).await?.suite;
    let mut queries = IndexSet::new();
    for record in store
        .runs(id)
        .await?
        .iter()
        .filter(|record| record.score.as_ref().is_some_and(|score| score.funnel.searched))
        .filter(|record| !suite.prompts[record.run.prompt].holdout)
    {
        let transcript =
            store.transcript(&RunId { job: id.clone(), number: record.number }).await?;
        let dialect = &suite.agents[record.run.agent].harness.manifest.dialect;
        let prompt = &suite.prompts[record.run.prompt];
        queries.extend(transcript.searches().filter_map(|search| {
            Query::issued(&search.query, dialect.is_script(&search.tool), prompt)
        }));
    }
    match queries.is_empty() {
        true => Err(Error::Usage(format!(
            "no agent of job {id} searched for a tool, other than for a held-out prompt, so it has no queries"
        ))),
        false => Ok(queries.into_iter().collect()),
    }
}

pub(super) async fn see(context: &Context, args: SeeArgs) -> Result<Exit> {
    let mut study = study(&args.study, None, Vec::new()).await?;
    for folder in &args.skills {
        let skill = suites::skill(folder)?;
        study.suite.variants.iter_mut().for_each(|variant| variant.setup.skills.add(".", &skill));
    }
    let seen = study.see(args.results).await?;
    drop(study);
    output::deliver_document(
        &context.global,
        &seen,
        |detail| sights(&seen, detail),
        &args.study.outputs,
    )?;
    Ok(Exit::Done)
}

/// Builds the study that the flags describe. `fallback` is the suite to use if none is named or in the current folder.
async fn study(
    args: &StudyArgs,
    fallback: Option<Suite>,
    mut inputs: Vec<PathBuf>,
) -> Result<Study> {
    let signals = Signals::listen()?;
    let bundle = suites::bundle();
    let overrides = Overrides {
        agents: args.agents.clone(),
        variants: args.variants.clone(),
        ..Overrides::default()
    };
    let fallback =
        fallback.filter(|_| args.server.server.is_none() && suites::find(".".as_ref()).is_none());
    let mut suite = match (args.server.suite(), fallback) {
        (Some(_), Some(frozen)) => frozen,
        (Some(path), None) => {
            let loaded = suites::load(
                &path,
                &overrides,
                suites::Trust { outside: args.allow_outside, host: args.allow_host },
            )?;
            inputs.extend(loaded.inputs);
            loaded.suite
        }
        (None, _) if overrides.is_filtered() => {
            return Err(Error::Usage("--agent and --variant select from a suite".into()));
        }
        (None, _) if let Some(folder) = args.server.subject() => {
            bundle.suite_around(folder.read(&Default::default(), args.allow_host)?)
        }
        (None, _) => {
            let server = signals.unless_interrupted(args.server.find()).await?.server()?;
            bundle.suite_around(Variant::of(Subject::Server, server))
        }
    };
    if let Some(name) = &args.server.name {
        check_server_name(name)?;
        suite.variants.iter_mut().for_each(|variant| variant.server.name.clone_from(name));
    }
    if !args.decoys.is_empty() {
        let decoys = servers::decoys(
            &args.decoys,
            &suite.variants[0].server.name,
            &bundle,
            args.server.timeout,
        );
        (suite.decoys, suite.decoy_skills) = signals.unless_interrupted(decoys).await?;
        suite.variants.iter_mut().for_each(|variant| variant.decoys = None);
    }
    if args.instructions.is_some() || args.catalog.is_some() {
        add_rewording(&mut suite, args)?;
    }
    check_outputs(args, inputs)?;
    let only_builtin = suite.agents.iter().all(|agent| agent.harness.is_builtin());
    if args.harnesses.is_empty() && !suite.agents.is_empty() && only_builtin {
        output::note(
            "The suite has only `builtin`. For real harnesses, add `--harness claude-code --harness codex`.",
        );
    }
    let launcher = super::launcher(args.sandbox.into(), args.allow_host, signals)?;
    Ok(Study { suite, harnesses: args.harnesses.clone(), models: args.models.clone(), launcher })
}

fn add_rewording(suite: &mut Suite, args: &StudyArgs) -> Result<()> {
    let rewording =
        suites::rewording(args.instructions.as_deref(), args.catalog.as_deref(), &args.renamed)?;
    let is_free = |name: &String| suite.variants.iter().all(|variant| variant.name != *name);
    let numbered = (2..).map(|number| format!("new-{number}"));
    let name = ["new".to_owned()].into_iter().chain(numbered).find(is_free).unwrap_or_default();
    let variant = ab::reword(suite, &suite.variants[0], name, rewording)?;
    suite.variants.push(variant);
    Ok(())
}

fn check_outputs(args: &StudyArgs, mut inputs: Vec<PathBuf>) -> Result<()> {
    inputs.extend(args.instructions.iter().chain(&args.catalog).cloned());
    inputs.extend(args.decoys.iter().map(PathBuf::from));
    let inputs = inputs.iter().filter_map(|path| path.canonicalize().ok());
    let inputs: Vec<PathBuf> = inputs.chain(args.server.inputs()).collect();
    output::check_for_a_document(&args.outputs, &inputs)
}
