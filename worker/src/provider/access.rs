//! Which key goes to which address.

use hyper::header::{HeaderMap, HeaderName, HeaderValue};
use pickrate_core::wire::Endpoint;
use pickrate_core::wire::model::{Api, Auth, Provider};
use secrecy::{ExposeSecret, SecretString};
use url::{Host, Url};

use crate::setting;

/// Anthropic needs these for a key that is not tied to one workspace.
pub(super) const WORKSPACE_HEADER: &str = "anthropic-workspace-id";
pub(super) const WORKSPACE_VARIABLE: &str = "ANTHROPIC_WORKSPACE_ID";

#[derive(Debug, thiserror::Error)]
pub enum AccessError {
    #[error(
        "{variable} is not set, and the provider `{provider}` needs it; set it, or try `--model sim`, which needs no key"
    )]
    NoKey { provider: String, variable: String },
    #[error("{0} holds a character that no key has; check how it was pasted")]
    BadKey(String),
    #[error("the provider `{provider}` has no address; give it a `base_url`, or set {variable}")]
    NoAddress { provider: String, variable: String },
    #[error("{0}: {1}")]
    BadAddress(String, &'static str),
    #[error(
        "{key} is sent only to loopback or to the address in {variable}, and the suite names {host}; \
         if you trust that host, set {variable} to the suite's `base_url`"
    )]
    Untrusted { key: String, variable: String, host: String },
    #[error("the header `{0}` cannot be sent; check its name and value")]
    BadHeader(String),
    #[error("the HTTP client could not be set up: {0}")]
    Client(String),
}

/// One provider's address and key. It has no `Debug`: the address may hold a secret too.
pub(super) struct Access {
    base: Url,
    key: Option<SecretString>,
    headers: HeaderMap,
    pub(super) provider: Provider,
}

impl Access {
    pub(super) fn from_env(provider: &Provider) -> Result<Self, AccessError> {
        let name = provider.name.clone();
        let key_variable = provider.key_variable();
        let variable = provider.address_variable();
        let key = setting(&key_variable);
        if key.as_ref().is_some_and(|key| !key.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err(AccessError::BadKey(key_variable));
        }
        let parse = |address: &str| {
            provider
                .endpoint_base(address)
                .map_err(|why| AccessError::BadAddress(variable.clone(), why))
        };
        let base = if let Some(fixed) = provider.fixed_address() {
            key.as_ref().ok_or(AccessError::NoKey {
                provider: name.clone(),
                variable: key_variable.clone(),
            })?;
            Url::parse(fixed).map_err(|error| AccessError::Client(error.to_string()))?
        } else {
            let trusted = setting(&variable).as_deref().map(parse).transpose()?;
            match (provider.base_url.as_deref().map(parse).transpose()?, trusted) {
                (None, None) => return Err(AccessError::NoAddress { provider: name, variable }),
                (None, Some(trusted)) => trusted,
                (Some(named), Some(trusted))
                    if (named.origin(), named.path()) == (trusted.origin(), trusted.path()) =>
                {
                    trusted
                }
                (Some(named), _) if key.is_none() || is_loopback(&named) => named,
                (Some(named), _) => {
                    return Err(AccessError::Untrusted {
                        key: key_variable,
                        variable,
                        host: named.origin().ascii_serialization(),
                    });
                }
            }
        };
        Ok(Self {
            base,
            key: key.map(SecretString::from),
            headers: own_headers(provider)?,
            provider: provider.clone(),
        })
    }

    pub(super) fn is_loopback(&self) -> bool {
        is_loopback(&self.base)
    }

    pub(super) fn url(&self, api: Api, endpoint: &Endpoint, query: Option<&str>) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{}/{}", self.provider.root(self.base.path(), api), endpoint.path()));
        let queries: Vec<&str> =
            self.base.query().into_iter().chain(endpoint.query(query)).collect();
        url.set_query(Some(queries.join("&")).filter(|query| !query.is_empty()).as_deref());
        url
    }

    /// Adds the provider's own headers and the key to `headers`.
    pub(super) fn sign(&self, api: Api, headers: &mut HeaderMap) {
        for (name, value) in &self.headers {
            // The harness's own betas must stay on beside the suite's.
            if name != "anthropic-beta" {
                headers.remove(name);
            }
            headers.append(name, value.clone());
        }
        let Some(key) = self.key.as_ref().map(ExposeSecret::expose_secret) else { return };
        for auth in self.provider.auths(api) {
            let scheme = if auth == Auth::Bearer { "Bearer " } else { "" };
            if let Ok(mut value) = HeaderValue::from_str(&format!("{scheme}{key}")) {
                value.set_sensitive(true);
                headers.insert(auth.header(), value);
            }
        }
    }
}

/// The headers that the suite gives `provider`. A built-in one takes none from a suite or a stored job.
fn own_headers(provider: &Provider) -> Result<HeaderMap, AccessError> {
    let given = match provider.name.as_str() {
        "anthropic" => setting(WORKSPACE_VARIABLE)
            .map(|id| (WORKSPACE_HEADER.to_owned(), id))
            .into_iter()
            .collect(),
        _ if provider.fixed_address().is_some() => Default::default(),
        _ => provider.headers.clone(),
    };
    let header = |(name, value): (&String, &String)| {
        let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        let allowed =
            header.filter(|(name, _)| !Provider::RESERVED_HEADERS.contains(&name.as_str()));
        allowed.ok_or_else(|| AccessError::BadHeader(name.clone()))
    };
    given.iter().map(header).collect()
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use pickrate_core::wire::Request;

    use super::*;

    #[test]
    fn each_built_in_provider_gets_its_key_in_one_header_at_its_documented_address() {
        let google = "https://generativelanguage.googleapis.com/v1beta";
        for (name, api, address, header) in [
            ("anthropic", Api::Anthropic, "https://api.anthropic.com/v1/messages", "x-api-key"),
            (
                "openai",
                Api::OpenaiResponses,
                "https://api.openai.com/v1/responses",
                "authorization",
            ),
            (
                "openrouter",
                Api::Anthropic,
                "https://openrouter.ai/api/v1/messages",
                "authorization",
            ),
            (
                "google",
                Api::OpenaiChat,
                &format!("{google}/openai/chat/completions"),
                "authorization",
            ),
            (
                "google",
                Api::Gemini,
                &format!("{google}/models/m:generateContent"),
                "x-goog-api-key",
            ),
        ] {
            let provider = Provider::built_in().find(|provider| provider.name == name).unwrap();
            let base = provider.fixed_address().unwrap().parse().unwrap();
            let mut headers = HeaderMap::new();
            let access =
                Access { base, key: Some("dummy".into()), headers: HeaderMap::new(), provider };
            access.sign(api, &mut headers);
            let endpoint = Endpoint::of(api, &Request { model: "m".into(), ..Request::default() });
            assert_eq!(access.url(api, &endpoint, None).as_str(), address);
            assert_eq!(Vec::from_iter(headers.keys()), [header]);
        }
    }
}
