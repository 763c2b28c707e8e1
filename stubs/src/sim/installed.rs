//! How the simulated model weighs skills and programs, and uses them.

use pickrate_core::harness::{Dialect, skills_loaded_by};
use pickrate_core::server::ToolRef;
use pickrate_core::subject::cli;
use pickrate_core::wire::{Item, Request};

use super::NAMED;
use crate::listing::ListedSkill;
use crate::moves::Move;
use crate::words::Stems;

/// The names to look for in a request, since each harness words its lists in its own way. The subject is not marked among them.
#[derive(Clone, Copy, Default)]
pub struct Installed<'a> {
    pub skills: &'a [String],
    pub program: Option<&'a str>,
}

impl Installed<'_> {
    /// The skill or program that shares most words with the prompt: its score, its name and how to use it.
    pub(super) fn best(self, request: &Request, prompt: &Stems) -> Option<(f64, String, Move)> {
        let fit = |name: &str, about: &str| {
            let words = Stems::of(name);
            let is_named = prompt.shared(&words) == words.len().max(1);
            prompt.shared(&Stems::of(about)) as f64 + if is_named { NAMED } else { 0.0 }
        };
        let skills = self.skills.iter().map(|name| {
            let listed = ListedSkill::of(request, name);
            (fit(name, &listed.description), name.clone(), Move::Skill(listed.name))
        });
        let program = self.program.map(|name| {
            let lines = request.context().flat_map(str::lines).filter(|line| line.contains(name));
            let notes =
                Vec::from_iter(lines.filter(|line| Stems::of(line).shared(prompt) < prompt.len()));
            (fit(name, &notes.join(" ")), name.to_owned(), Move::Shell(format!("{name} --help")))
        });
        skills.chain(program).max_by(|a, b| a.0.total_cmp(&b.0))
    }

    /// The next move, if the model has begun to use a skill or the program. After `--help` it runs the command that fits best.
    pub(super) fn go_on(
        self,
        request: &Request,
        dialect: &Dialect,
        prompt: &Stems,
    ) -> Option<Move> {
        let replies = request
            .items
            .iter()
            .filter_map(|item| if let Item::Reply(reply) = item { Some(reply) } else { None });
        let calls = Vec::from_iter(replies.flat_map(|reply| &reply.calls));
        let done = Move::Say("That is done.".into());
        let loads = |call: &&pickrate_core::wire::ToolCall| {
            let (name, arguments) = dialect.target(call);
            !skills_loaded_by(&ToolRef::builtin(&name), arguments).is_empty()
        };
        if calls.iter().any(loads) {
            return Some(done);
        }
        let program = self.program?;
        let asked = calls
            .iter()
            .position(|call| call.arguments.to_string().contains(&format!("{program} --help")))?;
        let help = request.results().next_back().filter(|_| asked + 1 == calls.len());
        let command =
            help.and_then(|help| fittest_command(&help.text.replace("\\n", "\n"), prompt));
        Some(command.map_or(done, |command| Move::Shell(format!("{program} {command}"))))
    }
}

fn fittest_command(help: &str, prompt: &Stems) -> Option<String> {
    let fit = |(command, about): &(String, &str)| {
        prompt.shared(&Stems::of(&format!("{command} {about}")))
    };
    cli::commands_in(help).into_iter().max_by_key(fit).map(|(command, _)| command)
}
