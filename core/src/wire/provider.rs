//! Who serves a model, at which address, and how it wants its key.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::model::Api;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Provider {
    pub name: String,
    pub apis: Vec<Api>,
    /// The address that API paths are appended to. If `None`, it comes from [`Self::address_variable`].
    pub base_url: Option<String>,
    /// Whether the address is used as it is written, with no version added.
    pub exact: bool,
    /// The one header that carries the key. If `None`, the API decides.
    pub auth: Option<Auth>,
    /// Sent with every request.
    pub headers: IndexMap<String, String>,
}

/// The header that carries a provider's key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Auth {
    /// `Authorization: Bearer KEY`.
    Bearer,
    XApiKey,
    ApiKey,
    XGoogApiKey,
}

impl Auth {
    pub fn header(self) -> &'static str {
        match self {
            Self::Bearer => "authorization",
            Self::XApiKey => "x-api-key",
            Self::ApiKey => "api-key",
            Self::XGoogApiKey => "x-goog-api-key",
        }
    }
}

/// Each built-in provider's name, key variable, address and APIs.
const BUILT_IN: [(&str, &str, &str, &[Api]); 4] = [
    ("anthropic", "ANTHROPIC_API_KEY", "https://api.anthropic.com/v1", &[Api::Anthropic]),
    (
        "openai",
        "OPENAI_API_KEY",
        "https://api.openai.com/v1",
        &[Api::OpenaiChat, Api::OpenaiResponses],
    ),
    (
        "openrouter",
        "OPENROUTER_API_KEY",
        "https://openrouter.ai/api/v1",
        &[Api::OpenaiChat, Api::Anthropic, Api::OpenaiResponses],
    ),
    (
        "google",
        "GEMINI_API_KEY",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        &[Api::OpenaiChat, Api::Gemini],
    ),
];

impl Provider {
    /// Headers that belong to one hop, or that could carry or ask for credentials. Neither a harness nor a suite sets them.
    pub const RESERVED_HEADERS: [&str; 13] = [
        "accept-encoding",
        "api-key",
        "authorization",
        "connection",
        "content-length",
        "cookie",
        "expect",
        "host",
        "proxy-authorization",
        "te",
        "transfer-encoding",
        "x-api-key",
        "x-goog-api-key",
    ];

    /// A provider whose address comes from its variable.
    pub fn new(name: &str, apis: &[Api]) -> Self {
        let name = name.to_owned();
        let apis = apis.to_vec();
        Self { name, apis, base_url: None, exact: false, auth: None, headers: IndexMap::new() }
    }

    pub fn built_in() -> impl Iterator<Item = Self> {
        BUILT_IN.iter().map(|(name, _, url, apis)| Self {
            base_url: Some((*url).to_owned()),
            ..Self::new(name, apis)
        })
    }

    /// An address as users write it, with `/v1` added if it needs a version. The message never quotes it: it may hold a secret.
    pub fn endpoint_base(&self, written: &str) -> Result<url::Url, &'static str> {
        let url = url::Url::parse(written.trim())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.ok_or("the address must start with http:// or https://")?;
        let is_a_version = |segment: &str| {
            let number = segment
                .strip_prefix('v')
                .filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
            number
                .is_some_and(|number| number.chars().all(|c| c.is_ascii_alphanumeric() || c == '.'))
        };
        let path = url.path().trim_end_matches('/');
        let version = if self.exact || path.split('/').any(is_a_version) { "" } else { "/v1" };
        url.set_path(&format!("{path}{version}"));
        url.set_fragment(None);
        Ok(url)
    }

    /// The headers that carry the key. Servers of Anthropic's API take one of two, so by default they get both.
    pub fn auths(&self, api: Api) -> Vec<Auth> {
        match (self.auth, api, self.name.as_str()) {
            (Some(chosen), ..) => vec![chosen],
            // Google would take a bearer token for OAuth, and refuse it.
            (_, Api::Gemini, _) => vec![Auth::XGoogApiKey],
            (_, _, "anthropic") => vec![Auth::XApiKey],
            (_, Api::Anthropic, name) if name != "openrouter" => vec![Auth::XApiKey, Auth::Bearer],
            _ => vec![Auth::Bearer],
        }
    }

    pub fn is_openrouter(&self) -> bool {
        let address = self.base_url.as_deref().and_then(|address| url::Url::parse(address).ok());
        address.is_some_and(|address| address.host_str() == Some("openrouter.ai"))
    }

    /// The path below which `api` is served, given the path of the provider's address.
    pub fn root(&self, base_path: &str, api: Api) -> String {
        let base_path = base_path.trim_end_matches('/');
        if api != Api::Gemini || self.exact {
            return base_path.to_owned();
        }
        let above = ["/v1", "/v1beta/openai", "/v1beta"]
            .into_iter()
            .fold(base_path, |path, end| path.strip_suffix(end).unwrap_or(path));
        format!("{above}{}", crate::wire::Endpoint::root(api))
    }

    /// The address of a built-in provider, which neither a suite nor a stored job can change.
    pub fn fixed_address(&self) -> Option<&'static str> {
        BUILT_IN.iter().find(|entry| entry.0 == self.name).map(|entry| entry.2)
    }

    /// The variable that holds the key. It follows from the name, so a suite cannot choose it.
    pub fn key_variable(&self) -> String {
        match BUILT_IN.iter().find(|entry| entry.0 == self.name) {
            Some(entry) => entry.1.to_owned(),
            None => self.variable("API_KEY"),
        }
    }

    /// The variable that names the one address, beside loopback, where the key may go.
    pub fn address_variable(&self) -> String {
        self.variable("BASE_URL")
    }

    fn variable(&self, suffix: &str) -> String {
        format!("PICKRATE_{}_{suffix}", self.name.to_uppercase().replace('-', "_"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn root(written: &str, exact: bool, api: Api) -> String {
        let provider = Provider { exact, ..Provider::new("p", &[api]) };
        provider.root(provider.endpoint_base(written).unwrap().path(), api)
    }

    #[test]
    fn gemini_is_served_below_v1beta_however_the_address_is_written() {
        for written in
            ["http://h/g", "http://h/g/v1", "http://h/g/v1beta/", "http://h/g/v1beta/openai"]
        {
            assert_eq!(root(written, false, Api::Gemini), "/g/v1beta");
        }
    }

    #[test]
    fn v1_is_added_only_to_an_address_that_has_no_version_and_is_not_exact() {
        for (path, exact, expected) in [
            ("", false, "/v1"),
            ("/vault/", false, "/vault/v1"),
            ("/v2x-team", false, "/v2x-team/v1"),
            ("/api/paas/v4", false, "/api/paas/v4"),
            ("/v1beta/openai/", false, "/v1beta/openai"),
            ("/inference", true, "/inference"),
            ("/", true, ""),
        ] {
            assert_eq!(root(&format!("http://h{path}"), exact, Api::OpenaiChat), expected);
        }
    }
}
