//! Who may use the viewer.
//!
//! With no token, only a browser that reached the viewer by a loopback name may use it: a foreign page can point its
//! own name at 127.0.0.1, but cannot change the `Host` that is sent. With a token, anyone who has the token may.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Redirect, Response};
use pickrate_core::digest;
use pickrate_reports::html;

use super::replies::is_of_the_api;
use crate::error::{Error, Result};

/// The start of the cookie's name. Its end depends on the token, since viewers on two ports of a host share their cookies.
const COOKIE: &str = "pickrate_token";
const TOKEN_CHARACTERS: usize = 16;

pub(super) struct Guard {
    /// The token's hash, so that the time a comparison takes says nothing of the token.
    token: Option<String>,
}

impl Guard {
    pub(super) fn new(host: IpAddr, token: Option<String>) -> Result<Self> {
        let fits = |token: &str| {
            token.len() >= TOKEN_CHARACTERS
                && token.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'))
        };
        match token.as_deref().map(str::trim) {
            None if !host.is_loopback() => Err(Error::Usage(format!(
                "{host} is not loopback, so others could read every transcript; set a token in PICKRATE_VIEW_TOKEN"
            ))),
            Some(token) if !fits(token) => Err(Error::Usage(format!(
                "the viewer's token must be {TOKEN_CHARACTERS} or more letters, digits, `-` and `_`"
            ))),
            token => Ok(Self { token: token.map(|token| digest::hex(&[token.as_bytes()])) }),
        }
    }

    fn has_token(&self) -> bool {
        self.token.is_some()
    }

    fn accepts(&self, token: &str) -> bool {
        self.token == Some(digest::hex(&[token.as_bytes()]))
    }

    /// Returns a refusal or a redirect to send in place of the page, or `None` to let the request through.
    fn intercept(&self, request: &Request) -> Option<Response> {
        let header = |name: &str| {
            request.headers().get(name).map(|value| value.to_str().unwrap_or_default())
        };
        let refuse = |status: StatusCode, why: &'static str| Some((status, why).into_response());
        let host = header("host").unwrap_or_default();
        if !self.has_token() && !is_loopback(host) {
            return refuse(
                StatusCode::FORBIDDEN,
                "This Host is foreign. Use a loopback name, or give the viewer a token.\n",
            );
        }
        let foreign_origin = header("origin")
            .is_some_and(|origin| origin.split_once("://").is_none_or(|(_, from)| from != host));
        let foreign_site =
            header("sec-fetch-site").is_some_and(|site| !["same-origin", "none"].contains(&site));
        if foreign_origin || (foreign_site && request.method() != Method::GET) {
            return refuse(
                StatusCode::FORBIDDEN,
                "This Origin is foreign: it is not the Host that the viewer was sent. Behind a proxy, pass the browser's Host on; \
                 in nginx, set `proxy_set_header Host $http_host;`.\n",
            );
        }
        let hash = self.token.as_ref()?;

        let query =
            url::form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
        let (tokens, rest): (Vec<_>, Vec<_>) = query.partition(|(name, _)| name == "token");
        // A token that was copied often has a space beside it.
        if let Some(token) =
            tokens.iter().map(|(_, token)| token.trim()).find(|token| self.accepts(token))
        {
            // Redirect, to keep the token out of the address and the history. One leading slash keeps it on this host.
            let rest =
                url::form_urlencoded::Serializer::new(String::new()).extend_pairs(rest).finish();
            let to = format!("/{}?{rest}", request.uri().path().trim_start_matches(['/', '\\']));
            let secure = if header("x-forwarded-proto") == Some("https") { "; Secure" } else { "" };
            let cookie =
                format!("{COOKIE}_{}={token}; Path=/; HttpOnly; SameSite=Lax{secure}", &hash[..8]);
            return Some(
                ([(header::SET_COOKIE, cookie)], Redirect::to(to.trim_end_matches('?')))
                    .into_response(),
            );
        }
        let cookies = cookies(request.headers())
            .filter(|(name, _)| name.starts_with(COOKIE))
            .map(|(_, token)| token);
        let bearer = header("authorization").and_then(|value| value.strip_prefix("Bearer "));
        if cookies.chain(bearer).any(|token| self.accepts(token)) {
            return None;
        }
        match html::sign_in(&rest, !tokens.is_empty()) {
            Ok(page) if !is_of_the_api(request.uri()) => {
                Some((StatusCode::UNAUTHORIZED, Html(page)).into_response())
            }
            _ => refuse(
                StatusCode::UNAUTHORIZED,
                "This viewer needs its token: send it as a bearer token.\n",
            ),
        }
    }
}

/// Each cookie's name and value.
pub(super) fn cookies(headers: &HeaderMap) -> impl Iterator<Item = (&str, &str)> {
    let lines = headers.get_all(header::COOKIE).into_iter().filter_map(|line| line.to_str().ok());
    lines.flat_map(|line| line.split(';')).filter_map(|cookie| cookie.trim().split_once('='))
}

fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        !host.contains('@')
            && (name.eq_ignore_ascii_case("localhost")
                || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()))
    })
}

pub(super) async fn check(
    State(guard): State<Arc<Guard>>,
    request: Request,
    next: Next,
) -> Response {
    let mut response = match guard.intercept(&request) {
        Some(response) => response,
        None => next.run(request).await,
    };
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, "frame-ancestors 'none'"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
