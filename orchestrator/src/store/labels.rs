//! The labels that a job's judge is checked against.

use pickrate_core::job::JobId;
use pickrate_core::tally::Label;

use super::sql::{Sql, sql};
use super::{Result, Store, jobs};

impl Store {
    /// The job's labels, the oldest first.
    pub(crate) async fn labels(&self, job: &JobId) -> Result<Vec<Label>> {
        let rows = self.db.all(sql!(
            "SELECT run, question, yes, labeller FROM labels WHERE job = $1 ORDER BY sequence",
            job
        ));
        let label =
            |(run, question, yes, by): (i64, _, _, _)| Label { run: run as u32, question, yes, by };
        Ok(rows.await?.into_iter().map(label).collect())
    }

    /// Takes back what `by` said of one run and question.
    pub(crate) async fn remove_label(
        &self,
        job: &JobId,
        run: u32,
        question: &str,
        by: &str,
    ) -> Result<()> {
        self.db.run(removal(job, run, question, by)).await?;
        self.db.run(super::jobs::revision(job)).await
    }

    /// Adds the labels in one transaction. Each replaces its labeller's earlier label of the same run and question.
    pub(crate) async fn add_labels(&self, job: &JobId, labels: &[Label]) -> Result<()> {
        self.db.transaction(|mut tx| async move {
            for Label { run, question, yes, by } in labels {
                let run = *run;
                let question = &**question;
                let by = &**by;
                tx.run(removal(job, run, question, by)).await?;
                tx.run(sql!("INSERT INTO labels (job, run, question, labeller, yes) VALUES ($1, $2, $3, $4, $5)", job, run, question, by, *yes)).await?;
            }
            tx.run(jobs::revision(job)).await?;
            tx.commit().await
        }).await
    }
}

fn removal(job: &JobId, run: u32, question: &str, by: &str) -> Sql {
    sql!(
        "DELETE FROM labels WHERE job = $1 AND run = $2 AND question = $3 AND labeller = $4",
        job,
        run,
        question,
        by
    )
}
