//! The model that writes prompts, for `init` and `import`.

use pickrate_core::discovery::starter::{Brief, Draft};
use pickrate_core::import::CommitBrief;
use pickrate_core::suite::model_named;
use pickrate_core::wire::model::{Api, Model, Provider};
use pickrate_worker::Timing;
use pickrate_worker::provider::{Providers, Receipts, Secrets, Upstream};

use super::output;
use crate::error::{Error, Result};

pub(super) struct Author {
    pub model: Model,
    pub api: Api,
    upstream: Upstream,
}

impl Author {
    /// Connects to the model `written`. With no suite to define providers, one that is not built in is taken to be the
    /// user's own, and to speak `own_api`.
    pub(super) fn new(written: &str, own_api: Api) -> Result<Self> {
        let own = written.split_once('/').map(|(name, _)| Provider::new(name, &[own_api]));
        let providers: Vec<Provider> = Provider::built_in().chain(own).collect();
        let model = model_named(written, &providers)
            .map_err(|cause| Error::Usage(format!("--model: {cause}")))?;
        let timing = Timing::from_env()?;
        let upstream =
            Providers::new(&Default::default(), &Secrets::from_env(), timing).upstream(&model)?;
        Ok(Self { api: model.apis()[0], model, upstream })
    }

    pub(super) async fn draft(&self, brief: &Brief) -> Result<Vec<Draft>> {
        output::note(format!("Asking {} for prompts.", self.model));
        let failed = |cause: &dyn std::fmt::Display| {
            Error::Machine(format!(
                "{} drafted no prompts, so nothing was written: {cause}",
                self.model
            ))
        };
        let reply =
            self.upstream.ask_for_json(|model| brief.request(model), &Receipts::default()).await;
        brief.read(&reply.map_err(|error| failed(&error))?).map_err(|cause| failed(&cause))
    }

    /// The request that a commit answers.
    /// `None` if the reply holds no request.
    pub(super) async fn request_for(&self, commit: &CommitBrief) -> Result<Option<String>> {
        let failed = |cause: &dyn std::fmt::Display| {
            Error::Machine(format!("{} wrote no prompt: {cause}", self.model))
        };
        let reply =
            self.upstream.ask_for_json(|model| commit.request(model), &Receipts::default()).await;
        Ok(CommitBrief::read(&reply.map_err(|error| failed(&error))?))
    }
}
