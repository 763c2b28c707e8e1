//! How the simulated model does a piece of work: it runs the commands that it has been quoted, and knows no others.

use pickrate_core::wire::{Item, Request};

use crate::moves::{Move, Toolbox};

/// The next of the commands that stand in backticks and start with `./` or `$ `: first those of `prompt`, and then
/// those of the instructions. `None` if there are none, or no shell.
pub(super) fn next(request: &Request, prompt: &str, toolbox: &Toolbox<'_>) -> Option<Move> {
    let mut commands = Vec::from_iter(commands_in(prompt));
    for command in request.context().flat_map(commands_in) {
        if !commands.contains(&command) {
            commands.push(command);
        }
    }
    let first = Move::Shell((*commands.first()?).to_owned());
    toolbox.spell(&first)?;
    let made = request
        .items
        .iter()
        .filter(|item| matches!(item, Item::Reply(reply) if !reply.calls.is_empty()));
    Some(match commands.get(made.count()) {
        Some(command) => Move::Shell((*command).to_owned()),
        None => Move::Say("I ran the commands that I was given.".into()),
    })
}

fn commands_in(text: &str) -> impl Iterator<Item = &str> {
    let quoted = text.lines().flat_map(|line| line.split('`').skip(1).step_by(2));
    // Gemini CLI's own prompt quotes `./GEMINI.md`.
    let is_a_script = |code: &str| code.starts_with("./") && !code.ends_with(".md");
    quoted.filter_map(move |code| code.strip_prefix("$ ").or(is_a_script(code).then_some(code)))
}
