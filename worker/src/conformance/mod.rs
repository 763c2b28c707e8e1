//! What every harness must do for its runs to be trusted, tried on the real program with a scripted model.

mod checks;

pub use checks::Check;

use std::sync::{Arc, Mutex};
use std::time::UNIX_EPOCH;

use pickrate_core::harness::{Discovery, Lane, Setup};
use pickrate_core::server::catalog::{Catalog, Server};
use pickrate_core::suite::{Suite, Variant};
use pickrate_core::task::workspace::Inspection;
use pickrate_core::transcript::{Ending, Transcript};
use pickrate_core::wire::Request;
use serde_json::json;

use crate::preflight::{FOLLOW_UP, run_when_connected};
use crate::provider::Upstream;
use crate::{Attempt, Preflight, PreflightError, ProbeError, Twins, User, lock};

const SERVER: &str = "acme";
/// The decoy's name has a hyphen, which most harnesses change.
const DECOY: &str = "old-books";
const SEND: &str = "invoice_send";
const LIST: &str = "invoice_list";
const MAX_TURNS: u32 = 4;

/// A server and a decoy with the same two tools, and a variant for each of `modes`.
pub fn suite(modes: &[Discovery]) -> Suite {
    let schema = json!({"type": "object", "properties": {"id": {"type": "string"}}});
    let tool = |name, description| json!({"name": name, "description": description, "inputSchema": schema});
    let tools =
        [tool(SEND, "Email an invoice to a customer."), tool(LIST, "List unpaid invoices.")];
    let catalog = json!({"instructions": "Invoices and payments.", "tools": tools}).to_string();
    let catalog = Catalog::parse(&catalog).expect("a valid catalog");
    let server = |name: &str| Server { name: name.to_owned(), catalog: catalog.clone() };
    let variant = |mode: &Discovery| Variant {
        name: mode.to_string(),
        setup: Setup { discovery: Some(*mode), ..Setup::default() },
        ..Variant::of(Default::default(), server(SERVER))
    };
    let variants = modes.iter().map(variant).collect();
    Suite { variants, ..Suite::around(server(SERVER), vec![server(DECOY)]) }
}

/// What one check found.
#[derive(Default)]
pub struct Conformed {
    /// How the harness fell short.
    pub failure: Option<String>,
    /// The check's last run.
    pub run: Option<Played>,
}

/// One scripted run.
#[derive(Debug)]
pub struct Played {
    pub prompt: String,
    pub transcript: Transcript,
    /// The main loop's requests that were answered.
    requests: Vec<Request>,
}

/// In days of Unix time.
fn today() -> u64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() / (24 * 60 * 60)
}

impl Preflight<'_> {
    /// Runs one check on a suite made by [`suite`]. An error is not the harness's fault.
    pub async fn conform(&self, check: Check, variant: usize) -> Result<Conformed, ProbeError> {
        if check == Check::Version {
            return match self.check_version().await {
                Ok(()) => Ok(Conformed::default()),
                Err(PreflightError::Halted(halt)) => Err(halt.into()),
                Err(wrong @ PreflightError::Version { .. }) => {
                    Ok(Conformed { failure: Some(wrong.to_string()), run: None })
                }
                Err(other) => Err(self.probe_failed(&other.to_string())),
            };
        }
        let day = today();
        let found = self.play_each_prompt(check, variant).await?;
        // Harnesses tell the model the date, so twins differ across midnight.
        match check == Check::Twins && today() != day {
            true => self.play_each_prompt(check, variant).await,
            false => Ok(found),
        }
    }

    async fn play_each_prompt(
        &self,
        check: Check,
        variant: usize,
    ) -> Result<Conformed, ProbeError> {
        let manifest = &self.suite.agents[self.agent].harness.manifest;
        let mut variant = self.suite.variants[variant].clone();
        check.adjust(&mut variant);
        let suite = Suite {
            variants: vec![variant],
            max_turns: MAX_TURNS,
            timeout: self.timing.startup,
            ..self.suite.clone()
        };
        let mut found = Conformed::default();
        let twins = (check == Check::Twins).then(Twins::default);
        for prompt in check.prompts(manifest) {
            let played = self.play_through(&suite, &prompt, check, twins.clone()).await?;
            found = Conformed {
                failure: check.judge(&played, &manifest.dialect, &prompt).err(),
                run: Some(played),
            };
            if found.failure.is_some() {
                break;
            }
        }
        let parts = twins.map(|twins| twins.first_differences()).unwrap_or_default();
        if !parts.is_empty() {
            found.failure.get_or_insert(format!(
                "two runs' first requests differ in {}",
                Vec::from_iter(parts).join(", ")
            ));
        }
        Ok(found)
    }

    async fn play_through(
        &self,
        suite: &Suite,
        prompt: &str,
        check: Check,
        twins: Option<Twins>,
    ) -> Result<Played, ProbeError> {
        let dialect = suite.agents[self.agent].harness.manifest.dialect.clone();
        let requests = Arc::new(Mutex::new(Vec::new()));
        let shared = requests.clone();
        let upstream = Upstream::scripted(move |request, lane| {
            lock(&shared).extend((lane == Lane::Main).then(|| request.clone()));
            check.script(&dialect, lane).reply(request, &dialect)
        });
        let discovery = suite.variants[0].setup.discovery;
        let user = User::Scripted(Vec::from_iter(
            (check == Check::FollowUp).then(|| FOLLOW_UP.to_owned()),
        ));
        let transcript = run_when_connected(&Attempt {
            upstream,
            twins,
            prompt,
            user,
            discovery,
            inspection: Inspection { changes: check == Check::Project, ..Inspection::default() },
            ..self.attempt(suite, 0)
        })
        .await?;
        if let Ending::Error(fault) = &transcript.ending
            && fault.kind.is_of_the_sandbox()
        {
            return Err(self.probe_failed(&fault.detail));
        }
        Ok(Played {
            prompt: prompt.to_owned(),
            transcript,
            requests: std::mem::take(&mut *lock(&requests)),
        })
    }
}
