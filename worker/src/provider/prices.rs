//! What a reply costs: by the suite's own price for the model that gave it, and else by the list.

use std::collections::BTreeMap;
use std::sync::Arc;

use pickrate_core::wire::model::{Model, Price, Usage};
use pickrate_core::wire::{Pass, Reply, Tier};

use super::aliases::are_one_model;
use super::flex;
use super::price_list::Entry;

/// What Anthropic and OpenAI charge for a web search. It stands in where a model has no such price.
const USUAL_SEARCH_FEE: f64 = 0.01;

#[derive(Clone, Default)]
pub struct Prices {
    own: Arc<BTreeMap<String, Price>>,
    /// Whether `tier: flex` asked for that tier. Where it has no price of its own, it then has half the standard one.
    asks_for_flex: bool,
}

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

    fn listed(usd: f64) -> Self {
        Self { is_listed: true, ..Self::exactly(usd) }
    }

    pub(super) fn as_a_guess(self) -> Self {
        Self { estimated_usd: self.usd, ..self }
    }
}

impl Prices {
    pub fn new(own: &BTreeMap<String, Price>) -> Self {
        Self { own: Arc::new(own.clone()), asks_for_flex: false }
    }

    pub fn with_flex(self, asks_for_flex: bool) -> Self {
        Self { asks_for_flex, ..self }
    }

    pub(super) fn misses_flex(&self, served: &Tier) -> bool {
        self.asks_for_flex && served.service.as_deref() != Some(flex::NAME)
    }

    /// The cost of one request to `model` with this usage. `None` if some of its tokens have no price.
    pub fn of_usage(&self, model: &Model, usage: Usage) -> Option<Quote> {
        self.of_reply(model, &Reply { usage: Some(usage), ..Reply::default() })
    }

    /// The model whose price is due when `asked` was asked, and the reply names `answered_by`.
    pub fn billed_model(&self, asked: &Model, answered_by: &str) -> Model {
        let answered = asked.sibling(answered_by);
        if answered_by.is_empty() {
            return asked.clone();
        }
        if self.own(&answered).is_some() {
            return answered;
        }
        if is_free_at_openrouter(asked) || are_one_model(asked, &answered) {
            return asked.clone();
        }
        let mut at_the_provider = self.own.keys().filter_map(|key| {
            Some(asked.sibling(key.split_once('/')?.1)).filter(|model| model.to_string() == *key)
        });
        let alias = at_the_provider.find(|model| are_one_model(model, &answered));
        // A local server names a model after its file, or as it likes, and charges for none.
        let is_local =
            self.own(asked).is_some_and(Price::is_free) && Entry::of(&answered).is_none();
        alias.unwrap_or(if is_local { asked.clone() } else { answered })
    }

    /// The cost of what `reply` reports, when `asked` was asked.
    pub(super) fn of_reply(&self, asked: &Model, reply: &Reply) -> Option<Quote> {
        let model = self.billed_model(asked, &reply.model);
        let mut passes = reply.passes().into_iter();
        passes.try_fold(self.of_searches(&model, reply), |sum, pass| {
            let model = self.billed_model(&model, pass.model.as_deref().unwrap_or_default());
            Some(sum + self.of_pass(&model, &pass, &reply.billing.tier)?)
        })
    }

    fn of_pass(&self, model: &Model, pass: &Pass, tier: &Tier) -> Option<Quote> {
        let as_it_stands = self.in_tier(model, pass, tier);
        let is_halved = self.asks_for_flex
            && tier.service.as_deref() == Some(flex::NAME)
            && (as_it_stands.is_none() || self.own(model).is_some());
        match is_halved {
            true => self
                .in_tier(model, pass, &Tier { service: None, ..tier.clone() })
                .map(|quote| Quote { usd: quote.usd / 2.0, ..quote }),
            false => as_it_stands,
        }
    }

    /// A kind of token that the suite's price leaves out gets its list price.
    fn in_tier(&self, model: &Model, pass: &Pass, tier: &Tier) -> Option<Quote> {
        let listed = |pass: &Pass| match is_free_at_openrouter(model) {
            true => Some(Quote::default()),
            false => Entry::of(model)?.of_pass(pass, tier).map(Quote::listed),
        };
        match self.own(model).map(|price| price.apply(pass)) {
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
        match self.own(model).and_then(|price| price.web_search) {
            _ if searches == 0.0 => Quote::default(),
            Some(fee) => Quote::exactly(fee * searches),
            None => Entry::of(model)
                .and_then(|entry| entry.of_searches(searches))
                .map_or(Quote::exactly(USUAL_SEARCH_FEE * searches).as_a_guess(), Quote::listed),
        }
    }

    fn own(&self, model: &Model) -> Option<&Price> {
        self.own.get(&model.to_string())
    }

    pub fn is_listed(model: &Model) -> bool {
        is_free_at_openrouter(model) || Entry::of(model).is_some()
    }
}

fn is_free_at_openrouter(model: &Model) -> bool {
    matches!(model, Model::Hosted { provider, name } if provider.is_openrouter() && name.ends_with(":free"))
}

#[cfg(test)]
mod tests {
    use pickrate_core::suite::model_named;
    use pickrate_core::wire::Billing;
    use pickrate_core::wire::model::{Api, Provider};

