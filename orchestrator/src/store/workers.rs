//! Leases: which processes are alive, and so whose runs and containers must be left alone.

use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use pickrate_core::job::{JobId, RunId};
use pickrate_reports::WorkerLine;
use pickrate_worker::sandbox::Labels;
use tokio_util::task::AbortOnDropHandle;

use super::queue::{attempt_label, put_back};
use super::sql::{Db, row, sql};
use super::{Result, Store, new_id};

/// This process's sign of life. It is renewed until it is dropped.
pub(crate) struct Lease {
    worker: String,
    coordinates: bool,
    contact: Arc<Mutex<Contact>>,
    _renewal: AbortOnDropHandle<()>,
}

/// How well this process has been in touch with the database.
struct Contact {
    period: Duration,
    last: Instant,
    /// When contact was last regained after a gap.
    regained: Option<Instant>,
}

impl Contact {
    fn has_lapsed(&self) -> bool {
        self.last.elapsed() > self.period / 2
    }

    fn renewed(&mut self) {
        self.regained = self.has_lapsed().then(Instant::now).or(self.regained);
        self.last = Instant::now();
    }
}

impl Lease {
    /// Whether this process has been in touch with the database for long enough to take silent workers for dead. If it
    /// could not reach the database, perhaps they could not either.
    pub(crate) fn is_steady(&self) -> bool {
        let contact = self.contact.lock().unwrap_or_else(PoisonError::into_inner);
        !contact.has_lapsed()
            && contact.regained.is_none_or(|regained| regained.elapsed() > contact.period * 3 / 2)
    }

    pub(crate) fn worker(&self) -> &str {
        &self.worker
    }

    /// The worker's id, if it coordinates a job.
    pub(super) fn coordinator(&self) -> Option<&str> {
        self.coordinates.then_some(&self.worker)
    }

    /// The attempt label for this process's containers that belong to no single run: set-up checks and spares.
    pub(crate) fn label(&self) -> String {
        lease_label(&self.worker)
    }
}

fn lease_label(worker: &str) -> String {
    format!("lease.{worker}")
}

row! {
    struct Worker {
        id: String,
        job: Option<String>,
        host: String,
        machine: String,
        pid: i64,
        slots: i64,
        renewed: i64,
        leased: bool,
    }
}

impl Worker {
    /// Whether the worker's lease still holds. A process of this machine that no longer exists is dead at once.
    fn is_live(&self) -> bool {
        let is_gone = MACHINE.as_ref() == Some(&self.machine)
            && !Path::new(&format!("/proc/{}", self.pid)).exists();
        self.leased && !is_gone
    }
}

/// Identifies the boot, PID namespace and user. Two processes share it only if each can see the
/// other in /proc under the same number.
static MACHINE: LazyLock<Option<String>> = LazyLock::new(|| {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    let user = std::os::unix::fs::MetadataExt::uid(&fs::metadata("/proc/self").ok()?);
    Some(format!("{} {} {user}", boot.trim(), fs::read_link("/proc/self/ns/pid").ok()?.display()))
});

/// An attempt that has not ended.
pub(crate) struct Open {
    pub run: RunId,
    pub attempt: u32,
    pub cancelled: bool,
    worker: String,
}

impl Store {
    /// Takes a lease for this process. `job` is the job that it coordinates, and `slots` the runs that it makes at once.
    pub(crate) async fn lease(
        &self,
        job: Option<&JobId>,
        slots: usize,
        period: Duration,
    ) -> Result<Lease> {
        let worker = new_id();
        let coordinates = job.is_some();
        let db = self.db.clone();
        let id = worker.clone();
        let job = job.cloned();
        let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
        let renewal = move || {
            sql!(
                "INSERT INTO workers (id, job, host, machine, pid, slots, lease, renewed) VALUES ($1, $2, $3, $4, $5, $6, $7, now_ms())
                 ON CONFLICT (id) DO UPDATE SET renewed = excluded.renewed",
                &*id, job.as_ref(), host.trim(), MACHINE.as_deref().unwrap_or_default(), std::process::id(), slots, period
            )
        };
        db.run(renewal()).await?;
        let contact =
            Arc::new(Mutex::new(Contact { period, last: Instant::now(), regained: None }));
        let heard = contact.clone();
        let renewing = tokio::spawn(async move {
            loop {
                tokio::time::sleep(period / 4).await;
                // A failure is ignored, since the next write of a result reports it. A hung renewal
                // must not hold up the next.
                if let Ok(Ok(())) = tokio::time::timeout(period, db.run(renewal())).await {
                    heard.lock().unwrap_or_else(PoisonError::into_inner).renewed();
                }
            }
        });
        Ok(Lease { worker, coordinates, contact, _renewal: AbortOnDropHandle::new(renewing) })
    }

    pub(crate) async fn resign(&self, lease: Lease) -> Result<()> {
        let Lease { worker, _renewal: renewal, .. } = lease;
        self.charges.close();
        self.charges.wait().await;
        drop(renewal);
        self.db.run(sql!("DELETE FROM workers WHERE id = $1", &*worker)).await?;
        self.free_orphans().await
    }

    /// Puts back the runs of workers that have gone, without using up an attempt.
    pub(crate) async fn reclaim(&self, own: &Lease) -> Result<()> {
        let workers = self.workers().await?;
        if !own.is_steady() {
            return Ok(());
        }
        for worker in workers.iter().filter(|worker| !worker.is_live() && worker.id != own.worker) {
            // The worker is kept if it has renewed its lease meanwhile.
            self.db
                .run(sql!(
                    "DELETE FROM workers WHERE id = $1 AND renewed = $2",
                    &*worker.id,
                    worker.renewed
                ))
                .await?;
        }
        self.free_orphans().await
    }

