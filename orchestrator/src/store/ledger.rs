//! Spend, and the budget that stops a job.

use async_trait::async_trait;
use pickrate_core::job::JobId;
use pickrate_core::model::Usage;
use pickrate_core::results::Spend;
use pickrate_reports::figures::dollars;
use pickrate_worker::{Charge, Halt, Ledger};

use sqlx::Row;

use super::{Result, Store, StoreError};

/// More than any request has, and little enough that no sum overflows.
const MOST_TOKENS: u64 = 1 << 36;

/// The ledger as one run, or the judge, sees it.
#[derive(Clone)]
pub(crate) struct JobLedger {
    pub store: Store,
    pub job: JobId,
    /// `None` for the judge.
    pub run: Option<u32>,
}

#[async_trait]
impl Ledger for JobLedger {
    async fn admit(&self) -> Result<(), Halt> {
        self.store.over_budget(&self.job).await.map_err(halt)?.map_or(Ok(()), Err)
    }

    async fn charge(&self, charge: Charge) -> Result<(), Halt> {
        // In a task of its own, so that it is written even if the run ends meanwhile.
        let ledger = self.clone();
        let written = tokio::spawn(async move { ledger.append(&charge).await });
        written.await.map_err(|error| Halt(error.to_string()))?.map_err(halt)
    }
}

fn halt(error: StoreError) -> Halt {
    Halt(error.to_string())
}

impl JobLedger {
    async fn append(&self, charge: &Charge) -> Result<()> {
        let Usage { input, output, cache_read, cache_write } = charge.usage;
        let mut transaction = self.store.write().await?;
        let insert = sqlx::query(
            "INSERT INTO ledger (job, run, model, broken, cost_usd, input, output, cache_read, cache_write)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
        );
        let insert = insert
            .bind(&self.job.0)
            .bind(self.run)
            .bind(&charge.model)
            .bind(charge.broken)
            .bind(charge.cost_usd);
        let counts =
            [input, output, cache_read, cache_write].map(|tokens| tokens.min(MOST_TOKENS) as i64);
        counts
            .into_iter()
            .fold(insert, |insert, tokens| insert.bind(tokens))
            .execute(&mut *transaction)
            .await?;
        let total =
            sqlx::query("UPDATE jobs SET spent_usd = spent_usd + coalesce($2, 0) WHERE id = $1");
        total.bind(&self.job.0).bind(charge.cost_usd).execute(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }
}

impl Store {
    /// Why no more may be spent on `job`. A rerun of a baseline's configuration spends its parent's budget.
    pub(crate) async fn over_budget(&self, job: &JobId) -> Result<Option<Halt>> {
        let standing = sqlx::query_as(
            "SELECT budget_usd,
                (SELECT sum(spent_usd) FROM jobs WHERE id = payer.id OR parent = payer.id),
                (SELECT model FROM ledger WHERE job IN (payer.id, $1) AND cost_usd IS NULL LIMIT 1)
             FROM jobs AS payer WHERE id = (SELECT coalesce(parent, id) FROM jobs WHERE id = $1) AND budget_usd IS NOT NULL",
        );
        let standing: Option<(f64, f64, Option<String>)> =
            standing.bind(&job.0).fetch_optional(&self.pool).await?;
        Ok(match standing {
            Some((_, _, Some(model))) => Some(Halt(format!(
                "the budget cannot be kept, since a reply from {model} gave no token counts or used tokens that have no \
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

    pub(crate) async fn set_budget(&self, job: &JobId, budget_usd: Option<f64>) -> Result<()> {
        sqlx::query("UPDATE jobs SET budget_usd = $2 WHERE id = $1")
            .bind(&job.0)
            .bind(budget_usd)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// The agents' and the judge's.
    pub(super) async fn spend(&self, job: &JobId) -> Result<(Spend, Spend)> {
        let sums = sqlx::query(
            "SELECT run IS NULL AS judge, count(*) AS requests, sum(broken) AS broken, sum(input) AS input,
                sum(output) AS output, sum(cache_read) AS cache_read, sum(cache_write) AS cache_write,
                CASE WHEN count(cost_usd) = count(*) THEN sum(cost_usd) END AS cost_usd
             FROM ledger WHERE job = $1 GROUP BY 1",
        );
        let mut spend =
            [Spend { requests: 0, broken: 0, tokens: Usage::default(), cost_usd: Some(0.0) }; 2];
        for row in sums.bind(&job.0).fetch_all(&self.pool).await? {
            let sum = |column| row.try_get::<u64, _>(column);
            let tokens = Usage {
                input: sum("input")?,
                output: sum("output")?,
                cache_read: sum("cache_read")?,
                cache_write: sum("cache_write")?,
            };
            spend[sum("judge")? as usize] = Spend {
                requests: sum("requests")?,
                broken: sum("broken")?,
                tokens,
                cost_usd: row.try_get("cost_usd")?,
            };
        }
        Ok(spend.into())
    }
}
