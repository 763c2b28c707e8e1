//! The labels that a job's judge is checked against.

use pickrate_core::job::JobId;
use pickrate_core::labels::Label;

use super::{Result, Store, jobs};

impl Store {
    /// The oldest first.
    pub(crate) async fn labels(&self, job: &JobId) -> Result<Vec<Label>> {
        let rows = sqlx::query_as(
            "SELECT run, question, yes, labeller FROM labels WHERE job = $1 ORDER BY sequence",
        );
        let rows = rows.bind(&job.0).fetch_all(&self.pool).await?;
        Ok(rows
            .into_iter()
            .map(|(run, question, yes, by)| Label { run, question, yes, by })
            .collect())
    }

    /// All or none. Each replaces its labeller's earlier label of the same run and question.
    pub(crate) async fn add_labels(&self, job: &JobId, labels: &[Label]) -> Result<()> {
        let mut transaction = self.write().await?;
        for Label { run, question, yes, by } in labels {
            sqlx::query("DELETE FROM labels WHERE job = $1 AND run = $2 AND question = $3 AND labeller = $4")
                .bind(&job.0).bind(run).bind(question).bind(by).execute(&mut *transaction).await?;
            sqlx::query("INSERT INTO labels (job, run, question, labeller, yes) VALUES ($1, $2, $3, $4, $5)")
                .bind(&job.0).bind(run).bind(question).bind(by).bind(yes).execute(&mut *transaction).await?;
        }
        jobs::revise(&mut transaction, job).await?;
        Ok(transaction.commit().await?)
    }
}
