//! What a reply costs: by the suite's own price, and else by the list in `genai-prices`.

use std::collections::BTreeMap;
use std::sync::Arc;

use genai_prices::{Calculator, PriceRequest, UsageKey};
use pickrate_core::wire::model::{Model, Price, Provider, Usage};
use pickrate_core::wire::{Pass, Reply};

use crate::setting;

/// The last day on which the list's prices were checked. It changes with the crate's pinned version.
pub const LIST_DATE: &str = "2026-10-26";

/// What Anthropic and OpenAI charge for a web search. It stands in where a model has no such price.
const USUAL_SEARCH_FEE: f64 = 0.01;

/// How the names of closed models begin, and who makes them. Whoever passes one on pays about the maker's price.
const MAKERS: [(&str, &str); 4] =
    [("claude-", "anthropic"), ("gemini-", "google"), ("gpt-", "openai"), ("grok-", "x-ai")];

#[derive(Clone, Default)]
pub struct Prices(Arc<BTreeMap<String, Price>>);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Quote {
    pub usd: f64,
    /// The part of `usd` that is a guess.
    pub estimated_usd: f64,
    /// Whether any of it comes from the list.
    pub is_listed: bool,
}

impl std::ops::Add for Quote {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            usd: self.usd + other.usd,
            estimated_usd: self.estimated_usd + other.estimated_usd,
            is_listed: self.is_listed || other.is_listed,
        }
    }
}

impl Quote {
    pub(super) fn exactly(usd: f64) -> Self {
        Self { usd, ..Self::default() }
    }

    pub(super) fn as_a_guess(self) -> Self {
        Self { estimated_usd: self.usd, ..self }
    }
}

impl Prices {
    pub fn new(own: &BTreeMap<String, Price>) -> Self {
        Self(Arc::new(own.clone()))
    }

    /// The cost of one request to `model` with this usage. `None` if some of its tokens have no price.
    pub fn of_usage(&self, model: &Model, usage: Usage) -> Option<Quote> {
        self.of_reply(model, &Reply { usage: Some(usage), ..Reply::default() })
    }

    /// The cost of what `reply` reports, when `model` was asked.
    pub(super) fn of_reply(&self, model: &Model, reply: &Reply) -> Option<Quote> {
        let mut passes = reply.passes().into_iter();
        passes.try_fold(self.of_searches(model, reply), |sum, pass| {
            let other = pass.model.as_deref().filter(|name| *name != reply.model);
            let model = other.map_or(model.clone(), |name| model.sibling(name));
            let answered_by = other.unwrap_or(&reply.model);
            let tier = reply.billing.service_tier.as_deref();
            Some(
                sum + self.of_pass(&model, &pass, |pass| {
                    listed(&model, answered_by, counts(pass), tier)
                        .filter(|_| !reply.billing.is_fast)
                })?,
            )
        })
    }

    /// A kind of token that the suite's price leaves out gets its list price.
    fn of_pass(
        &self,
        model: &Model,
        pass: &Pass,
        listed: impl Fn(&Pass) -> Option<Quote>,
    ) -> Option<Quote> {
        match self.0.get(&model.to_string()).map(|price| price.apply(pass)) {
            None if model.is_simulated() => Some(Quote::default()),
            None => listed(pass),
            Some((usd, unpriced)) if unpriced.total() == 0 => Some(Quote::exactly(usd)),
            Some((usd, usage)) => {
                Some(Quote::exactly(usd) + listed(&Pass { usage, ..Pass::default() })?)
            }
        }
    }

    fn of_searches(&self, model: &Model, reply: &Reply) -> Quote {
        let searches = reply.billing.web_searches as f64;
        match self.0.get(&model.to_string()).and_then(|price| price.web_search) {
            _ if searches == 0.0 => Quote::default(),
            Some(fee) => Quote::exactly(fee * searches),
            None => listed(model, &reply.model, [(UsageKey::WEB_SEARCHES, searches)].into(), None)
                .filter(|quote| quote.usd > 0.0)
                .unwrap_or(Quote::exactly(USUAL_SEARCH_FEE * searches).as_a_guess()),
        }
    }