    use super::*;

    fn model(written: &str) -> Model {
        let own = |name, address: &str| Provider {
            base_url: Some(address.into()),
            ..Provider::new(name, &[Api::OpenaiChat])
        };
        let others = [
            own("proxy", "http://127.0.0.1:4000/v1"),
            own("bedrock", "https://bedrock-mantle.us-east-1.api.aws/v1"),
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
    }

    #[test]
    fn a_resellers_model_keeps_its_price_when_the_reply_has_the_makers_name() {
        let asked = model("bedrock/us.anthropic.claude-haiku-4-5-20251001-v1:0");
        assert_eq!(Prices::default().billed_model(&asked, "claude-haiku-4-5-20251001"), asked);
    }

    #[test]
    fn a_tier_has_its_own_price_or_none() {
        let listed = |written, tier| {
            let billing = Billing { tier, ..Billing::default() };
            cents(&Prices::default(), written, Reply { billing, ..using(10_000, 0) })
        };
        let service = |name: &str| Tier { service: Some(name.into()), ..Tier::default() };
        assert_eq!(listed("openai/gpt-5.5", service("flex")), Some(2.5));
        assert_eq!(listed("proxy/gpt-5.5", service("flex")), Some(2.5));
        for (model, name) in [
            ("openai/gpt-5.5", "scale"),
            ("azure/gpt-5.5", "flex"),
            ("google/gemini-2.5-flash", "flex"),
            ("anthropic/claude-haiku-5-5", "priority"),
        ] {
            assert!(listed(model, Tier::default()).is_some(), "{model}");
            assert_eq!(listed(model, service(name)), None, "{model} {name}");
        }
        let region = |name: &str| Tier { region: Some(name.into()), ..Tier::default() };
        assert_eq!(listed("anthropic/claude-haiku-5-5", region("us")), Some(0.11));
        assert_eq!(listed("anthropic/claude-haiku-4-5", region("us")), Some(1.0));
        assert_eq!(listed("anthropic/claude-haiku-5-5", region("moon")), None);
    }

    #[test]
    fn a_suites_price_is_for_the_model_that_it_names_under_any_of_its_names() {
        let price = |input: f64| Price {
            input,
            output: 0.0,
            cache_read: None,
            cache_write: None,
            cache_write_1h: None,
            web_search: None,
        };
        let own = [("claude-haiku-4-5", 2.0), ("small", 3.0), ("large", 30.0), ("local", 0.0)];
        let prices =
            Prices::new(&own.map(|(name, input)| (format!("proxy/{name}"), price(input))).into());
        for (asked, answered, expected) in [
            ("claude-haiku-4-5", "", Some(2.0)),
            ("claude-haiku-4-5", "claude-haiku-4-5-20251001", Some(2.0)),
            ("claude-haiku-4-5", "claude-opus-4-5", Some(5.0)),
            ("claude-haiku-4-5", "unheard-of", None),
            ("small", "/models/Small-Q4_K_M.gguf", Some(3.0)),
            ("small", "large-2026-01-01", Some(30.0)),
            ("small", "unheard-of", None),
            ("local", "unheard-of", Some(0.0)),
            ("local", "claude-opus-4-5", Some(5.0)),
        ] {
            let reply = Reply { model: answered.into(), ..using(10_000, 0) };
            assert_eq!(
                cents(&prices, &format!("proxy/{asked}"), reply),
                expected,
                "{asked} {answered}"
            );
        }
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
        assert_eq!(listed("proxy/gpt-5.5", by("team-default")), None);
        let broken = br#"data: {"message": {"model": "gpt-5.5", "usage": {"input_tokens": 2000}}}"#;
        let broken = Api::Anthropic.read_partial_reply(&[broken, &b"\n\n"[..]].concat());
        assert_eq!(listed("proxy/claude-haiku-5-5", broken.reported), Some(1.0));
        let fast = Api::Anthropic.read_partial_reply(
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
