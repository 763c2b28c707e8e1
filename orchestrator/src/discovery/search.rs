//! Puts each kind of query to the harnesses that can answer it.

use pickrate_core::discovery::search::{Arm, ArmResults, Query, SearchResults};
use pickrate_core::harness::{Agent, Discovery};
use pickrate_core::input::Problem;
use pickrate_core::server::ToolRef;
use pickrate_core::subject::Subject;
use pickrate_core::suite::ArmIndex;
use pickrate_core::suite::Suite;
use pickrate_core::text::{brief, count};
use pickrate_worker::Searched;

use super::Study;
use super::targets::SearchTarget;
use crate::error::{Error, Result};

pub(crate) struct Search<'a> {
    pub study: &'a Study,
    pub queries: &'a [Query],
    pub offline: bool,
    pub no_builtins: bool,
    /// Set when the queries came from a job's agents, of any harness. A query that cannot be run is then left out,
    /// since it is no mistake of the user's.
    pub lenient: bool,
}

/// One target's results for one kind of query, an entry for each variant. The error is the mode that it was in instead.
type Answer = Result<Vec<ArmResults>, Discovery>;

/// For each query, the tools that a harness returned or why it could not.
type Returned = Vec<Result<Vec<ToolRef>, String>>;

impl Search<'_> {
    pub(crate) async fn run(&self) -> Result<SearchResults> {
        if let Some(variant) =
            self.study.suite.variants.iter().find(|variant| variant.subject != Subject::Server)
        {
            return Err(Error::Usage(format!(
                "`search` ranks a server's tools, and variant `{}` has none: its subject is the {}; `pickrate see` shows what harnesses list of it",
                variant.name,
                variant.subject.noun()
            )));
        }
        let targets = self.study.targets(self.offline)?;
        let mut warnings: Vec<String> = targets.iter().filter_map(unchecked).collect();
        warnings.extend(Query::warn_of_lost_tabs(self.queries, &self.study.suite.variants[0]));
        let mut results: Vec<Vec<ArmResults>> = vec![Vec::new(); targets.len()];
        for (mode, what) in
            [(Discovery::Search, "keyword queries"), (Discovery::Code, "code-mode filters")]
        {
            let queries: Vec<&Query> = self
                .queries
                .iter()
                .filter(|query| query.is_filter() == (mode == Discovery::Code))
                .collect();
            if queries.is_empty() {
                continue;
            }
            let asked: Vec<SearchTarget> =
                targets.iter().map(|target| self.in_mode(target, mode)).collect();
            let answers = match self.offline {
                true => self.rank(&asked, mode, &queries, &mut warnings)?,
                false => self.ask(&asked, mode, &queries, &mut warnings).await?,
            };
            let mut reasons = Vec::new();
            let any = answers.iter().any(Result::is_ok);
            for ((target, answer), results) in asked.iter().zip(answers).zip(&mut results) {
                match answer {
                    Ok(arms) if results.is_empty() => *results = arms,
                    Ok(arms) => {
                        results.iter_mut().zip(arms).for_each(|(results, arm)| results.append(arm))
                    }
                    Err(Discovery::Code) if !self.lenient && mode == Discovery::Search => {
                        return Err(Error::Usage(refusal(target)));
                    }
                    Err(other) => reasons.push(other_mode(target, other, mode)),
                }
            }
            if !any && !self.lenient {
                return Err(Error::Usage(format!(
                    "no harness can run the {what}: {}",
                    reasons.join("; ")
                )));
            }
            warnings.extend((!reasons.is_empty()).then(|| {
                format!("The {what} were not put to every harness: {}.", reasons.join("; "))
            }));
        }
        if results.iter().all(Vec::is_empty) {
            return Err(Error::Usage(format!(
                "no harness can run these queries. {}",
                warnings.join(" ")
            )));
        }
        Ok(SearchResults::new(
            &self.study.suite.variants[0].server.name,
            self.offline,
            results,
            warnings,
        ))
    }

    /// Sets `target` up for `mode`, if its harness has such a mode. A named model is never forced into code mode.
    fn in_mode(&self, target: &SearchTarget, mode: Discovery) -> SearchTarget {
        let adjust = |mut agent: Agent| {
            let named = agent.model.name().is_some();
            let forced = agent.setup.discovery == Some(Discovery::Code);
            let own = agent.harness.manifest.mode_for(mode == Discovery::Search);
            if own.is_some() && !(named && (forced || mode == Discovery::Code)) {
                agent.setup.discovery = own;
            }
            Agent { without_builtins: self.no_builtins, ..agent }
        };
        SearchTarget { agent: target.agent.clone().map(adjust), ..target.clone() }
    }

    fn arm<'a>(&'a self, target: &SearchTarget, variant: usize) -> Arm<'a> {
        let suite @ Suite { variants, .. } = &self.study.suite;
        let decoys = suite.rivals(&variants[variant]).servers;
        let model = target.agent.as_ref().map(|agent| agent.model_name(&Default::default()));
        Arm {
            harness: target.harness.clone(),
            model,
            variant: &variants[variant],
            decoys,
            ranker: target.ranker.clone(),
            built_ins: !self.no_builtins,
        }
    }

    fn rank(
        &self,
        targets: &[SearchTarget],
        mode: Discovery,
        queries: &[&Query],
        warnings: &mut Vec<String>,
    ) -> Result<Vec<Answer>> {
        let answer = |target: &SearchTarget| match target
            .agent
            .as_ref()
            .map_or(Discovery::Search, Agent::expected_mode)
        {
            other if other != mode => Ok(Err(other)),
            _ if self.lenient && mode == Discovery::Code => Ok(Err(mode)),
            _ => (0..self.study.suite.variants.len())
                .map(|variant| self.arm(target, variant).rank(queries))
                .collect::<Result<_, _>>()
                .map(Ok),
        };
        let answers: Vec<Answer> = targets.iter().map(answer).collect::<Result<_, Problem>>()?;
        warnings.extend((mode == Discovery::Code && answers.iter().any(Result::is_ok)).then(
            || {
                "Offline, a regular expression is not matched against the TypeScript that Codex \
                 adds to each description."
                    .to_owned()
            },
        ));
        Ok(answers)
    }

    async fn ask(
        &self,
        targets: &[SearchTarget],
        mode: Discovery,
        queries: &[&Query],
        warnings: &mut Vec<String>,
    ) -> Result<Vec<Answer>> {
        let can = |target: &SearchTarget| {
            target.agent.clone().filter(|agent| {
                agent.harness.manifest.mode_for(mode == Discovery::Search).is_some()
            })
        };
        let mut suite = self.study.suite.clone();
        suite.variants.iter_mut().for_each(|variant| variant.setup.discovery = None);
        let ready = self.study.prepare(suite, targets.iter().filter_map(can).collect()).await?;
        let searched = ready
            .each_arm(async |ArmIndex { agent, variant }| {
                Ok(ready.probe(agent).search(variant, queries).await?)
            })
            .await?;

        let mut searched = searched.into_iter();
        let mut answer = |target: &SearchTarget| -> Result<Answer> {
            if can(target).is_none() {
                return Ok(Err(target
                    .agent
                    .as_ref()
                    .map_or(Discovery::Search, Agent::expected_mode)));
            }
            let mut arms = Vec::new();
            for searched in searched.by_ref().take(ready.suite.variants.len()).collect::<Vec<_>>() {
                match searched {
                    Searched::Found(found) => arms.push(found),
                    Searched::OtherMode(other) => return Ok(Err(other)),
                }
            }
            self.observe(target, queries, &arms, warnings).map(Ok)
        };
        targets.iter().map(&mut answer).collect()
    }

    /// Turns what a harness returned into results. A query that failed in any variant is left out
    /// of all, so that the variants stay paired.
    fn observe(
        &self,
        target: &SearchTarget,
        queries: &[&Query],
        arms: &[Returned],
        warnings: &mut Vec<String>,
    ) -> Result<Vec<ArmResults>> {
        let failure = |place: usize| arms.iter().find_map(|found| found[place].as_ref().err());
        let (ran, failed): (Vec<usize>, Vec<usize>) =
            (0..queries.len()).partition(|place| failure(*place).is_none());
        if let Some((place, cause)) =
            failed.first().and_then(|place| Some((*place, failure(*place)?)))
        {
            let query = brief(&queries[place].text, 100);
            let first = format!("{} could not run `{query}`: {cause}", target.harness);
            if !self.lenient {
                return Err(Error::Usage(first));
            }
            warnings
                .push(format!("{} failed, and left out. {first}", count(failed.len(), "script")));
        }
        let kept: Vec<&Query> = ran.iter().map(|place| queries[*place]).collect();
        let observe = |(variant, found): (usize, &Returned)| {
            let tools = |place: &usize| {
                let tools = found[*place].iter().flatten();
                tools.filter(|tool| !self.no_builtins || tool.server.is_some()).cloned().collect()
            };
            self.arm(target, variant).observe(&kept, ran.iter().map(tools).collect())
        };
        Ok(arms.iter().enumerate().map(observe).collect())
    }
}

