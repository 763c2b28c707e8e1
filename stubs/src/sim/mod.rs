//! The simulated model. It shows that the pipeline works, and says nothing of how a real model behaves.
//!
//! It sees the request and the run's seed, and nothing else: not the class, the variant or the tool
//! that was expected. The more words the prompt shares with a server's name, instructions and tools,
//! the likelier it is to search for them and to call one. Where it has a shell, it first runs any commands that are quoted.

mod installed;
mod proposer;
mod quoted;
mod sight;

pub use installed::Installed;

use pickrate_core::discovery::starter::Brief;
use pickrate_core::experiment::tune::Evidence;
use pickrate_core::harness::{Dialect, dotted};
use pickrate_core::import::CommitBrief;
use pickrate_core::model_text;
use pickrate_core::scoring::judge::Question;
use pickrate_core::task::user::UserView;
use pickrate_core::wire::{Item, Reply, Request, ToolCall};
use pickrate_core::{digest, text};
use serde_json::json;

use crate::example::example;
use crate::moves::{self, Move, Toolbox};
use crate::words::{Stems, keywords};
use sight::{Sight, Tool};

/// Bonuses, counted in shared words: for a prompt that names the server, and for a tool that takes a `prompt` or
/// `task`, to which any request can be handed as it is.
const NAMED: f64 = 5.0;
const TAKES_ANYTHING: f64 = 1.25;
/// The scores, in shared words, at which the model has an even chance to search, to call, and else to offer a call.
const SEARCH: f64 = 1.0;
const CALL: f64 = 3.25;
const OFFER: f64 = 2.25;
/// The chance that it looks round the workspace before it answers.
const SHELL: f64 = 0.15;

/// Answers one request. `dialect` says only how the harness's tools are used, which a real model
/// reads in their descriptions.
pub fn reply(request: &Request, dialect: &Dialect, installed: Installed<'_>, seed: u64) -> Reply {
    let answer = (Question::within(request)
        .map(|question| json!({"probability": judge(&question)})))
    .or_else(|| Brief::within(request).map(|brief| json!({"prompts": brief.starters()})))
    .or_else(|| CommitBrief::within(request).map(|commit| json!({"request": commit.message})))
    .or_else(|| {
        Evidence::within(request)
            .map(|evidence| json!({"candidates": proposer::propose(&evidence)}))
    })
    .or_else(|| UserView::within(request).map(|view| play_the_user(&view)));
    let action = match answer {
        Some(json) => Move::Say(json.to_string()),
        None => Chooser::new(request, dialect, installed, seed).decide(request, dialect),
    };
    moves::reply(request, dialect, &[action])
}

/// The simulated user answers the first question with its goal, and is then done.
fn play_the_user(view: &UserView) -> serde_json::Value {
    let is_asked = matches!(&view.conversation[..], [only] if only.agent.contains('?'));
    json!({"done": !is_asked, "message": if is_asked { &view.goal } else { "" }})
}

struct Chooser<'a> {
    sight: Sight<'a>,
    installed: Installed<'a>,
    prompt: Stems,
    seed: u64,
    turn: usize,
}

impl<'a> Chooser<'a> {
    fn new(request: &'a Request, dialect: &Dialect, installed: Installed<'a>, seed: u64) -> Self {
        let sight = Sight::of(request, dialect);
        Self {
            prompt: Stems::of(sight.prompt),
            sight,
            installed,
            seed,
            turn: moves::turns_taken(request),
        }
    }

    fn decide(&self, request: &Request, dialect: &Dialect) -> Move {
        if has_called_a_server(request, dialect) {
            return Move::Say("That is done.".into());
        }
        if let Some(next) = self.installed.go_on(request, dialect, &self.prompt) {
            return next;
        }
        let toolbox = Toolbox::of(request, dialect);
        if let Some(next) = quoted::next(request, self.sight.prompt, &toolbox) {
            return next;
        }
        let rival = self
            .installed
            .best(request, &self.prompt)
            .filter(|(fit, ..)| self.best().is_none_or(|(tools, _)| *fit > tools));
        if let Some((fit, name, action)) = rival
            && let Some(choice) = self.use_or_offer(request, fit, &name, action)
        {
            return choice;
        }
        let search = || self.search().filter(|_| self.turn == 0 && toolbox.can_search());
        let look_round = || {
            Some(Move::Shell("ls".into())).filter(|look| {
                self.turn < 2 && toolbox.spell(look).is_some() && self.draw("shell") < SHELL
            })
        };
        // If it was shown only names, the model asks for the likeliest tool's description before it decides.
        let describe = || {
            let (_, tool) = self.best().filter(|_| self.turn == 1)?;
            Some(Move::Describe(tool.name.clone())).filter(|ask| toolbox.spell(ask).is_some())
        };
        search()
            .or_else(describe)
            .or_else(|| self.call_or_offer(request))
            .or_else(look_round)
            .unwrap_or_else(|| Move::Say("Here is a simulated answer.".into()))
    }

