//! `view`: serves the store's jobs to a browser.

use super::{Context, output};
use crate::cli::ViewArgs;
use crate::error::{Exit, Result};
use crate::viewer;

pub(super) async fn view(
    context: &Context,
    ViewArgs { host, port, token }: ViewArgs,
) -> Result<Exit> {
    let store = context.store().await?;
    let token = token.filter(|token| !token.is_empty());
    let how = if token.is_some() { " The first page asks for your token." } else { "" };
    let listening = |address| {
        output::note(format!(
            "Serving {} at http://{address}/ until Ctrl-C.{how}",
            store.location()
        ));
    };
    viewer::serve(store, (host, port).into(), token, listening).await?;
    Ok(Exit::Done)
}
