//! The worker's end of the stream to a relay. [`pickrate_relay::tunnel`] describes what it carries.

use std::io;
use std::time::Duration;

use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::service::TowerToHyperService;
use pickrate_relay::tunnel::greeting;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};

/// Requests that one sandbox may have open, which bounds the memory it can hold in the worker.
const OPEN_REQUESTS: u32 = 32;

/// Greets the relay, and serves `routes` to it until the stream closes.
pub(crate) async fn serve(
    mut stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    routes: axum::Router,
    lease: Duration,
) -> io::Result<()> {
    stream.write_all(greeting(lease).as_bytes()).await?;
    stream.flush().await?;
    hyper::server::conn::http2::Builder::new(TokioExecutor::new())
        .max_concurrent_streams(OPEN_REQUESTS)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes))
        .await
        .map_err(io::Error::other)
}

#[cfg(test)]
mod tests {
    use axum::routing::post;
    use bytes::Bytes;
    use futures_util::future::join_all;
    use pickrate_relay::tunnel::{connect, whole};
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    const LEASE: Duration = Duration::from_secs(60);

    fn block_on<T>(future: impl Future<Output = T>) -> T {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime
            .block_on(async { tokio::time::timeout(LEASE, future).await.expect("the tunnel hung") })
    }

    fn echo() -> axum::Router {
        axum::Router::new().route("/", post(async |body: Bytes| body))
    }

    proptest! {
        #![proptest_config(Config { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn bodies_sent_at_once_come_back_whole_however_the_stream_is_chopped(
            bodies in vec(vec(any::<u8>(), 0..20_000), 1..8),
            pipe_bytes in 7..5_000usize,
        ) {
            let echoed = block_on(async {
                let (worker, relay) = tokio::io::duplex(pipe_bytes);
                tokio::spawn(serve(worker, echo(), LEASE));
                let (sender, alive) = connect(relay).await.unwrap();
                tokio::spawn(alive);
                join_all(bodies.iter().map(async |body| {
                    let request = hyper::Request::post("http://worker/").body(whole(body.clone())).unwrap();
                    let reply = sender.clone().send_request(request).await.unwrap();
                    axum::body::to_bytes(axum::body::Body::new(reply.into_body()), usize::MAX).await.unwrap().to_vec()
                }))
                .await
            });
            prop_assert_eq!(echoed, bodies);
        }

        #[test]
        fn noise_from_the_sandbox_ends_the_tunnel_with_an_error(noise in vec(any::<u8>(), 24..2_000)) {
            let ended = block_on(async {
                let (worker, mut relay) = tokio::io::duplex(10_000);
                relay.write_all(&noise).await.unwrap();
                serve(worker, echo(), LEASE).await
            });
            prop_assert!(ended.is_err());
        }
    }

    #[test]
    fn the_relay_gives_up_on_a_worker_that_is_silent_for_a_lease() {
        let waited = block_on(async {
            let (mut frozen_worker, relay) = tokio::io::duplex(10_000);
            frozen_worker.write_all(greeting(Duration::from_millis(100)).as_bytes()).await.unwrap();
            let started = std::time::Instant::now();
            let (_sender, alive) = connect(relay).await.unwrap();
            alive.await;
            started.elapsed()
        });
        assert!(waited >= Duration::from_millis(100), "{waited:?}");
    }
}
