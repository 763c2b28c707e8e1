//! The files that runs get. Each distinct one is stored once, by its digest, for as long as a job refers to it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use pickrate_core::folder::Content;
use pickrate_core::job::{Job, JobId};
use pickrate_core::suite::Suite;

use super::sql::{Tx, sql, texts};
use super::{Result, Store, damaged};

/// How many files are read at once.
const BATCH: usize = 200;

/// The files that this process holds, by digest. Jobs that have a file in common share its bytes, and read it once.
#[derive(Clone, Default)]
pub(super) struct HeldFiles(Arc<Mutex<HashMap<String, Weak<[u8]>>>>);

impl HeldFiles {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, Weak<[u8]>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn get(&self, digest: &str) -> Option<Arc<[u8]>> {
        self.lock().get(digest)?.upgrade()
    }

    fn add(&self, digest: &str, bytes: &Arc<[u8]>) {
        self.lock().insert(digest.to_owned(), Arc::downgrade(bytes));
    }

    /// A weak reference keeps its file's memory until it is dropped.
    fn forget_the_unused(&self) {
        self.lock().retain(|_, bytes| bytes.strong_count() > 0);
    }
}

impl Store {
    /// Records that the job refers to its files, and stores those that are new.
    pub(super) async fn write_files(&self, tx: &mut Tx, id: &JobId, job: &Job) -> Result<()> {
        let mut distinct: HashMap<&str, Option<&Arc<[u8]>>> = HashMap::new();
        for (_, content) in job.suites().flat_map(Suite::files) {
            let bytes = distinct.entry(content.digest()).or_default();
            *bytes = bytes.or(content.bytes());
        }
        if distinct.is_empty() {
            return Ok(());
        }
        // A job that is deleted meanwhile must not take along a file that this one has found there.
        tx.lock_the_store().await?;
        let refer = "INSERT INTO job_files (job, digest) SELECT $1, value FROM jsonb_array_elements_text($2::jsonb) WHERE true
            ON CONFLICT DO NOTHING";
        tx.run(sql!(refer, id, &*texts(distinct.keys().copied()))).await?;
        let lacking = "SELECT digest FROM job_files
            WHERE job = $1 AND NOT EXISTS (SELECT 1 FROM files WHERE digest = job_files.digest)";
        for (digest,) in tx.all::<(String,)>(sql!(lacking, id)).await? {
            let Some(Some(bytes)) = distinct.get(&*digest) else { continue };
            let packed =
                zstd::bulk::compress(bytes, zstd::DEFAULT_COMPRESSION_LEVEL).map_err(damaged)?;
            tx.run(sql!(
                "INSERT INTO files (digest, bytes) VALUES ($1, $2)",
                &*digest,
                &packed[..]
            ))
            .await?;
        }
        for (digest, bytes) in distinct {
            bytes.into_iter().for_each(|bytes| self.held_files.add(digest, bytes));
        }
        Ok(())
    }

    /// Gives their bytes to those of `contents` that the store has.
    pub(crate) async fn fill(&self, contents: Vec<&Content>) -> Result<()> {
        self.held_files.forget_the_unused();
        let mut lacking: HashMap<&str, Vec<&Content>> = HashMap::new();
        for content in contents.into_iter().filter(|content| content.bytes().is_none()) {
            match self.held_files.get(content.digest()) {
                Some(bytes) => content.fill(bytes),
                None => lacking.entry(content.digest()).or_default().push(content),
            }
        }
        let read = "SELECT digest, bytes FROM files WHERE digest IN (SELECT value FROM jsonb_array_elements_text($1::jsonb))";
        for batch in Vec::from_iter(lacking.keys().copied()).chunks(BATCH) {
            let rows: Vec<(String, Vec<u8>)> =
                self.db.all(sql!(read, &*texts(batch.iter().copied()))).await?;
            for (digest, packed) in rows {
                let bytes = Arc::from(zstd::decode_all(&packed[..]).map_err(damaged)?);
                self.held_files.add(&digest, &bytes);
                lacking[&*digest].iter().for_each(|content| content.fill(Arc::clone(&bytes)));
            }
        }
        Ok(())
    }

    /// Gives a job's suite the bytes of every file that its runs get.
    pub(crate) async fn fill_for_runs(&self, suite: &Suite) -> Result<()> {
        self.fill(suite.files().map(|(_, content)| content).collect()).await?;
        match suite.files().find(|(_, content)| content.bytes().is_none()) {
            Some((path, _)) => Err(damaged(format!("the job's file `{path}` is missing"))),
            None => Ok(()),
        }
    }
}

/// Deletes the files that no job refers to any more.
pub(super) async fn delete_unused(tx: &mut Tx) -> Result<()> {
    tx.lock_the_store().await?;
    tx.run(sql!(
        "DELETE FROM files WHERE NOT EXISTS (SELECT 1 FROM job_files WHERE digest = files.digest)"
    ))
    .await
}
