//! Turns checks as they are written into [`Check`]s, with every name looked up.

use super::format::{self, TextOr};
use super::names::check_label;
use super::tools::{check_arguments, known_as, no_such_tool};
use super::{Variant, checks};
use crate::harness::BUILTIN;
use crate::input::{At, Globs, Problem, matcher};
use crate::server::catalog::Server;
use crate::task::check::{CORRECT, Calls, Check, Metric, ToolPattern, Want};
use crate::task::prompt::{Class, Prompt};
use crate::{limits, text};

const USED: &str = "used";
const PICKED: &str = "picked";
const SOLVED: &str = "solved";

pub(super) struct Resolver<'a> {
    raw: &'a format::Suite,
    root: At<'a>,
    server: &'a Server,
    variants: &'a [Variant],
    decoys: &'a [Server],
    /// The names of the metrics being resolved, the outermost first. A name that comes up again is a loop.
    open: Vec<&'a str>,
    /// How many checks the outermost open metric has so far.
    size: usize,
}

impl<'a> Resolver<'a> {
    pub(super) fn new(
        raw: &'a format::Suite,
        root: &At<'a>,
        server: &'a Server,
        variants: &'a [Variant],
        decoys: &'a [Server],
    ) -> Self {
        Self { raw, root: root.clone(), server, variants, decoys, open: Vec::new(), size: 0 }
    }

    pub(super) fn metrics(mut self, prompts: &[Prompt]) -> Result<Vec<Metric>, Problem> {
        let expects = prompts.iter().any(|prompt| !prompt.expect.is_empty());
        let has_tasks = prompts.iter().any(|prompt| prompt.task.is_some());
        let has_prompts = prompts.iter().any(|prompt| prompt.task.is_none());
        let mut metrics: Vec<Metric> = Vec::new();
        for (name, raw) in &self.raw.metrics {
            let at = self.root.key("metrics").key(name);
            check_label("a metric's name", name).map_err(|message| at.problem(message))?;
            if name == CORRECT {
                return Err(at.problem(
                    "`correct` is the metric of the prompts' `expect` items; choose another name",
                ));
            }
            self.size = 0;
            let check = self.metric(name, &at)?;
            if !expects && check.contains(&|check| *check == Check::Expected) {
                return Err(at.problem(
                    "this metric uses `correct`, and no prompt has an `expect` or a `tool`",
                ));
            }
            let mut metric = Metric::new(name, check, Want::None);
            if metric.is_of_tasks() && !has_tasks {
                return Err(at.problem("this metric uses `verified`, and the suite has no `tasks`"));
            }
            let is_the_headline = has_prompts && metrics.iter().all(Metric::is_of_tasks);
            metric.want = raw.want.unwrap_or(match (metric.is_of_tasks(), is_the_headline) {
                (true, _) => Want::Higher,
                (false, true) => Want::Use,
                (false, false) => Want::None,
            });
            metrics.push(metric);
        }
        let is_a_tool = self.variants.iter().any(|variant| variant.subject.is_a_tool());
        if is_a_tool && metrics.iter().all(Metric::is_of_tasks) {
            metrics.push(self.default_headline());
        }
        if has_tasks && !metrics.iter().any(Metric::is_of_tasks) {
            let name = if self.raw.metrics.contains_key(SOLVED) { "verified" } else { SOLVED };
            metrics.push(Metric::new(name, Check::Verified, Want::Higher));
        }
        metrics.extend(expects.then(|| Metric::new(CORRECT, Check::Expected, Want::Higher)));
        // The first is the headline: that of the prompts, or where there are only tasks, theirs.
        let headline = metrics.iter().position(|metric| metric.is_of_tasks() != has_prompts);
        let none = || {
            self.root.key("prompts").problem(
                "nothing is asked of these prompts' runs; add `metrics`, or give the prompts \
                 `expect`",
            )
        };
        metrics[..=headline.ok_or_else(none)?].rotate_right(1);
        Ok(metrics)
    }

    /// A run that is stopped at its first call shows what was picked, and not whether the server would have been used.
    fn default_headline(&self) -> Metric {
        match self
            .raw
            .agents
            .0
            .iter()
            .all(|agent| agent.stop == Some(crate::harness::Stop::FirstCall))
        {
            true => Metric::new(PICKED, Check::picked_first(), Want::Use),
            false => Metric::new(USED, Check::any_call(), Want::Use),
        }
    }

    /// The checks that a prompt's `tool` and `expect` keys ask for.
    pub(super) fn expectations(
        &mut self,
        raw: &format::Prompt,
        at: &At<'_>,
    ) -> Result<Vec<Check>, Problem> {
        self.size = 0;
        self.open = vec![CORRECT];
        let mut checks = self.parts(&raw.expect.0, &at.key("expect"))?;
        if !raw.tool.0.is_empty() {
            checks.insert(0, Check::called(self.patterns(&raw.tool.0, &at.key("tool"))?));
        }
        self.open.clear();
        if checks.iter().any(|check| check.contains(&|check| *check == Check::Verified)) {
            return Err(at
                .key("expect")
                .problem("`verified` belongs in a metric, and not in `expect`"));
        }
        Ok(checks)
    }

