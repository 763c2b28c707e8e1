//! How to reach a live server, as flags or a config file give it, and which of that is secret.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::text;

/// A live server's command or address. It has no `Debug`, since any part of it may hold a credential.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Endpoint {
    Stdio {
        command: Vec<String>,
        env: IndexMap<String, String>,
        /// Whether the server also gets this process's environment variables.
        inherits: bool,
        folder: Option<String>,
    },
    Http {
        url: String,
        headers: IndexMap<String, String>,
    },
}

/// Whether a variable, option or header of this name is likely to hold a credential.
pub fn names_a_secret(name: &str) -> bool {
    let words = crate::words::plain_words(name).to_lowercase();
    let is_secret = |word: &str| {
        ["key", "token", "secret", "password", "passwd", "credentials", "credential", "cookie"]
            .iter()
            .any(|end| word.ends_with(end))
            || ["auth", "authorization", "pass", "pat", "sig", "signature", "code", "dsn", "bearer"]
                .contains(&word)
    };
    words.split(' ').any(is_secret)
        && !["file", "path", "dir", "sock"].iter().any(|end| words.ends_with(end))
}

impl Endpoint {
    /// The values in it that must never be stored or shown.
    pub fn secrets(&self) -> Vec<String> {
        let mut secrets = Vec::new();
        match self {
            Self::Http { url, headers } => {
                secrets.extend(secrets_in_address(url));
                let is_plain = |name: &str| {
                    ["accept", "content-type", "user-agent"].contains(&&*name.to_lowercase())
                };
                for (_, value) in headers.iter().filter(|(name, _)| !is_plain(name)) {
                    secrets.extend(
                        [value.as_str(), value.rsplit(' ').next().unwrap_or(value)]
                            .map(str::to_owned),
                    );
                }
            }
            Self::Stdio { command, env, .. } => {
                let spaced = command
                    .windows(2)
                    .filter(|pair| pair[0].starts_with('-'))
                    .map(|pair| (&*pair[0], &*pair[1]));
                let named = spaced.chain(command.iter().filter_map(|word| word.split_once('=')));
                for (name, value) in
                    named.chain(env.iter().map(|(name, value)| (&**name, &**value)))
                {
                    secrets.extend(names_a_secret(name).then(|| value.to_owned()));
                }
                secrets.extend(
                    command.iter().chain(env.values()).flat_map(|word| secrets_in_address(word)),
                );
            }
        }
        secrets
    }

    /// The endpoint's name in messages: its program or its host, and nothing that could be a credential.
    pub fn title(&self) -> String {
        match self {
            Self::Stdio { command, .. } => {
                format!("`{}`", text::brief(command.first().map_or("", String::as_str), 100))
            }
            Self::Http { url, .. } => url::Url::parse(url)
                .map_or("the address".into(), |url| url.origin().ascii_serialization()),
        }
    }
}

fn secrets_in_address(word: &str) -> Vec<String> {
    let Ok(url) = url::Url::parse(word) else { return Vec::new() };
    // Some hosts put the key in the path, where it is the one long word with digits in it.
    let is_key = |part: &&str| part.len() >= 20 && part.contains(|c: char| c.is_ascii_digit());
    let in_path = url.path_segments().into_iter().flatten().filter(is_key).map(str::to_owned);
    credentials(&url, names_a_secret).chain(in_path).collect()
}

/// A URL's password, or else its user name, and the values of the query fields whose names `is_secret` accepts.
pub fn credentials(url: &url::Url, is_secret: fn(&str) -> bool) -> impl Iterator<Item = String> {
    let query = url.query_pairs().filter(move |(name, _)| is_secret(name));
    let user = url.password().unwrap_or(url.username()).to_owned();
    [user].into_iter().chain(query.map(|(_, value)| value.into_owned()))
}
