//! `doctor --live`: one small paid run of each agent, and one question each to the judge and the simulated user.

use std::sync::Arc;

use pickrate_core::harness::{Agent, Discovery};
use pickrate_core::job::JobId;
use pickrate_core::job::plan::Run;
use pickrate_core::results::likely_cause;
use pickrate_core::scoring::judge::{self, Question};
use pickrate_core::scoring::score::{Case, Score};
use pickrate_core::suite::Suite;
use pickrate_core::task::user::UserView;
use pickrate_core::text::count;
use pickrate_core::transcript::Ending;
use pickrate_reports::figures::dollars;
use pickrate_worker::provider::{Providers, Receipts, Secrets};
use pickrate_worker::{Sandbox, Timing, User, trial_suite};
use serde::Serialize;

use crate::coordinator::{AgentSetup, Coordinator};
use crate::error::{Error, Result};
use crate::judge::Judge;
use crate::{setup, store};

/// What a model's answers showed. `doctor --json` has it as a check's `live`.
#[derive(Default, Serialize)]
pub(super) struct Live {
    /// The model's name in the provider's reply.
    model: Option<String>,
    requests: usize,
    /// `None` if the model has no price.
    cost_usd: Option<f64>,
    /// `None` where that was not tried.
    tool_call: Option<bool>,
    tool_search: Option<bool>,
}

/// A live check: what it showed, and what to say of it as a success or a failure.
pub(super) type Checked = (Live, Result<String, String>);

impl Live {
    fn of_a_question(receipts: &Receipts) -> Self {
        Self {
            model: receipts.all().pop().map(|charge| charge.answered_by),
            ..Self::paid(receipts)
        }
    }

    fn who(&self) -> String {
        if self.requests == 0 { "it answered".to_owned() } else { self.bill() }
    }

    fn paid(receipts: &Receipts) -> Self {
        let charges = receipts.all();
        Self {
            requests: charges.len(),
            cost_usd: charges.iter().map(|charge| charge.cost_usd).sum(),
            ..Self::default()
        }
    }

    fn bill(&self) -> String {
        let cost = self.cost_usd.map_or("no known price".into(), |cost| dollars(Some(cost)));
        let model = self
            .model
            .as_deref()
            .filter(|name| !name.is_empty())
            .unwrap_or("a model that gave no name");
        format!("{model} answered {} for {cost}", count(self.requests, "request"))
    }
}

pub(super) async fn agent(
    coordinator: &Coordinator,
    sandbox: &Sandbox,
    suite: &Suite,
    agent: &Agent,
) -> Checked {
    let suite = &trial_suite(suite, agent);
    let receipts = Arc::new(Receipts::default());
    let id = &JobId(store::new_id());
    let run = coordinator.leased(id, sandbox, async |lease| {
        setup::check_host(suite, Some(sandbox.kind()), coordinator.allow_host)?;
        let upstream = Providers::new(&suite.prices, &Secrets::from_env(), coordinator.timing)
            .upstream(&agent.model)?;
        AgentSetup { coordinator, id, lease, sandbox, suite }
            .trial(upstream, receipts.clone())
            .await
    });
    let transcript = match run.await {
        Ok(transcript) => transcript,
        Err(error) => return (Live::paid(&receipts), Err(error.to_string())),
    };
    let run = Run { agent: 0, variant: 0, prompt: 0, repeat: 1 };
    let score = Case::new(suite, run, &transcript).score(Default::default());
    let searches =
        transcript.discovery != Some(Discovery::Eager) && transcript.main_turns().next().is_some();
    let live = Live {
        model: score.model.clone(),
        tool_call: Some(score.funnel.called).filter(|_| score.turns > 0),
        tool_search: Some(score.funnel.surfaced)
            .filter(|_| searches && (score.funnel.searched || !score.funnel.called)),
        ..Live::paid(&receipts)
    };
    let verdict = verdict(&live, &score, agent.caution(transcript.discovery));
    (live, verdict)
}

fn verdict(live: &Live, score: &Score, caution: Option<String>) -> Result<String, String> {
    let search = match live.tool_search {
        Some(true) => "tool search works",
        Some(false) => "tool search found nothing",
        None => "no tool search was needed",
    };
    match (&score.ending, &score.funnel.miss) {
        _ if score.funnel.called => Ok(format!("{}; a tool call works, and {search}", live.bill())),
        (Ending::Error(fault), _) => Err(format!(
            "{fault}. {}",
            caution.unwrap_or(
                "Check the model's name, and that it takes tools on this API; an agent's `api` \
                 picks another."
                    .into()
            )
        )),
        (_, miss) => Err(format!(
            "{}, but called no tool of the server, and {search}. {}",
            live.bill(),
            caution.or(miss.as_ref().map(|miss| likely_cause(score, miss))).unwrap_or_default()
        )),
    }
}

/// Asks a question whose answer is plainly yes. `None` if the suite has no judge.
pub(super) async fn judge(
    suite: &Suite,
    folder: &str,
    timing: Timing,
    allow_host: bool,
) -> Option<Checked> {
    let threshold = suite.judge.as_ref()?.threshold;
    let receipts = Receipts::default();
    let run = judge::Run {
        prompt: "Greet me.".into(),
        steps: Vec::new(),
        final_reply: "Hello!".into(),
        diff: None,
        verifier_output: None,
    };
    let question = Question { run, question: "Does the final reply greet the user?".into() };
    let asked = async {
        setup::check_host(suite, None, allow_host)?;
        let mut providers = Providers::new(&suite.prices, &Secrets::from_env(), timing);
        let judge = Judge::new(suite, folder, &mut providers, timing)?;
        let judge = judge.ok_or_else(|| Error::Usage("the suite has no judge".into()))?;
        judge.ask_afresh(&question, &receipts).await.map_err(Error::Machine)
    };
    let answer = asked.await;
    let live = Live::of_a_question(&receipts);
    let who = live.who();
    let verdict = match answer {
        Ok(yes) if yes >= threshold => Ok(format!("{who}, and said yes to a plain question")),
        Ok(_) => {
            Err(format!("{who}, but said no where the answer is plainly yes; use a stronger model"))
        }
        Err(error) => Err(error.to_string()),
    };
    Some((live, verdict))
}

/// `None` if no prompt has a goal for a model to play.
pub(super) async fn user(suite: &Suite, timing: Timing) -> Option<Checked> {
    let model = suite.user.as_ref()?;
    let receipts = Receipts::default();
    let asked = async {
        let model = Providers::new(&suite.prices, &Secrets::from_env(), timing).upstream(model)?;
        let view = UserView { goal: "Get a greeting in French.".into(), conversation: Vec::new() };
        let mut user =
            User::Simulated { model: Box::new(model), view, last_said: "Greet me.".into() };
        let answer = user.answer("In which language?", &receipts).await;
        answer.map_err(|error| Error::Machine(error.to_string()))
    };
    let answer = asked.await;
    let live = Live::of_a_question(&receipts);
    let verdict = match answer {
        Ok(Some(_)) => Ok(format!("{}, and replied to a plain question", live.who())),
        Ok(None) => {
            Err(format!("{}, but left a plain question open; use a stronger model", live.who()))
        }
        Err(error) => Err(error.to_string()),
    };
    Some((live, verdict))
}
