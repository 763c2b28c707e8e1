//! Leases: which processes are alive, and so whose runs and containers must be left alone.

use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::time::Duration;

use pickrate_core::job::{JobId, RunId};
use tokio_util::task::AbortOnDropHandle;

use super::queue::{attempt_label, put_back};
use super::{Result, Store, new_id, now};

/// This process's hold on a job. It is renewed until it is dropped.
pub(crate) struct Lease {
    worker: String,
    _renewal: AbortOnDropHandle<()>,
}

impl Lease {
    pub(crate) fn worker(&self) -> &str {
        &self.worker
    }

    /// The attempt label of its set-up checks' containers, which belong to no run.
    pub(crate) fn check_label(&self) -> String {
        check_label(&self.worker)
    }
}

fn check_label(worker: &str) -> String {
    format!("check.{worker}")
}

#[derive(sqlx::FromRow)]
struct Worker {
    id: String,
    job: String,
    machine: String,
    pid: u32,
    lease_until: i64,
}

impl Store {
    pub(crate) async fn lease(&self, job: &JobId, period: Duration) -> Result<Lease> {
        let worker = new_id();
        self.renew(&worker, job, period).await?;
        let (store, id, job) = (self.clone(), worker.clone(), job.clone());
        let renewal = tokio::spawn(async move {
            loop {
                tokio::time::sleep(period / 4).await;
                // If the store is failing, the next write of a result says so.
                drop(store.renew(&id, &job, period).await);
            }
        });
        Ok(Lease { worker, _renewal: AbortOnDropHandle::new(renewal) })
    }

    async fn renew(&self, worker: &str, job: &JobId, period: Duration) -> Result<()> {
        sqlx::query(
            "INSERT INTO workers (id, job, machine, pid, lease_until) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (id) DO UPDATE SET lease_until = excluded.lease_until",
        )
        .bind(worker)
        .bind(&job.0)
        .bind(machine().unwrap_or_default())
        .bind(std::process::id())
        .bind(now() + period.as_millis() as i64)
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    pub(crate) async fn resign(&self, lease: Lease) -> Result<()> {
        let Lease { worker, _renewal: renewal } = lease;
        drop(renewal);
        sqlx::query("DELETE FROM workers WHERE id = $1").bind(worker).execute(&self.pool).await?;
        self.reclaim(None).await
    }

    /// Puts back the runs of workers that have gone, without using up an attempt.
    pub(crate) async fn reclaim(&self, own: Option<&Lease>) -> Result<()> {
        let mut transaction = self.write().await?;
        let workers: Vec<Worker> =
            sqlx::query_as("SELECT * FROM workers").fetch_all(&mut *transaction).await?;
        for worker in workers
            .iter()
            .filter(|worker| !worker.is_live() && own.is_none_or(|own| own.worker != worker.id))
        {
            sqlx::query("DELETE FROM workers WHERE id = $1")
                .bind(&worker.id)
                .execute(&mut *transaction)
                .await?;
        }
        let orphans = sqlx::query_as(
            "SELECT job, run, number FROM attempts WHERE ended IS NULL AND worker NOT IN (SELECT id FROM workers)",
        );
        let orphans: Vec<(String, u32, u32)> = orphans.fetch_all(&mut *transaction).await?;
        for (job, number, attempt) in orphans {
            let count =
                sqlx::query("UPDATE runs SET losses = losses + 1 WHERE job = $1 AND number = $2");
            count.bind(&job).bind(number).execute(&mut *transaction).await?;
            put_back(
                &mut transaction,
                &RunId { job: JobId(job), number },
                attempt,
                "lost with its worker",
            )
            .await?;
        }
        Ok(transaction.commit().await?)
    }

    /// When the last live lease on `job` runs out, unless it is renewed.
    pub(crate) async fn leased_until(&self, job: &JobId) -> Result<Option<i64>> {
        Ok(self
            .live_workers()
            .await?
            .iter()
            .filter(|worker| worker.job == job.0)
            .map(|worker| worker.lease_until)
            .max())
    }

    pub(super) async fn live_jobs(&self) -> Result<Vec<JobId>> {
        Ok(self.live_workers().await?.into_iter().map(|worker| JobId(worker.job)).collect())
    }

    /// The attempt labels of all containers that may still be in use.
    pub(crate) async fn live_labels(&self) -> Result<HashSet<String>> {
        let mut labels = HashSet::new();
        for worker in self.live_workers().await? {
            let open = sqlx::query_as(
                "SELECT job, run, number FROM attempts WHERE worker = $1 AND ended IS NULL",
            );
            let open: Vec<(String, u32, u32)> = open.bind(&worker.id).fetch_all(&self.pool).await?;
            labels.extend(open.into_iter().map(|(job, number, attempt)| {
                attempt_label(&RunId { job: JobId(job), number }, attempt)
            }));
            labels.insert(check_label(&worker.id));
        }
        Ok(labels)
    }

    /// The ids of the images that live jobs have used.
    pub(crate) async fn live_images(&self) -> Result<HashSet<String>> {
        let mut images = HashSet::new();
        for job in self.live_jobs().await? {
            let used = sqlx::query_scalar::<_, String>(
                "SELECT DISTINCT image FROM attempts WHERE job = $1",
            );
            images.extend(used.bind(&job.0).fetch_all(&self.pool).await?);
        }
        Ok(images)
    }

    async fn live_workers(&self) -> Result<Vec<Worker>> {
        let workers: Vec<Worker> =
            sqlx::query_as("SELECT * FROM workers").fetch_all(&self.pool).await?;
        Ok(workers.into_iter().filter(Worker::is_live).collect())
    }
}

impl Worker {
    /// A process of this machine that no longer exists need not be waited for until its lease runs out.
    fn is_live(&self) -> bool {
        let is_gone = machine().is_some_and(|here| here == self.machine)
            && !Path::new(&format!("/proc/{}", self.pid)).exists();
        self.lease_until > now() && !is_gone
    }
}

/// The same for two processes only if each can see the other in /proc under the same number.
fn machine() -> Option<String> {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    let user = std::os::unix::fs::MetadataExt::uid(&fs::metadata("/proc/self").ok()?);
    Some(format!("{} {} {user}", boot.trim(), fs::read_link("/proc/self/ns/pid").ok()?.display()))
}