fn unchecked(target: &SearchTarget) -> Option<String> {
    let ranker = target.ranker.as_ref().filter(|ranker| !ranker.is_checked())?;
    let checked = ranker.kind.checked_versions().join(", ");
    Some(format!(
        "The ranker was not checked against {ranker}, only {checked}, so what it ranks or explains may be wrong."
    ))
}

fn who(target: &SearchTarget) -> String {
    let model = target.agent.as_ref().and_then(|agent| agent.model.name());
    format!("{}{}", target.harness, model.map(|model| format!(" with {model}")).unwrap_or_default())
}

fn refusal(target: &SearchTarget) -> String {
    format!(
        "{} works in code mode: the model filters the list of tools with a script, and never sends keywords to a search. \
         Write the queries as `re:` or `js:` filters, or pass `--model sim` for a model that searches",
        who(target)
    )
}

fn other_mode(target: &SearchTarget, seen: Discovery, wanted: Discovery) -> String {
    let ranks = target
        .agent
        .as_ref()
        .is_some_and(|agent| agent.harness.manifest.dialect.ranks_in_scripts());
    let how = match (seen, wanted) {
        (_, Discovery::Code) if ranks => "takes keywords, and no filters",
        (Discovery::Code, Discovery::Code) => "cannot run scripts offline",
        (Discovery::Code, _) => "works in code mode",
        (_, Discovery::Code) => "is not in code mode",
        _ => "loads all tools up front",
    };
    format!("{} {how}", who(target))
}
