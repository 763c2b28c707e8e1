//! Reads an HTTP body that may be of any size.

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::Body;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::delays::{Delays, Paused};

/// A body over this size is far above ordinary traffic. Such bodies take turns, so that many runs
/// cannot each hold the limit at once.
const LARGE_BYTES: usize = 2 << 20;

pub(crate) enum BodyError<E> {
    TooLarge,
    /// The body broke off. Holds the error and the bytes that had arrived.
    Broken(E, Bytes),
}

/// Reads a body of up to `limit` bytes. A large body comes with one of `large`'s permits, which the caller keeps as
/// long as the body. The wait for a permit is reported to `delays`.
pub(crate) async fn read<'a, B: Body<Data = Bytes> + Unpin>(
    mut body: B,
    limit: usize,
    large: &'a Semaphore,
    delays: &dyn Delays,
) -> Result<(Bytes, Option<SemaphorePermit<'a>>), BodyError<B::Error>> {
    let mut whole = Vec::new();
    let mut permit = None;
    while let Some(frame) = body.frame().await {
        let data = match frame {
            Ok(frame) => frame.into_data().unwrap_or_default(),
            Err(error) => return Err(BodyError::Broken(error, whole.into())),
        };
        let length = whole.len() + data.len();
        if length as u64 + body.size_hint().lower() > limit as u64 {
            return Err(BodyError::TooLarge);
        }
        if length > LARGE_BYTES && permit.is_none() {
            let _paused = Paused::new(delays);
            permit = large.acquire().await.ok();
        }
        whole.extend_from_slice(&data);
    }
    Ok((whole.into(), permit))
}