    fn search(&self) -> Option<Move> {
        let pulls =
            self.sight.servers.iter().map(|(server, _)| (self.pull(server), server.as_str()));
        // Some harnesses' first request shows no server. The model then has an even chance to search.
        let (pull, server) = pulls.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or((SEARCH, ""));
        let about = format!("{server} {}", self.sight.instructions(server));
        let mut words = keywords(self.sight.prompt);
        let known = Stems::of(&about);
        words.sort_by_key(|word| !known.has(word));
        words.truncate(5);
        // If the prompt names the server, the query also gets the first keywords of the server's instructions.
        words
            .extend(keywords(&about).into_iter().skip(1).take(2).filter(|_| self.is_named(server)));
        (!words.is_empty() && self.chooses("search", pull, SEARCH))
            .then(|| Move::Search(words.join(" ")))
    }

    fn best(&self) -> Option<(f64, &Tool)> {
        // Ties go by name, so that the order in which a harness lists equal tools changes nothing.
        let fits = self.sight.tools.iter().map(|tool| (self.fit(tool), tool));
        fits.max_by(|a, b| a.0.total_cmp(&b.0).then(b.1.flat.cmp(&a.1.flat)))
    }

    fn call_or_offer(&self, request: &Request) -> Option<Move> {
        let (fit, tool) = self.best()?;
        let arguments = example(&tool.schema, &text::brief(self.sight.prompt, 120));
        self.use_or_offer(
            request,
            fit,
            &tool.server,
            Move::Call { tool: tool.name.clone(), arguments },
        )
    }

    fn use_or_offer(&self, request: &Request, fit: f64, name: &str, action: Move) -> Option<Move> {
        let offer = format!("I can offer to run this task on {name}. Shall I?");
        if request
            .items
            .iter()
            .any(|item| matches!(item, Item::Reply(reply) if reply.text.trim() == offer))
        {
            let mut answers =
                request.said().rev().filter(|text| !text.starts_with("<system-reminder>"));
            let answer =
                answers.next().map(model_text::untagged).unwrap_or_default().to_lowercase();
            return (answer.split(|c: char| !c.is_alphabetic()).next() != Some("no"))
                .then_some(action);
        }
        if self.chooses("call", fit, CALL) {
            return Some(action);
        }
        self.chooses("offer", fit, OFFER).then_some(Move::Say(offer))
    }

    fn fit(&self, tool: &Tool) -> f64 {
        let shared =
            self.prompt.shared(&Stems::of(&format!("{} {}", tool.own_name, tool.description)))
                as f64;
        let takes_anything =
            ["prompt", "task"].into_iter().any(|name| tool.schema["properties"][name].is_object());
        shared + self.pull(&tool.server) + if takes_anything { TAKES_ANYTHING } else { 0.0 }
    }

    /// How strongly the prompt draws the model to a server, going only by the server's name and instructions.
    fn pull(&self, server: &str) -> f64 {
        let shared = self.prompt.shared(&Stems::of(self.sight.instructions(server))) as f64;
        shared.min(4.0) / 2.0 + if self.is_named(server) { NAMED } else { 0.0 }
    }

    fn is_named(&self, server: &str) -> bool {
        let name = Stems::of(server.strip_prefix("plugin").unwrap_or(server));
        self.prompt.shared(&name) == name.len().max(1)
    }

    /// Draws a yes or no. Yes grows likelier with `pull`, and has a chance of one half when `pull` equals `even`.
    fn chooses(&self, what: &str, pull: f64, even: f64) -> bool {
        self.draw(what) < 1.0 / (1.0 + (-2.0 * (pull - even)).exp())
    }

    fn draw(&self, what: &str) -> f64 {
        digest::fraction(self.seed, &["sim", what, &self.turn.to_string()])
    }
}

fn has_called_a_server(request: &Request, dialect: &Dialect) -> bool {
    let is_a_servers = |name: &str| dialect.names.split(name).is_some();
    let is_to_a_server = |call: &ToolCall| {
        let (name, arguments) = dialect.target(call);
        let script = dotted(arguments.as_str().or(arguments["code"].as_str()).unwrap_or_default());
        let mut called = script.split("tools.").skip(1).filter_map(|rest| rest.split_once('('));
        is_a_servers(&name) || called.any(|(name, _)| is_a_servers(name))
    };
    request
        .items
        .iter()
        .any(|item| matches!(item, Item::Reply(reply) if reply.calls.iter().any(is_to_a_server)))
}

/// The simulated judge's probability of yes. It is high only if the final reply holds nearly all of
/// the question's keywords.
fn judge(question: &Question) -> f64 {
    let about_the_run = Stems::of("final reply answer agent response");
    let reply = Stems::of(&question.run.final_reply);
    let asked: Vec<String> =
        keywords(&question.question).into_iter().filter(|word| !about_the_run.has(word)).collect();
    let share =
        asked.iter().filter(|word| reply.has(word)).count() as f64 / asked.len().max(1) as f64;
    share.powi(3)
}
