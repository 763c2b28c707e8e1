//! The labels that a job's judge is checked against.

use pickrate_core::job::JobId;
use pickrate_core::tally::Label;

use super::sql::sql;
use super::{Result, Store, jobs};

impl Store {
    /// Each labeller's latest answer for each run and question, the oldest first.
    pub(crate) async fn labels(&self, job: &JobId) -> Result<Vec<Label>> {
        let rows = self.db.all(sql!(
            "SELECT run, question, yes, labeller FROM labels WHERE sequence IN
                (SELECT max(sequence) FROM labels WHERE job = $1 GROUP BY run, question, labeller)
             ORDER BY sequence",
            job
        ));
        let label =
            |(run, question, yes, by): (i64, _, _, _)| Label { run: run as u32, question, yes, by };
        Ok(rows.await?.into_iter().map(label).collect())
    }

    /// Takes back what `by` last said of one run and question. What they said before that counts again.
    pub(crate) async fn remove_label(
        &self,
        job: &JobId,
        run: u32,
        question: &str,
        by: &str,
    ) -> Result<()> {
        let latest = "DELETE FROM labels WHERE sequence =
            (SELECT max(sequence) FROM labels WHERE job = $1 AND run = $2 AND question = $3 AND labeller = $4)";
        self.db.run(sql!(latest, job, run, question, by)).await?;
        self.db.run(jobs::revision(job)).await
    }

    /// Adds the labels in one transaction.
    pub(crate) async fn add_labels(&self, job: &JobId, labels: &[Label]) -> Result<()> {
        let insert =
            "INSERT INTO labels (job, run, question, labeller, yes) VALUES ($1, $2, $3, $4, $5)";
        self.db
            .transaction(|mut tx| async move {
                for Label { run, question, yes, by } in labels {
                    tx.run(sql!(insert, job, *run, &**question, &**by, *yes)).await?;
                }
                tx.run(jobs::revision(job)).await?;
                tx.commit().await
            })
            .await
    }
}
