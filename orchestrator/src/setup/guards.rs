//! What must hold before a job may start or go on. None of it needs an engine or costs a request.

use std::collections::HashSet;

use pickrate_core::folder::Content;
use pickrate_core::job::SandboxKind;
use pickrate_core::subject::Subject;
use pickrate_core::suite::{JudgeBy, Suite};
use pickrate_core::text::{brief, count};
use pickrate_core::wire::model::Model;
use pickrate_worker::provider::{Prices, Secrets};

use crate::error::{Error, Result};

/// Refuses a suite that holds a key, in its own text or in any file that a run gets.
pub(crate) fn check_secrets(suite: &Suite) -> Result<Secrets> {
    let secrets = Secrets::from_env();
    let holds_a_key = |content: &Content| {
        let Some(bytes) = content.bytes() else { return false };
        // Windows' shells save text as UTF-16, in which a key's letters have zeros between them.
        secrets.are_in(bytes)
            || secrets.are_in(&Vec::from_iter(bytes.iter().copied().filter(|byte| *byte != 0)))
    };
    let mut seen = HashSet::new();
    let mut distinct = suite.files().filter(|(_, content)| seen.insert(content.digest()));
    let holder = match distinct.find(|(_, content)| holds_a_key(content)) {
        Some((path, _)) => format!("the file `{path}`"),
        None if serde_json::to_vec(suite).is_ok_and(|frozen| secrets.are_in(&frozen)) => {
            "the suite or one of its files".to_owned()
        }
        None => return Ok(secrets),
    };
    Err(Error::Usage(format!(
        "{holder} holds the value of an API key, which would be stored and shown to the agent; take it out"
    )))
}

/// Refuses a suite that would run anything of its choosing on the host, unless the user allows that: a suite may come
/// from a pull request. `sandbox` is `None` where no agent will run.
pub(crate) fn check_host(
    suite: &Suite,
    sandbox: Option<SandboxKind>,
    allow_host: bool,
) -> Result<()> {
    let judge = suite.judge.iter().filter(|judge| matches!(judge.by, JudgeBy::Command(_)));
    let mut needs: Vec<String> = judge
        .map(|judge| format!("the judge is the {}", brief(&judge.by.to_string(), 120)))
        .collect();
    if sandbox.is_some() {
        needs.extend(
            suite.live.iter().map(|_| "the live server is called from a process".to_owned()),
        );
        needs.extend(
            suite.builds.keys().map(|_| "a task's Dockerfile is built, with a network,".to_owned()),
        );
        let is_networked = suite.workspaces().any(|workspace| workspace.has_network());
        needs.extend(is_networked.then(|| {
            "a workspace with a network lets the agent reach whatever can be reached by a container"
                .to_owned()
        }));
    }
    if sandbox == Some(SandboxKind::Process) {
        if let Some(image) = suite.workspaces().find_map(|workspace| workspace.image.as_ref()) {
            return Err(Error::Usage(format!(
                "the process sandbox cannot run in the workspace's image `{image}`; use containers"
            )));
        }
        needs.extend(suite.needs_a_shell().then(|| {
            "in the process sandbox, a task, the workspace's set-up, the checks' commands or a server would run"
                .to_owned()
        }));
        // A baseline file brings its own copy of each manifest, so the name alone proves nothing.
        let bundled = pickrate_worker::harnesses::bundled();
        let is_ours = |harness: &pickrate_core::harness::Harness| {
            let launch = |manifest: &pickrate_core::harness::Manifest| {
                (
                    manifest.command.clone(),
                    manifest.warm_up.clone(),
                    manifest.env.clone(),
                    manifest.config.clone(),
                    manifest.mcp.clone(),
                    manifest.discovery.clone(),
                )
            };
            harness.is_builtin()
                && harness.manifest.plugins.is_none()
                && bundled.iter().any(|manifest| launch(manifest) == launch(&harness.manifest))
        };
        let real = suite.agents.iter().filter(|agent| !is_ours(&agent.harness));
        needs.extend(
            real.map(|agent| {
                format!("in the process sandbox, {} would have a shell", agent.harness)
            }),
        );
        let setups = suite
            .agents
            .iter()
            .map(|a| (&a.name, &a.setup))
            .chain(suite.variants.iter().map(|v| (&v.name, &v.setup)));
        let own = setups.filter(|(_, setup)| setup.reaches_the_host());
        needs.extend(own.map(|(name, _)| {
            format!(
                "in the process sandbox, the env, args, settings or files of `{name}` could run a \
                 command"
            )
        }));
    }
    match needs.first().filter(|_| !allow_host) {
        Some(need) => Err(Error::Usage(format!(
            "{need} on this machine; pass --allow-host if you trust the suite"
        ))),
        None => Ok(()),
    }
}

