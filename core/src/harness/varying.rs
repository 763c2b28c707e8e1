//! Tells whether two requests are the same to the model.
//!
//! Every byte counts unless the manifest names its field or header. So a part that nobody thought of makes two requests
//! differ, which only costs money.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::digest;
use crate::wire::model::Provider;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Varying {
    /// Paths in the body, such as `metadata.user_id`. A `*` stands for each item of a list.
    pub fields: Vec<String>,
    pub headers: Vec<String>,
}

/// A request as its harness sent it.
pub struct Sent<'a> {
    /// Its path and query.
    pub target: &'a str,
    /// Each header's name, in lower case, with its values.
    pub headers: BTreeMap<&'a str, Vec<&'a [u8]>>,
    pub body: &'a [u8],
}

impl Varying {
    /// The digest of each part that counts: the target, each header and each of the body's own fields.
    pub fn digests(&self, sent: &Sent<'_>) -> Vec<(String, String)> {
        let counts = |name: &str| {
            !Provider::RESERVED_HEADERS.contains(&name)
                && !self.headers.iter().any(|own| own.eq_ignore_ascii_case(name))
        };
        let headers = sent.headers.iter().filter(|(name, _)| counts(name));
        let headers =
            headers.map(|(name, values)| (format!("the header `{name}`"), digest::hex(values)));
        let paths = Vec::from_iter(self.fields.iter().map(String::as_str));
        let fields = match serde_json::from_slice(sent.body) {
            Ok(fields) => Vec::from_iter(
                of_fields(&fields, &paths).map(|(key, digest)| (format!("`{key}`"), digest)),
            ),
            Err(_) => vec![("the body".to_owned(), digest::sha256(sent.body))],
        };
        let target = ("the address".to_owned(), digest::sha256(sent.target.as_bytes()));
        [target].into_iter().chain(headers).chain(fields).collect()
    }
}

/// Each field that `paths` does not name, with the digest of what they leave of it.
fn of_fields<'a>(
    fields: &'a IndexMap<String, &RawValue>,
    paths: &'a [&str],
) -> impl Iterator<Item = (&'a str, String)> {
    let kept = fields.iter().filter(|(key, _)| key.contains('.') || !paths.contains(&key.as_str()));
    kept.map(|(key, value)| (key.as_str(), of_value(value, &below(paths, key))))
}

/// Only what holds a named field is parsed. All else is hashed as it was written.
fn of_value(value: &RawValue, paths: &[&str]) -> String {
    let written = value.get();
    let parts: Vec<String> = if paths.is_empty() {
        return digest::sha256(written.as_bytes());
    } else if let Ok(fields) = serde_json::from_str(written) {
        of_fields(&fields, paths).flat_map(|(key, digest)| [key.to_owned(), digest]).collect()
    } else if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(written) {
        items.into_iter().map(|item| of_value(item, &below(paths, "*"))).collect()
    } else {
        vec![written.to_owned()]
    };
    let kind = &written.as_bytes()[..1];
    digest::hex(&Vec::from_iter([kind].into_iter().chain(parts.iter().map(String::as_bytes))))
}

fn below<'a>(paths: &[&'a str], key: &str) -> Vec<&'a str> {
    paths
        .iter()
        .filter_map(|path| path.split_once('.'))
        .filter(|(first, _)| *first == key)
        .map(|(_, rest)| rest)
        .collect()
}
