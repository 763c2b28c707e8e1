//! What all requests to providers go through: spend, the budget that stops a job, and waits that providers ask for.

use std::time::Duration;

use async_trait::async_trait;
use pickrate_core::job::JobId;
use pickrate_core::tally::Spend;
use pickrate_core::wire::model::Usage;
use pickrate_reports::figures::dollars;
use pickrate_worker::{Charge, Halt, Ledger};
use tokio::task::JoinHandle;

use super::sql::{row, sql};
use super::{Result, Store, StoreError};

/// A cap on each token count: more than any request has, and small enough that no sum overflows.
const MOST_TOKENS: u64 = 1 << 36;

/// The ledger as one run, or the judge, sees it.
#[derive(Clone)]
pub(crate) struct JobLedger {
    pub store: Store,
    pub job: JobId,
    /// The number of the run that spends. `None` for the judge.
    pub run: Option<u32>,
}

#[async_trait]
impl Ledger for JobLedger {
    async fn admit(&self) -> Result<(), Halt> {
        self.store.over_budget(&self.job).await.map_err(halt)?.map_or(Ok(()), Err)
    }

    async fn charge(&self, charge: Charge) -> Result<(), Halt> {
        self.write(charge).await.map_err(|error| Halt(error.to_string()))?.map_err(halt)
    }

    fn charge_later(&self, charge: Charge) {
        drop(self.write(charge));
    }

    async fn pause(&self, provider: &str, time: Duration) -> Result<(), Halt> {
        let pause = sql!(
            "INSERT INTO pauses (provider, ends) VALUES ($1, now_ms() + $2)
             ON CONFLICT (provider) DO UPDATE SET ends = excluded.ends WHERE pauses.ends < excluded.ends",
            provider, time
        );
        self.store.db.run(pause).await.map_err(halt)
    }

    async fn pause_left(&self, provider: &str) -> Result<Option<Duration>, Halt> {
        let left = self.store.db.column::<i64>(sql!(
            "SELECT ends - now_ms() FROM pauses WHERE provider = $1 AND ends > now_ms()",
            provider
        ));
        Ok(left
            .await
            .map_err(halt)?
            .pop()
            .map(|millis| Duration::from_millis(millis.max(1) as u64)))
    }
}

fn halt(error: StoreError) -> Halt {
    Halt(error.to_string())
}

impl JobLedger {
    /// Writes in a task of its own, so that the charge is stored even if the run ends meanwhile.
    fn write(&self, charge: Charge) -> JoinHandle<Result<()>> {
        let ledger = self.clone();
        self.store.charges.spawn(async move { ledger.append(&charge).await })
    }

    async fn append(&self, charge: &Charge) -> Result<()> {
        let Usage { input, output, cache_read, cache_write } = charge.usage;
        let [input, output, cache_read, cache_write] =
            [input, output, cache_read, cache_write].map(|tokens| tokens.min(MOST_TOKENS) as i64);
        let row = sql!(
            "INSERT INTO ledger (id, job, run, model, broken, cost_usd, input, output, cache_read, cache_write, estimated_usd, price_date, missed_flex)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13) ON CONFLICT DO NOTHING",
            rand::random::<i64>(), &self.job, self.run, &*charge.model, u32::from(charge.broken),
            charge.cost_usd, input, output, cache_read, cache_write, charge.estimated_usd, charge.price_date,
            u32::from(charge.missed_flex)
        );
        self.store.db.run(row).await
    }
}

impl Store {
    /// Says why no more may be spent on `job`, if so. A rerun of a baseline's configuration spends its parent's budget.
    pub(crate) async fn over_budget(&self, job: &JobId) -> Result<Option<Halt>> {
        let standing = sql!(
            "SELECT budget_usd,
                (SELECT sum(spent_usd) FROM jobs WHERE id = payer.id OR parent = payer.id),
                (SELECT model FROM ledger WHERE job IN (payer.id, $1) AND cost_usd IS NULL LIMIT 1)
             FROM jobs AS payer WHERE id = (SELECT coalesce(parent, id) FROM jobs WHERE id = $1) AND budget_usd IS NOT NULL", job
        );
        let standing: Option<(f64, f64, Option<String>)> = self.db.first(standing).await?;
        Ok(match standing {
            Some((_, _, Some(model))) => Some(Halt(format!(
                "the budget cannot be kept, since a reply from {model} used tokens that have no \
                 price; resume with `--budget none`, or give all four prices and start anew"
            ))),
            Some((budget, spent, None)) if spent >= budget => Some(Halt(format!(
                "the budget of {} is spent ({} so far); resume with a larger `--budget`",
                dollars(Some(budget)),
                dollars(Some(spent))
            ))),
            _ => None,
        })
    }

    /// Sums the job's ledger, and returns the agents' spend and the judge's.
    pub(super) async fn spend(&self, job: &JobId) -> Result<(Spend, Spend)> {
        let sums: Vec<Sums> = self.db.all(sql!(
            "SELECT run IS NULL AS is_judge, count(*) AS requests, CAST(sum(broken) AS BIGINT) AS broken,
                count(CASE WHEN broken = 1 AND estimated_usd IS NULL THEN 1 END) AS undercounted,
                CAST(sum(missed_flex) AS BIGINT) AS missed_flex,
                count(CASE WHEN estimated_usd > 0 THEN 1 END) AS estimated, sum(estimated_usd) AS estimated_usd,
                CAST(sum(input) AS BIGINT) AS input, CAST(sum(output) AS BIGINT) AS output,
                CAST(sum(cache_read) AS BIGINT) AS cache_read, CAST(sum(cache_write) AS BIGINT) AS cache_write,
                CASE WHEN count(cost_usd) = count(*) THEN sum(cost_usd) END AS cost_usd, max(price_date) AS price_date
             FROM ledger WHERE job = $1 GROUP BY 1",
            job
        )).await?;
        let of = |is_judge| {
            sums.iter()
                .find(|sums| sums.is_judge == is_judge)
                .map_or_else(Spend::nothing, Sums::spend)
        };
        Ok((of(false), of(true)))
    }
}

row! {
    struct Sums {
        is_judge: bool,
        requests: i64,
        broken: i64,
        undercounted: i64,
        missed_flex: i64,
        estimated: i64,
        estimated_usd: Option<f64>,
        input: i64,
        output: i64,
        cache_read: i64,
        cache_write: i64,
        cost_usd: Option<f64>,
        price_date: Option<String>,
    }
}

impl Sums {
    fn spend(&self) -> Spend {
        let [input, output, cache_read, cache_write] =
            [self.input, self.output, self.cache_read, self.cache_write].map(i64::unsigned_abs);
        Spend {
            requests: self.requests.unsigned_abs(),
            broken: self.broken.unsigned_abs(),
            undercounted: self.undercounted.unsigned_abs(),
            missed_flex: self.missed_flex.unsigned_abs(),
            tokens: Usage { input, output, cache_read, cache_write },
            cost_usd: self.cost_usd,
            estimated: self.estimated.unsigned_abs(),
            estimated_usd: self.estimated_usd.unwrap_or(0.0),
            price_date: self.price_date.clone(),
        }
    }
}