    fn metric(&mut self, name: &str, at: &At<'_>) -> Result<Check, Problem> {
        if let Some(start) = self.open.iter().position(|open| *open == name) {
            let path = self.open[start..].join(" → ");
            return Err(
                at.problem(format!("the metrics refer to each other in a loop: {path} → {name}"))
            );
        }
        let Some((name, raw)) = self.raw.metrics.get_key_value(name) else {
            return match name {
                CORRECT => Ok(Check::Expected),
                SOLVED => Ok(Check::Verified),
                USED if self.raw.metrics.is_empty() => Ok(Check::any_call()),
                PICKED if self.raw.metrics.is_empty() => Ok(Check::picked_first()),
                _ => Err(at.problem(no_such_metric(name, self.raw.metrics.keys()))),
            };
        };
        self.open.push(name);
        let check = self.check(raw, &self.root.key("metrics").key(name))?;
        self.open.pop();
        Ok(check)
    }

    fn part(&mut self, raw: &format::Check, at: &At<'_>) -> Result<Check, Problem> {
        match raw.want {
            Some(_) => Err(at
                .key("want")
                .problem("`want` belongs to a whole metric, not to a check within one")),
            None => self.check(raw, at),
        }
    }

    fn parts(&mut self, raw: &[format::Check], at: &At<'_>) -> Result<Vec<Check>, Problem> {
        raw.iter().enumerate().map(|(index, raw)| self.part(raw, &at.item(index))).collect()
    }

    fn check(&mut self, raw: &format::Check, at: &At<'_>) -> Result<Check, Problem> {
        self.size += 1;
        if self.size > limits::CHECKS_A_METRIC || self.open.len() > limits::YAML_DEPTH {
            let checks = limits::CHECKS_A_METRIC;
            let depth = limits::YAML_DEPTH;
            return Err(at.problem(format!(
                "a metric may hold {checks} checks, and refer to others {depth} deep"
            )));
        }
        let format::Check {
            called,
            in_order,
            searched,
            shell,
            reply,
            file,
            command,
            state,
            changed,
            verified,
            judge,
            not,
            all,
            any,
            metric,
            ..
        } = raw;
        if called.is_none() && (raw.with.is_some() || raw.times.is_some() || raw.failed.is_some()) {
            return Err(at.problem("`with`, `times` and `failed` stand beside `called`"));
        }
        match raw.first {
            Some(false) => {
                return Err(at.key("first").problem(
                    "`first: false` would change nothing; for a call that must not be the first, \
                     put `first: true` in a `not`",
                ));
            }
            Some(true) if called.is_none() || raw.times.is_some() => {
                return Err(at
                    .key("first")
                    .problem("`first` stands beside `called`, with no `times`"));
            }
            _ => {}
        }
        let simple = |key: &str, check: Option<Result<Check, String>>| {
            Some(check?.map_err(|message| at.key(key).problem(message)))
        };
        let list = |this: &mut Self, key: &str, raw: &[format::Check]| match raw {
            [] => Err(at.key(key).problem(format!("`{key}` is empty"))),
            raw => this.parts(raw, &at.key(key)),
        };
        let given = [
            called.as_ref().map(|names| self.calls(&names.0, raw, at)),
            in_order.as_ref().map(|steps| self.in_order(steps, &at.key("in_order"))),
            simple("searched", searched.as_ref().map(checks::searched)),
            simple("shell", shell.as_ref().map(checks::shell)),
            simple("reply", reply.as_ref().map(|raw| checks::text(raw).map(Check::Reply))),
            simple("file", file.as_ref().map(checks::file)),
            simple("command", command.as_ref().map(checks::command)),
            simple("state", state.as_ref().map(|wanted| checks::state(wanted, self.variants))),
            simple(
                "changed",
                changed.as_ref().map(|paths| Globs::new(&paths.0).map(Check::Changed)),
            ),
            simple("verified", verified.map(checks::verified)),
            judge.as_ref().map(|question| match question.trim() {
                "" => Err(at.key("judge").problem("the question for the judge is empty")),
                question => Ok(Check::Judge(question.to_owned())),
            }),
            not.as_ref()
                .map(|raw| self.part(raw, &at.key("not")).map(|check| Check::Not(check.into()))),
            all.as_ref().map(|raw| list(self, "all", raw).map(Check::All)),
            any.as_ref().map(|raw| list(self, "any", raw).map(Check::Any)),
            metric.as_ref().map(|name| self.metric(name, &at.key("metric"))),
        ];
        let mut given = given.into_iter().flatten();
        match (given.next(), given.next()) {
            (Some(check), None) => check,
            _ => Err(at.problem(
                "a check is exactly one of called, in_order, searched, shell, reply, file, command, state, changed, verified, judge, not, all, any and metric; \
                 join several with `all` or `any`",
            )),
        }
    }

