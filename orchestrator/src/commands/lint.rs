//! `lint`.

use pickrate_core::discovery::lint::{self, Finding, RULES, Rule, Severity};
use pickrate_core::results::SCHEMA;
use pickrate_core::suite::Overrides;
use pickrate_core::text::count;
use pickrate_reports::discovery::{self, Findings};
use pickrate_reports::terminal;
use serde_json::json;

use super::{Context, output};
use crate::cli::{LintArgs, ServerArgs};
use crate::error::{Exit, Result};
use crate::signals::Signals;
use crate::suites;

pub(super) async fn lint(context: &Context, args: LintArgs) -> Result<Exit> {
    if args.list_rules || args.why.is_some() {
        let json =
            json!({"schema": SCHEMA, "rules": args.why.map_or(&RULES[..], std::slice::from_ref)});
        output::answer(&context.global, &json, || {
            terminal::render(&args.why.map_or_else(discovery::rules, discovery::rule))
        })?;
        return Ok(Exit::Done);
    }
    let (server, tools, mut findings) = all_findings(&args.server).await?;
    findings.retain(|finding| {
        let among = |rules: &[&Rule]| rules.iter().any(|rule| rule.name == finding.rule);
        (args.rules.is_empty() || among(&args.rules)) && !among(&args.skip)
    });
    let which = match (args.quiet, args.all) {
        (true, _) => Findings::Errors,
        (_, true) => Findings::All,
        _ => Findings::Screen,
    };
    output::answer(
        &context.global,
        &json!({"schema": SCHEMA, "server": server, "findings": findings}),
        || terminal::render(&discovery::findings(&server, tools, &findings, which)),
    )?;

    let of = |severity| findings.iter().filter(|finding| finding.severity == severity).count();
    let exceeded = args.max_warn.filter(|most| of(Severity::Warning) > *most);
    exceeded.iter().for_each(|most| {
        output::error(format!(
            "{}, and --max-warn is {most}",
            count(of(Severity::Warning), "warning")
        ))
    });
    Ok(if of(Severity::Error) > 0 || exceeded.is_some() { Exit::CheckFailed } else { Exit::Done })
}

/// The subject's name, its number of tools, and its findings. A suite's subject is that of its first variant that has one.
async fn all_findings(server: &ServerArgs) -> Result<(String, usize, Vec<Finding>)> {
    let mut control = match (server.suite(), server.subject()) {
        (Some(path), _) => suites::load(&path, &Overrides::default(), suites::Trust::default())?
            .suite
            .first_with_the_subject()
            .clone(),
        (_, Some(folder)) => folder.read(&Default::default(), false)?,
        (None, None) => {
            let found = Signals::listen()?.unless_interrupted(server.find()).await?;
            // A version in a file's name is no part of the name that users give the server.
            let versioned = found.name.rsplit_once('-').filter(|(_, end)| {
                server.name.is_none() && end.chars().all(|c| c.is_ascii_digit() || c == '.')
            });
            let name = versioned.map_or(&*found.name, |(name, _)| name);
            return Ok((
                name.to_owned(),
                found.listing.tools.len(),
                lint::lint(name, &found.listing),
            ));
        }
    };
    control.server.name = server.name.clone().unwrap_or(control.server.name);
    Ok((
        control.server.name.clone(),
        control.server.catalog.tools.len(),
        lint::lint_subject(&control),
    ))
}
