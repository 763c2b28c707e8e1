//! A model that plays given turns, in whichever way the harness's tools allow.

use pickrate_core::harness::{Dialect, Installation, Naming};
use pickrate_core::server::catalog::{Server, Tool};
use pickrate_core::wire::{Reply, Request};

use crate::example::example;
use crate::listing::ListedSkill;
use crate::moves::{self, Move, Toolbox};

/// The moves of each turn, which are made at once. After the last turn the model says that it is done.
#[derive(Clone, Debug, PartialEq)]
pub struct Script(pub Vec<Vec<Move>>);

impl Script {
    /// The set-up check: a search, then calls that must reach `server`. It calls several tools,
    /// since a harness may drop one whose name or schema it does not like.
    pub fn probe(server: &Server, naming: &Naming) -> Self {
        let call = |tool: &Tool| Move::Call {
            tool: naming.wire_name(&server.name, tool.name()),
            arguments: example(tool.input_schema(), "probe"),
        };
        Self(vec![vec![Self::search_for(server)], first_tools(server).map(call).collect()])
    }

    /// The same check for any subject: it also loads some of the subject's skills, and runs its program.
    pub fn probe_all(installation: &Installation, naming: &Naming, request: &Request) -> Self {
        let mut script = installation
            .own()
            .first()
            .map_or(Self(vec![Vec::new(); 2]), |server| Self::probe(server, naming));
        let skills = installation.uses.skills.iter().take(3);
        script.0[1]
            .extend(skills.map(|skill| Move::Skill(ListedSkill::of(request, &skill.name).name)));
        script.0[1].extend(
            installation
                .program
                .iter()
                .map(|program| Move::Shell(format!("{} --help", program.name))),
        );
        script
    }

    /// A search that any harness should answer with some of `server`'s tools.
    pub fn search_for(server: &Server) -> Move {
        let words = first_tools(server).map(Tool::name).chain([server.name.as_str()]);
        Move::Search(words.collect::<Vec<_>>().join(" "))
    }

    /// Plays the next turn. A turn that the harness has no tools for, such as a search where there is none, is skipped.
    pub fn reply(&self, request: &Request, dialect: &Dialect) -> Reply {
        let toolbox = Toolbox::of(request, dialect);
        let possible =
            |action: &Move| matches!(action, Move::Say(_)) || toolbox.spell(action).is_some();
        match self
            .0
            .iter()
            .filter(|turn| turn.iter().any(possible))
            .nth(moves::turns_taken(request))
        {
            Some(turn) => moves::reply(request, dialect, turn),
            None => moves::reply(request, dialect, &[Move::Say("Done.".into())]),
        }
    }
}

fn first_tools(server: &Server) -> impl Iterator<Item = &Tool> {
    server.catalog.tools.iter().take(5)
}
