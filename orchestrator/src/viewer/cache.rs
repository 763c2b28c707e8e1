//! Pages that took a whole job to make, kept until one of their jobs changes.

use std::sync::{Arc, Mutex, PoisonError};

use axum::body::Bytes;
use indexmap::IndexMap;
use pickrate_core::job::JobId;
use tokio::sync::OnceCell;

use crate::error::Result;
use crate::store::Store;

const PAGES: usize = 16;

/// The pages, keyed by their kind and their jobs' stamps, with the most recently used last.
#[derive(Default)]
pub(super) struct Cache(Mutex<IndexMap<Vec<String>, Arc<OnceCell<Bytes>>>>);

impl Cache {
    pub(super) async fn page(
        &self,
        store: &Store,
        kind: &str,
        jobs: &[JobId],
        make: impl Future<Output = Result<String>>,
    ) -> Result<Bytes> {
        let mut key = vec![kind.to_owned()];
        for job in jobs {
            let Some(stamp) = store.stamp(job).await? else { return Ok(make.await?.into()) };
            key.push(stamp);
        }
        let page = {
            let mut pages = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            let page = pages.shift_remove(&key).unwrap_or_default();
            if pages.len() >= PAGES {
                pages.shift_remove_index(0);
            }
            pages.insert(key, page.clone());
            page
        };
        page.get_or_try_init(async || make.await.map(Bytes::from)).await.cloned()
    }
}