/// Refuses a budget if a model's spend could not be counted, since the budget could then not be kept.
pub(crate) fn check_budget(suite: &Suite, budget_usd: Option<f64>) -> Result<()> {
    suite
        .models()
        .filter(|_| budget_usd.is_some())
        .try_for_each(|model| check_price(suite, model, "--budget"))
}

/// Refuses a model whose cost could not be counted, which `flag` needs.
pub(crate) fn check_price(suite: &Suite, model: &Model, flag: &str) -> Result<()> {
    let Model::Hosted { provider, .. } = model else { return Ok(()) };
    let price = suite.prices.get(&model.to_string());
    let missing = match (provider.name.as_str(), price) {
        // OpenRouter states the cost of every reply.
        ("openrouter", _) => return Ok(()),
        _ if Prices::is_listed(model) => return Ok(()),
        (_, None) => "a price",
        // These providers need cache prices: they cache without being asked, or the harnesses ask them to.
        ("anthropic" | "google" | "openai", Some(price)) if price.cache_read.is_none() => {
            "a `cache_read` price"
        }
        ("anthropic" | "openai", Some(price)) if price.cache_write.is_none() => {
            "a `cache_write` price"
        }
        _ => return Ok(()),
    };
    Err(Error::Usage(format!(
        "{flag} needs {missing} for {model}; under the suite's `prices`, in dollars a million tokens, write\n  \
             {model}: {{input: …, output: …, cache_read: …, cache_write: …}}"
    )))
}

/// Checks that each stubbed tool with no replies can be given a result that fits its `outputSchema`. A harness fails a
/// call whose result does not fit, and the agent would get the blame.
pub(crate) fn check_results(suite: &Suite) -> Result<()> {
    let own = suite
        .variants
        .iter()
        .filter(|variant| {
            variant.subject != Subject::Server || (suite.live.is_none() && suite.inside.is_none())
        })
        .map(|variant| {
            let has_replies =
                |tool: &str| variant.replies.tools.contains_key(variant.control_name(tool));
            (
                &variant.server,
                Vec::from_iter(variant.server.catalog.names().filter(|tool| has_replies(tool))),
            )
        });
    let rivals = suite.variants.iter().map(|variant| suite.rivals(variant));
    let decoys = rivals.flat_map(|own| own.servers.iter().map(move |decoy| (own, decoy))).map(
        |(own, decoy)| {
            let replies = own.replies.get(&decoy.name).into_iter();
            (
                decoy,
                Vec::from_iter(
                    replies.flat_map(|replies| replies.tools.keys()).map(String::as_str),
                ),
            )
        },
    );
    for (server, with_replies) in own.chain(decoys) {
        for tool in server.catalog.tools.iter().filter(|tool| !with_replies.contains(&tool.name()))
        {
            if let Some(cause) = pickrate_stubs::mcp::no_default_result(tool) {
                return Err(Error::Usage(format!(
                    "pickrate cannot make up a result that fits the `outputSchema` of `{}/{}` ({cause}); \
                     give the tool `replies`, or the schema `examples`",
                    server.name,
                    tool.name()
                )));
            }
        }
    }
    Ok(())
}

/// Returns warnings of the prompts that a harness will not pass to the model as they are.
pub(crate) fn special_prompts(suite: &Suite) -> Vec<String> {
    let mut warnings = Vec::new();
    for harness in suite.agents.iter().map(|agent| &agent.harness) {
        for special in &harness.manifest.special_prompts {
            let ids: Vec<&str> = suite
                .prompts
                .iter()
                .filter(|p| special.matches(&p.text))
                .map(|p| p.id.as_str())
                .collect();
            let affected = count(ids.len(), "prompt");
            let list = brief(&ids.join(", "), 200);
            let warning = format!(
                "{harness} {}, so {affected} may not reach the model just as written: {list}",
                special.effect
            );
            if !ids.is_empty() && !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
    }
    warnings
}
