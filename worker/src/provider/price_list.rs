//! The list of prices in `genai-prices`: which entry is a model's, and what its tiers cost.

use genai_prices::{Calculator, PriceCalculation, PriceRequest, UsageKey};
use pickrate_core::wire::model::{Model, Provider};
use pickrate_core::wire::{Pass, Tier};

use crate::setting;

/// The last day on which the list's prices were checked. It changes with the crate's pinned version.
pub const LIST_DATE: &str = "2026-10-26";

/// How the names of closed models begin, and who makes them. Whoever passes one on pays about the maker's price.
const MAKERS: [(&str, &str); 4] =
    [("claude-", "anthropic"), ("gemini-", "google"), ("gpt-", "openai"), ("grok-", "x-ai")];

/// What Anthropic charges for inference that stays in the US, as a multiple of the price of every token.
const US_ONLY: f64 = 1.1;
/// The models before Claude 4.6, which have no such charge, by parts of their names in the list.
const BEFORE_US_ONLY: [&str; 4] = ["claude-3", "-4-0", "-4-1", "-4-5"];

/// A model in the list.
pub(super) struct Entry<'a> {
    seller: &'static str,
    name: &'a str,
    /// The list's name for the model, which is the same for all its releases that have one price.
    pub id: String,
}

impl<'a> Entry<'a> {
    /// The entry of whoever serves the model's address, or else that of its maker.
    pub(super) fn of(model: &'a Model) -> Option<Self> {
        let Model::Hosted { provider, name } = model else { return None };
        let sold = seller(provider).and_then(|seller| Self::find(seller, name));
        sold.or_else(|| Self::at_its_maker(model))
    }

    /// The maker's own entry for a closed model, which is the same whatever a reseller adds to its name.
    pub(super) fn at_its_maker(model: &'a Model) -> Option<Self> {
        let (maker, name) = maker(model.name()?)?;
        Self::find(maker, name)
    }

    fn find(seller: &'static str, name: &'a str) -> Option<Self> {
        let entry = Self { seller, name, id: String::new() };
        let id = entry.calculate(&genai_prices::Usage::new(), None)?.model_id;
        Some(Self { id, ..entry })
    }

    /// The dollars for the tokens of `pass`. `None` if the price of that tier is not known.
    pub(super) fn of_pass(&self, pass: &Pass, tier: &Tier) -> Option<f64> {
        let service = tier.service.as_deref();
        if tier.is_fast || service.is_some_and(|service| !self.has_a_price_for(service)) {
            return None;
        }
        let factor = match tier.region.as_deref() {
            None => 1.0,
            Some(_) if BEFORE_US_ONLY.iter().any(|part| self.id.contains(part)) => 1.0,
            Some("us") => US_ONLY,
            Some(_) => return None,
        };
        Some(factor * self.calculate(&counts(pass), service)?.total_price)
    }

    pub(super) fn of_searches(&self, searches: f64) -> Option<f64> {
        let usage = [(UsageKey::WEB_SEARCHES, searches)].into();
        Some(self.calculate(&usage, None)?.total_price).filter(|usd| *usd > 0.0)
    }

    /// For a service that it does not know, the list gives the standard price and does not say so.
    fn has_a_price_for(&self, service: &str) -> bool {
        let usage = [(UsageKey::INPUT_TOKENS, 1000.0), (UsageKey::OUTPUT_TOKENS, 1000.0)].into();
        let price = |service| self.calculate(&usage, service).map(|price| price.total_price);
        price(Some(service)) != price(None)
    }

    fn calculate(
        &self,
        usage: &genai_prices::Usage,
        service: Option<&str>,
    ) -> Option<PriceCalculation> {
        let mut request = PriceRequest::new(self.name, usage).with_provider_id(self.seller);
        request.price_context.extend(service.map(|service| ("service_tier", service)));
        genai_prices::calculate(&request).ok()
    }
}

fn counts(Pass { usage, hour_cache_writes, .. }: &Pass) -> genai_prices::Usage {
    let counts = [
        (UsageKey::INPUT_TOKENS, usage.prompt()),
        (UsageKey::OUTPUT_TOKENS, usage.output),
        (UsageKey::CACHE_READ_TOKENS, usage.cache_read),
        (UsageKey::CACHE_WRITE_TOKENS, usage.cache_write),
        (UsageKey::CACHE_WRITE_1H_TOKENS, *hour_cache_writes),
    ];
    counts
        .into_iter()
        .filter(|(_, count)| *count > 0)
        .map(|(key, count)| (key, count as f64))
        .collect()
}

/// The list's name for whoever serves `provider`'s address.
fn seller(provider: &Provider) -> Option<&'static str> {
    let address = provider.base_url.clone().or_else(|| setting(&provider.address_variable()));
    let address = address.filter(|address| address.starts_with("https://"))?;
    if address.starts_with("https://bedrock-mantle.") {
        return Some("aws");
    }
    Some(Calculator::bundled().find_provider(None, Some(&address)).ok()??.id())
}

/// The maker of a closed model, and its name there. An open one may be run by anyone, at any price or none.
fn maker(name: &str) -> Option<(&'static str, &str)> {
    let start = |at: &usize| *at == 0 || name[..*at].ends_with(['/', '.']);
    let found = MAKERS
        .into_iter()
        .find_map(|(mark, maker)| Some((maker, &name[name.find(mark).filter(start)?..])));
    found.filter(|(_, name)| !name.starts_with("gpt-oss"))
}