    pub fn is_listed(model: &Model) -> bool {
        listed(model, "", genai_prices::Usage::new(), None).is_some()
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

/// The list price of `usage`. `answered_by` is the model's name in the reply, which tells what a deployment runs.
fn listed(
    model: &Model,
    answered_by: &str,
    usage: genai_prices::Usage,
    tier: Option<&str>,
) -> Option<Quote> {
    let Model::Hosted { provider, name } = model else { return None };
    if provider.is_openrouter() && name.ends_with(":free") {
        return Some(Quote::default());
    }
    let seller = seller(provider);
    // A proxy may answer with another model than the one that was asked for.
    let is_another = listed_as(answered_by).is_some_and(|id| Some(id) != listed_as(name));
    let names = if is_another { [answered_by, name] } else { [name, answered_by] };
    let entries = names.map(|name| [seller.map(|seller| (seller, name)), maker(name)]);
    entries.into_iter().flatten().flatten().find_map(|(seller, name)| {
        let request = PriceRequest::new(name, &usage).with_provider_id(seller);
        let request = tier
            .into_iter()
            .fold(request, |request, tier| request.with_price_context("service_tier", tier));
        let usd = genai_prices::calculate(&request).ok()?.total_price;
        Some(Quote { is_listed: true, ..Quote::exactly(usd) })
    })
}

/// The list's name for a closed model, which is the same for each of its dated releases.
fn listed_as(name: &str) -> Option<String> {
    let ((maker, name), nothing) = (maker(name)?, genai_prices::Usage::new());
    Some(
        genai_prices::calculate(&PriceRequest::new(name, &nothing).with_provider_id(maker))
            .ok()?
            .model_id,
    )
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

#[cfg(test)]
mod tests {
    use pickrate_core::suite::model_named;
    use pickrate_core::wire::Billing;
    use pickrate_core::wire::model::Api;

    use super::*;

    fn model(written: &str) -> Model {
        let own = |name, address: &str| Provider {
            base_url: Some(address.into()),
            ..Provider::new(name, &[Api::OpenaiChat])
        };
        let others = [
            own("proxy", "http://127.0.0.1:4000/v1"),
            own("azure", "https://team.openai.azure.com/openai/v1"),
        ];
        model_named(written, &Vec::from_iter(Provider::built_in().chain(others))).unwrap()
    }

    fn cents(prices: &Prices, written: &str, reply: Reply) -> Option<f64> {
        prices.of_reply(&model(written), &reply).map(|quote| (quote.usd * 1e8).round() / 1e6)
    }

    fn using(input: u64, output: u64) -> Reply {
        Reply { usage: Some(Usage { input, output, ..Usage::default() }), ..Reply::default() }
    }

    #[test]
    fn the_list_has_tiers_for_long_prompts_hour_caches_service_and_searches() {
        let listed = |written, reply| cents(&Prices::default(), written, reply).unwrap();
        assert_eq!(listed("anthropic/claude-haiku-5-5", using(100_000, 0)), 1.0);
        assert_eq!(listed("anthropic/claude-haiku-5-5", using(200_000, 0)), 10.0);
        assert_eq!(listed("openai/gpt-5.5", using(300_000, 1_000)), 304.5);
        let usage = Usage { cache_write: 80_000, ..Usage::default() };
        let passes = vec![Pass { model: None, usage, hour_cache_writes: 40_000 }];
        let billed = |billing| Reply { billing, ..using(10_000, 0) };
        assert_eq!(
            listed("anthropic/claude-haiku-5-5", billed(Billing { passes, ..Billing::default() })),
            1.3
        );
        assert_eq!(
            listed("openai/gpt-5.5", billed(Billing { web_searches: 3, ..Billing::default() })),
            8.0
        );
        assert_eq!(
            listed(
                "openai/gpt-5.5",
                billed(Billing { service_tier: Some("flex".into()), ..Billing::default() })
            ),
            2.5
        );
    }

    #[test]
    fn a_closed_model_has_its_makers_price_anywhere_and_an_open_one_has_none() {
        let listed = |written, reply| cents(&Prices::default(), written, reply);
        assert_eq!(listed("proxy/anthropic/claude-haiku-5-5", using(100_000, 0)), Some(1.0));
        assert_eq!(
            listed("azure/evals", Reply { model: "gpt-5.5-2026-04-23".into(), ..using(2_000, 0) }),
            Some(1.0)
        );
        for unknown in [
            "proxy/openai/gpt-oss-20b",
            "proxy/qwen3-claude-haiku-5-5-distill",
            "anthropic/claude-next",
        ] {
            assert_eq!(listed(unknown, using(1, 1)), None, "{unknown}");
        }
    }

    #[test]
    fn the_price_is_that_of_the_model_that_answered_and_fast_mode_has_none() {
        let listed = |written, reply| cents(&Prices::default(), written, reply);
        let by = |model: &str| Reply { model: model.into(), ..using(2_000, 0) };
        assert_eq!(listed("proxy/claude-haiku-5-5", by("gpt-5.5")), Some(1.0));
        assert_eq!(listed("proxy/gpt-5.5", by("claude-haiku-5-5")), Some(0.02));
        assert_eq!(listed("proxy/gpt-5.5", by("team-default")), Some(1.0));
        let fast = Api::Anthropic.read_remains(
            br#"{"usage": {"input_tokens": 2000, "output_tokens": 1, "speed": "fast"}}"#,
        );
        assert_eq!(listed("anthropic/claude-haiku-5-5", fast.reported), None);
    }

    #[test]
    fn the_suites_price_wins_and_the_list_fills_in_only_what_it_leaves_out() {
        let price: Price = serde_json::from_str(r#"{"input": 2, "output": 4}"#).unwrap();
        let prices = Prices::new(
            &["anthropic/claude-haiku-5-5", "proxy/m"].map(|name| (name.to_owned(), price)).into(),
        );
        let cached = Reply {
            usage: Some(Usage { input: 10_000, cache_read: 50_000, ..Usage::default() }),
            ..Reply::default()
        };
        assert_eq!(cents(&prices, "anthropic/claude-haiku-5-5", cached.clone()), Some(2.05));
        assert_eq!(cents(&prices, "proxy/m", cached), None);
    }
}
