//! Prices one request's tries, and writes them to the ledger.

use pickrate_core::text;
use pickrate_core::wire::model::Usage;
use pickrate_core::wire::{Billing, PartialReply, Reply, estimated_tokens};

use super::price_list::LIST_DATE;
use super::prices::Quote;
use super::{Charge, Halt, Ledger, Outgoing, Upstream};

pub(super) struct Meter<'a> {
    pub upstream: &'a Upstream,
    pub outgoing: &'a Outgoing<'a>,
    pub ledger: &'a dyn Ledger,
}

impl Meter<'_> {
    /// Charges a whole reply, and returns its cost.
    pub(super) async fn charge(&self, reply: &Reply) -> Result<Option<f64>, Halt> {
        let arguments = reply.calls.iter().map(|call| call.arguments.to_string().len());
        let written = || {
            estimated_tokens(reply.text.len() + reply.reasoning.len() + arguments.sum::<usize>())
        };
        let is_counted = reply.usage.is_some_and(|usage| usage.output > 0);
        let charge = self.bill(reply, if is_counted { 0 } else { written() }, false);
        let cost_usd = charge.cost_usd;
        self.ledger.charge(charge).await.map(|()| cost_usd)
    }

    /// Charges a try that broke off or failed after the provider had taken it. `begun` is what came of its reply.
    pub(super) async fn charge_broken(&self, begun: &[u8]) -> Result<(), Halt> {
        let PartialReply { reported, written } = self.outgoing.api.read_partial_reply(begun);
        self.ledger.charge(self.bill(&reported, written, true)).await
    }

    /// Awaits a try. If that is given up meanwhile, as when its run ends, the provider still bills the prompt.
    pub(super) async fn during<T>(&self, exchange: impl Future<Output = T>) -> T {
        struct Unanswered<'a>(Option<&'a Meter<'a>>);

        impl Drop for Unanswered<'_> {
            fn drop(&mut self) {
                if let Some(meter) = self.0 {
                    meter.ledger.charge_later(meter.bill(&Reply::default(), 0, true));
                }
            }
        }

        let mut unanswered = Unanswered(Some(self));
        let outcome = exchange.await;
        unanswered.0 = None;
        outcome
    }

    /// The cost of what was reported, plus an estimate for what was not: the prompt, and `written` tokens of output.
    fn bill(&self, reported: &Reply, written: u64, broken: bool) -> Charge {
        let Upstream { model, prices, .. } = self.upstream;
        // A harness may use a second model for its side requests.
        let model = model.sibling(&self.outgoing.request.model);
        let usage = reported.usage.unwrap_or_default();
        let unreported = Usage {
            input: if usage.prompt() == 0 { estimated_tokens(self.outgoing.body.len()) } else { 0 },
            output: written.saturating_sub(usage.output),
            ..Usage::default()
        };
        let guess = || match unreported.total() == 0 || model.is_simulated() {
            true => Some(Quote::default()),
            false => {
                let guessed = Reply {
                    model: reported.model.clone(),
                    usage: Some(unreported),
                    billing: Billing { tier: reported.billing.tier.clone(), ..Billing::default() },
                    ..Reply::default()
                };
                prices.of_reply(&model, &guessed).map(Quote::as_a_guess)
            }
        };
        let quote = reported
            .cost_usd
            .map(Quote::exactly)
            .or_else(|| Some(prices.of_reply(&model, reported)? + guess()?));
        Charge {
            model: text::brief(&prices.billed_model(&model, &reported.model).to_string(), 200),
            answered_by: text::brief(&reported.model, 200),
            usage,
            broken,
            missed_flex: !broken && prices.misses_flex(&reported.billing.tier),
            // One broken reply with no price makes the job's cost a lower bound, and does not make it unknown.
            cost_usd: quote.map(|quote| quote.usd).or(broken.then_some(0.0)),
            estimated_usd: quote.map(|quote| quote.estimated_usd),
            price_date: quote.is_some_and(|quote| quote.is_listed).then_some(LIST_DATE),
        }
    }
}
