//! Connects to a suite's providers, judge and live server.

use std::collections::BTreeMap;
use std::sync::Arc;

use pickrate_core::suite::Suite;
use pickrate_worker::Timing;
use pickrate_worker::live::Connector;
use pickrate_worker::provider::{Providers, Upstream};

use super::check_secrets;
use crate::error::{Error, Result};
use crate::judge::Judge;

/// A suite's models and its live server, each with its credentials.
pub(crate) struct Models {
    /// Each agent's model, keyed by the agent's index.
    pub agents: BTreeMap<usize, Upstream>,
    pub judge: Option<Judge>,
    pub user: Option<Upstream>,
    pub live: Option<Arc<Connector>>,
}

impl Models {
    pub(crate) fn new(suite: &Suite, folder: &str, timing: Timing) -> Result<Self> {
        let (models, lacks) = Self::available(suite, folder, timing)?;
        lacks.into_iter().next().map_or(Ok(models), Err)
    }

    /// Sets up the models that this process has keys for, and returns an error for each of the others.
    pub(crate) fn available(
        suite: &Suite,
        folder: &str,
        timing: Timing,
    ) -> Result<(Self, Vec<Error>)> {
        let secrets = check_secrets(suite)?;
        let mut providers = Providers::new(&suite.prices, &secrets, timing);
        let mut lacks = Vec::new();
        let upstreams = suite.agents.iter().map(|agent| providers.upstream_of(agent)).enumerate();
        let mut agents: BTreeMap<_, _> = upstreams
            .filter_map(|(agent, upstream)| {
                Some((agent, upstream.map_err(|lack| lacks.push(lack.into())).ok()?))
            })
            .collect();
        let user =
            suite.user.as_ref().map(|model| providers.upstream(model)).transpose().unwrap_or_else(
                |lack| {
                    // No run can be made without its user.
                    agents.clear();
                    lacks.push(lack.into());
                    None
                },
            );
        let judge = Judge::new(suite, folder, &mut providers, timing)
            .map_err(|lack| lacks.push(lack.into()))
            .ok()
            .flatten();
        let live = suite
            .live
            .as_ref()
            .map(|live| Connector::new(&live.address, live.timeout, folder).map(Arc::new));
        Ok((Self { agents, judge, user, live: live.transpose()? }, lacks))
    }
}
