//! Models' names, and the providers that they can name.

use indexmap::IndexMap;

use super::format;
use super::names::check_name;
use crate::input::{At, Problem};
use crate::text;
use crate::wire::model::{Model, Provider};

const SIM: &str = "sim";

pub fn model_named(written: &str, providers: &[Provider]) -> Result<Model, Problem> {
    if written.contains(char::is_whitespace) {
        return Err(Problem::new(format!(
            "the model `{}` has a space in its name",
            text::brief(written, 100)
        )));
    }
    match written.split_once('/') {
        None if written == SIM => Ok(Model::Sim { alias: None }),
        None | Some((_, "")) => Err(Problem::new(format!(
            "the model `{written}` must be `sim` or PROVIDER/MODEL, such as anthropic/claude-haiku-5-5"
        ))),
        Some((SIM, alias)) => Ok(Model::Sim { alias: Some(alias.to_owned()) }),
        Some((provider, name)) => match providers.iter().find(|known| known.name == provider) {
            Some(provider) => {
                Ok(Model::Hosted { provider: provider.clone(), name: name.to_owned() })
            }
            None => {
                let suggestion =
                    text::suggest(provider, providers.iter().map(|known| known.name.as_str()));
                Err(Problem::new(format!(
                    "unknown provider `{provider}`, which is not under `providers`; {suggestion}"
                )))
            }
        },
    }
}

pub(super) fn providers(
    raw: &IndexMap<String, format::Provider>,
    at: &At<'_>,
) -> Result<Vec<Provider>, Problem> {
    let mut providers: Vec<Provider> = Provider::built_in().collect();
    for (name, raw) in raw {
        let at = at.key(name);
        check_name("provider", name, "-_").map_err(|message| at.problem(message))?;
        if name == SIM || providers.iter().any(|known| known.name.eq_ignore_ascii_case(name)) {
            return Err(at.problem(format!(
                "the provider `{name}` exists and cannot be redefined; choose another name"
            )));
        }
        let headers = headers(&raw.headers, &at.key("headers"))?;
        let mut provider = Provider {
            exact: raw.exact,
            auth: raw.auth,
            headers,
            ..Provider::new(name, &raw.api.0)
        };
        if provider.apis.is_empty() {
            return Err(at.key("api").problem("`api` is empty"));
        }
        if let Some(written) = &raw.base_url {
            let url = provider
                .endpoint_base(written)
                .map_err(|message| at.key("base_url").problem(message))?;
            if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
                return Err(at.key("base_url").problem(format!(
                    "`base_url` is stored with every job, so it may hold no password or query; \
                     leave it out, and put the address in {}",
                    provider.address_variable()
                )));
            }
            provider.base_url = Some(url.into());
        }
        providers.push(provider);
    }
    Ok(providers)
}

/// Checks a provider's headers, and puts their names in lower case.
fn headers(
    raw: &IndexMap<String, String>,
    at: &At<'_>,
) -> Result<IndexMap<String, String>, Problem> {
    let header = |(written, value): (&String, &String)| {
        let name = written.to_lowercase();
        let is_a_name = !name.is_empty()
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        let flaw = if Provider::RESERVED_HEADERS.contains(&name.as_str()) {
            "is pickrate's to set; a key goes in the provider's variable, and `auth` names its header"
        } else if !is_a_name || value.contains(char::is_control) {
            "holds a character that HTTP does not allow"
        } else {
            return Ok((name, value.trim().to_owned()));
        };
        // The line is not quoted, since it may hold a key.
        let problem =
            at.key(written).problem(format!("the header `{}` {flaw}", text::brief(written, 60)));
        Err(Problem { excerpt: None, ..problem })
    };
    raw.iter().map(header).collect()
}
