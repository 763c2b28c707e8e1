//! Where requests are allowed and charged.

use std::sync::Mutex;
use std::time::Duration;

use async_trait::async_trait;
use pickrate_core::wire::model::Usage;

use crate::lock;

/// A reason to stop the whole job. The run that met it goes back to the queue, and uses up no attempt.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Halt(pub String);

/// Where spend is checked and recorded, request by request, so that killed attempts still count.
#[async_trait]
pub trait Ledger: Send + Sync {
    /// Whether one more request may be made.
    async fn admit(&self) -> Result<(), Halt>;
    async fn charge(&self, charge: Charge) -> Result<(), Halt>;
    /// Records a charge for a caller that cannot wait.
    fn charge_later(&self, charge: Charge);

    /// Tells other workers that `provider` has asked for a wait.
    async fn pause(&self, _provider: &str, _time: Duration) -> Result<(), Halt> {
        Ok(())
    }

    async fn pause_left(&self, _provider: &str) -> Result<Option<Duration>, Halt> {
        Ok(None)
    }
}

/// A ledger for requests that belong to no job. It allows everything, and keeps its charges in memory.
#[derive(Default)]
pub struct Receipts(Mutex<Vec<Charge>>);

impl Receipts {
    pub fn all(&self) -> Vec<Charge> {
        lock(&self.0).clone()
    }
}

#[async_trait]
impl Ledger for Receipts {
    async fn admit(&self) -> Result<(), Halt> {
        Ok(())
    }

    async fn charge(&self, charge: Charge) -> Result<(), Halt> {
        self.charge_later(charge);
        Ok(())
    }

    fn charge_later(&self, charge: Charge) {
        lock(&self.0).push(charge);
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Charge {
    /// The model whose price is due, as `provider/model`, which is its key in a suite's `prices`.
    pub model: String,
    /// The model's name in the reply.
    pub answered_by: String,
    /// The tokens that the provider reported.
    pub usage: Usage,
    /// The reply broke off, failed or was abandoned, so the provider may bill more than it reported.
    pub broken: bool,
    /// The flex tier was asked for, and the whole reply did not name it.
    pub missed_flex: bool,
    /// `None` where the provider states no cost, and the model has no price.
    pub cost_usd: Option<f64>,
    /// The part of the cost that is an estimate. `None` where there is no price to estimate with.
    pub estimated_usd: Option<f64>,
    /// The date of the list of prices, if the cost comes from it.
    pub price_date: Option<&'static str>,
}
