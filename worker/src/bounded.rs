//! Reads an HTTP body that may be of any size.

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::Body;
use tokio::sync::{Semaphore, SemaphorePermit};

/// Far above ordinary traffic. Larger bodies take turns, so many runs cannot each hold the limit at once.
const LARGE_BYTES: usize = 2 << 20;

pub(crate) enum BodyError<E> {
    TooLarge,
    Broken(E),
}

/// A large body comes with one of `large`'s permits, to be kept while the body is.
pub(crate) async fn read<B: Body<Data = Bytes> + Unpin>(
    mut body: B,
    limit: usize,
    large: &Semaphore,
) -> Result<(Bytes, Option<SemaphorePermit<'_>>), BodyError<B::Error>> {
    let (mut whole, mut permit) = (Vec::new(), None);
    while let Some(frame) = body.frame().await {
        let Ok(data) = frame.map_err(BodyError::Broken)?.into_data() else { continue };
        let length = whole.len() + data.len();
        if length as u64 + body.size_hint().lower() > limit as u64 {
            return Err(BodyError::TooLarge);
        }
        if length > LARGE_BYTES && permit.is_none() {
            permit = large.acquire().await.ok();
        }
        whole.extend_from_slice(&data);
    }
    Ok((whole.into(), permit))
}