    fn calls(&self, names: &[String], raw: &format::Check, at: &At<'_>) -> Result<Check, Problem> {
        let tools = self.patterns(names, &at.key("called"))?;
        let (min, max) = raw
            .times
            .as_ref()
            .map_or(Ok((1, None)), checks::times)
            .map_err(|message| at.key("times").problem(message))?;
        let with = raw.with.clone().unwrap_or_default();
        let own: Option<Vec<&str>> = tools
            .iter()
            .map(|tool| if let ToolPattern::Own(name) = tool { name.as_deref() } else { None })
            .collect();
        let named = own.map_or(Ok(()), |tools| check_arguments(&with, &tools, self.variants));
        named.and(matcher::validate(&with)).map_err(|message| at.key("with").problem(message))?;
        Ok(Check::Called(Calls {
            tools,
            with,
            failed: raw.failed,
            first: raw.first.is_some(),
            min,
            max,
        }))
    }

    fn in_order(&mut self, steps: &[TextOr<format::Check>], at: &At<'_>) -> Result<Check, Problem> {
        let mut calls = Vec::new();
        for (index, step) in steps.iter().enumerate() {
            let at = at.item(index);
            calls.push(match step {
                TextOr::Text(name) => {
                    Check::called(vec![self.pattern(name).map_err(|message| at.problem(message))?])
                }
                TextOr::Other(raw)
                    if (raw.called.is_some() || raw.shell.is_some()) && raw.times.is_none() =>
                {
                    self.part(raw, &at)?
                }
                TextOr::Other(_) => {
                    return Err(
                        at.problem("a step is a tool's name, `shell`, or `called` with no `times`")
                    );
                }
            });
        }
        if calls.len() < 2 {
            Err(at.problem("`in_order` lists two calls or more"))
        } else {
            Ok(Check::InOrder(calls))
        }
    }

    fn patterns(&self, names: &[String], at: &At<'_>) -> Result<Vec<ToolPattern>, Problem> {
        if names.is_empty() {
            return Err(
                at.problem("`called` names no tool; write `\"*\"` for any tool of the server")
            );
        }
        let pattern = |(index, name): (usize, &String)| {
            self.pattern(name).map_err(|m| at.item(index).problem(m))
        };
        names.iter().enumerate().map(pattern).collect()
    }

    fn pattern(&self, name: &str) -> Result<ToolPattern, String> {
        let some = |tool: &str| (tool != "*").then(|| tool.to_owned());
        let Some((server, tool)) =
            name.split_once('/').filter(|_| known_as(self.variants, name).is_none())
        else {
            return self.own(name);
        };
        if server == BUILTIN {
            return Ok(ToolPattern::Builtin(some(tool)));
        }
        if server == self.server.name {
            return self.own(tool);
        }
        let decoy = self.decoys.iter().find(|decoy| decoy.name == server).ok_or_else(|| {
            let known = self
                .decoys
                .iter()
                .map(|decoy| decoy.name.as_str())
                .chain([&*self.server.name, BUILTIN]);
            format!("the suite has no server `{server}`; {}", text::suggest(server, known))
        })?;
        match tool == "*" || decoy.catalog.tool(tool).is_some() {
            true => Ok(ToolPattern::Decoy { server: server.to_owned(), tool: some(tool) }),
            false => Err(no_such_tool(
                &format!("the catalog of `{server}`"),
                tool,
                decoy.catalog.names(),
            )),
        }
    }

    fn own(&self, name: &str) -> Result<ToolPattern, String> {
        if !self.variants.iter().any(|variant| variant.subject.is_a_tool()) {
            return Err("the suite has no tool under test; for one of the harness's own, write \
                        `builtin/NAME`"
                .into());
        }
        if name == "*" {
            return Ok(ToolPattern::Own(None));
        }
        let all_names = self.variants.iter().flat_map(|variant| variant.server.catalog.names());
        let known = known_as(self.variants, name)
            .ok_or_else(|| no_such_tool("the catalog", name, all_names))?;
        // A replacement catalog that only renamed the tool would otherwise score zero, and look like a loss.
        let unexplained = |variant: &&Variant| {
            let raw = self.raw.variants.get(&variant.name).and_then(Option::as_ref);
            let replaced = raw.filter(|raw| raw.replaces_the_tools());
            replaced.is_some_and(|raw| {
                !raw.renamed.contains_key(known) && !raw.tools.contains_key(known)
            }) && !variant.serves(known)
        };
        match self
            .variants
            .iter()
            .find(unexplained)
            .filter(|_| self.server.catalog.tool(known).is_some())
        {
            None => Ok(ToolPattern::Own(Some(known.to_owned()))),
            Some(variant) => Err(format!(
                "the catalog of variant `{}` lacks `{known}`; say what became of it there, \
                 with `renamed: {{{known}: NEW_NAME}}` or `renamed: {{{known}: null}}`",
                variant.name
            )),
        }
    }
}

pub(crate) fn no_such_metric<'a>(name: &str, known: impl Iterator<Item = &'a String>) -> String {
    format!("no metric is called `{name}`; {}", text::suggest(name, known.map(String::as_str)))
}

/// The place of the metric that a class goes by: the first, or for tasks the first that is verified.
pub(super) fn headline(metrics: &[Metric], class: Class) -> usize {
    metrics.iter().position(|metric| class == Class::Task && metric.is_of_tasks()).unwrap_or(0)
}
