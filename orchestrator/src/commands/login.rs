//! `login` and `logout`: the OAuth token of a hosted server.

use std::net::Ipv4Addr;
use std::process::{Command, Stdio};

use axum::Router;
use axum::extract::RawQuery;
use axum::routing::get;
use pickrate_core::results::SCHEMA;
use pickrate_stubs::live::{Login, Registration, TokenFile};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::mpsc;

use super::{Context, output};
use crate::cli::LoginArgs;
use crate::error::{Error, Exit, Result};
use crate::signals::Signals;

pub(super) async fn login(context: &Context, args: LoginArgs) -> Result<Exit> {
    let signals = Signals::listen()?;
    let failed = |cause| Error::Usage(format!("the login failed: {cause}"));
    let deaf = |error| Error::Machine(format!("pickrate cannot listen for the browser: {error}"));
    let listener =
        TcpListener::bind((Ipv4Addr::LOCALHOST, args.port.unwrap_or(0))).await.map_err(deaf)?;
    let callback = format!("http://{}/callback", listener.local_addr().map_err(deaf)?);
    let (sender, mut queries) = mpsc::channel(1);
    let receive = async move |RawQuery(query)| {
        drop(sender.send(query.unwrap_or_default()).await);
        "You can close this tab, and go back to pickrate."
    };
    tokio::spawn(
        axum::serve(listener, Router::new().route("/callback", get(receive))).into_future(),
    );
    let logging_in = async {
        let secret = std::env::var("PICKRATE_CLIENT_SECRET").ok();
        let client = args.client_id.map(|id| Registration { id, secret });
        let login = Login::begin(&args.url, &callback, client).await.map_err(failed)?;
        output::note(format!("Log in at {}", login.address()));
        open(login.address());
        let query = queries.recv().await.unwrap_or_default();
        Ok(login.finish(&format!("{callback}?{query}")).await.map_err(failed)?.path())
    };
    let file = signals.unless_interrupted(logging_in).await?;
    output::answer(
        &context.global,
        &json!({"schema": SCHEMA, "file": file.to_string_lossy()}),
        || format!("You are logged in. The token is in {}.\n", file.display()),
    )?;
    Ok(Exit::Done)
}

pub(super) fn logout(context: &Context, url: &str) -> Result<Exit> {
    let file = TokenFile::of(url).map_err(|cause| Error::Usage(cause.to_string()))?;
    let removed = file
        .remove()
        .map_err(|error| Error::Machine(format!("{}: {error}", file.path().display())))?;
    output::answer(&context.global, &json!({"schema": SCHEMA, "removed": removed}), || {
        if removed { "The token is forgotten.\n" } else { "You were not logged in there.\n" }
            .to_owned()
    })?;
    Ok(Exit::Done)
}

/// The address has been printed, so a machine with no browser is no failure. The server chose it, so only a web page
/// is opened.
fn open(address: &str) {
    let usual = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    let mut browser = Command::new(std::env::var_os("BROWSER").unwrap_or(usual.into()));
    if address.starts_with("https://") || address.starts_with("http://") {
        drop(
            browser
                .arg(address)
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn(),
        );
    }
}