    async fn free_orphans(&self) -> Result<()> {
        let orphans = self.db.all(sql!("SELECT job, run, number FROM attempts WHERE ended IS NULL AND worker NOT IN (SELECT id FROM workers)"));
        let orphans: Vec<(String, i64, i64)> = orphans.await?;
        for (job, number, attempt) in &orphans {
            let run = &RunId { job: JobId(job.clone()), number: *number as u32 };
            self.db
                .transaction(|mut tx| async move {
                    put_back(&mut tx, run, *attempt as u32, "lost with its worker", true).await?;
                    tx.commit().await
                })
                .await?;
            tracing::warn!(%run, "a run was taken from a worker that has gone");
        }
        self.db.run(sql!("UPDATE runs SET judge = '' WHERE judge > '' AND judge NOT IN (SELECT id FROM workers)")).await?;
        if orphans.is_empty() { Ok(()) } else { self.announce().await }
    }

    /// The ids of the workers that have died without resigning.
    pub(super) async fn gone_workers(&self) -> Result<Vec<String>> {
        Ok(self
            .workers()
            .await?
            .into_iter()
            .filter(|worker| !worker.is_live())
            .map(|worker| worker.id)
            .collect())
    }

    /// When a live coordinator of `job` last renewed its lease.
    pub(crate) async fn last_renewal(&self, job: &JobId) -> Result<Option<i64>> {
        let workers = self.live_workers().await?;
        Ok(workers
            .iter()
            .filter(|worker| worker.job.as_ref() == Some(&job.0))
            .map(|worker| worker.renewed)
            .max())
    }

    /// The jobs that a live process coordinates, or makes a run of.
    pub(super) async fn live_jobs(&self) -> Result<HashSet<JobId>> {
        let (workers, attempts) = self.live().await?;
        Ok(workers
            .into_iter()
            .filter_map(|worker| worker.job.map(JobId))
            .chain(attempts.into_iter().map(|open| open.run.job))
            .collect())
    }

    /// The labels that mark a container as belonging to this store, `job` and `attempt`.
    pub(crate) fn labels_for(&self, job: &JobId, attempt: String) -> Labels {
        Labels { store: self.id().to_owned(), job: job.to_string(), attempt }
    }

    /// The attempt labels of all containers that may still be in use.
    pub(crate) async fn live_labels(&self) -> Result<HashSet<String>> {
        let (workers, attempts) = self.live().await?;
        let attempts = attempts.iter().map(|open| attempt_label(&open.run, open.attempt));
        Ok(attempts.chain(workers.iter().map(|worker| lease_label(&worker.id))).collect())
    }

    /// The ids of the images that live jobs have used.
    pub(crate) async fn live_images(&self) -> Result<HashSet<String>> {
        let mut images = HashSet::new();
        for job in self.live_jobs().await? {
            images.extend(
                self.db
                    .column::<String>(sql!(
                        "SELECT DISTINCT image FROM attempts WHERE job = $1",
                        &job
                    ))
                    .await?,
            );
        }
        Ok(images)
    }

    pub(crate) async fn list_workers(&self) -> Result<Vec<WorkerLine>> {
        let (workers, attempts) = self.live().await?;
        let line = |worker: Worker| {
            let own = attempts.iter().filter(|open| open.worker == worker.id);
            let jobs: indexmap::IndexSet<JobId> =
                own.clone().map(|open| open.run.job.clone()).collect();
            let running = own.count();
            let jobs = jobs.into_iter().collect();
            WorkerLine {
                id: worker.id,
                host: worker.host,
                slots: worker.slots as usize,
                running,
                jobs,
            }
        };
        Ok(workers.into_iter().filter(|worker| worker.slots > 0).map(line).collect())
    }

    /// The attempts that have not ended: those of `lease`'s worker, or of all workers if it is `None`.
    pub(crate) async fn open_attempts(&self, lease: Option<&Lease>) -> Result<Vec<Open>> {
        let rows = self.db.all(sql!(
            "SELECT job, run, number, worker, status = 'cancelled' FROM attempts JOIN jobs ON jobs.id = job
             WHERE ended IS NULL AND $1 IN (worker, '')",
            lease.map_or("", Lease::worker)
        ));
        let open = |(job, number, attempt, worker, cancelled): (_, i64, i64, _, _)| Open {
            run: RunId { job: JobId(job), number: number as u32 },
            attempt: attempt as u32,
            cancelled,
            worker,
        };
        Ok(rows.await?.into_iter().map(open).collect())
    }

    async fn live(&self) -> Result<(Vec<Worker>, Vec<Open>)> {
        let workers = self.live_workers().await?;
        let mut attempts = self.open_attempts(None).await?;
        attempts.retain(|open| workers.iter().any(|worker| worker.id == open.worker));
        Ok((workers, attempts))
    }

    async fn live_workers(&self) -> Result<Vec<Worker>> {
        Ok(self.workers().await?.into_iter().filter(Worker::is_live).collect())
    }

    async fn workers(&self) -> Result<Vec<Worker>> {
        // No worker could renew its lease while the server was down, so each gets a full period from the server's start.
        let renewed = match self.db {
            Db::Sqlite(_) => "renewed",
            Db::Postgres(_) => {
                "greatest(renewed, extract(epoch FROM pg_postmaster_start_time()) * 1000)"
            }
        };
        self.db
            .all(sql!(format!(
                "SELECT *, {renewed} + lease > now_ms() AS leased FROM workers ORDER BY host, id"
            )))
            .await
    }
}
