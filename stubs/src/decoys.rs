//! The bundled servers and skills that compete with the subject.

use std::collections::BTreeMap;

use pickrate_core::folder::Folder;
use pickrate_core::server::catalog::{Catalog, Server};
use pickrate_core::subject::SKILL_FILE;

macro_rules! catalogs {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../decoys/", $name, ".json")))),*]
    };
}

const CATALOGS: [(&str, &str); 9] = catalogs![
    "browser",
    "calendar",
    "chat",
    "code-host",
    "database",
    "drive",
    "issue-tracker",
    "monitoring",
    "web-search"
];

macro_rules! skills {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../skills/", $name, ".md")))),*]
    };
}

const SKILLS: [(&str, &str); 10] = skills![
    "code-review",
    "data-analysis",
    "debugging",
    "deployment",
    "pdf-documents",
    "project-planning",
    "slide-decks",
    "technical-writing",
    "test-writing",
    "web-research"
];

pub fn skills() -> BTreeMap<String, Folder> {
    SKILLS
        .into_iter()
        .map(|(name, text)| (name.to_owned(), Folder::of_one(SKILL_FILE, text)))
        .collect()
}

pub fn bundled() -> Vec<Server> {
    let server = |(name, json): (&str, &str)| Server {
        name: name.to_owned(),
        catalog: Catalog::parse(json).expect("a test parses every bundled catalog"),
    };
    CATALOGS.into_iter().map(server).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_decoy_is_a_worthy_rival() {
        let decoys = super::bundled();
        assert!(decoys.iter().map(|decoy| decoy.catalog.tools.len()).sum::<usize>() >= 40);
        for decoy in decoys {
            assert!(decoy.catalog.instructions.is_some(), "{}", decoy.name);
            for tool in decoy.catalog.tools {
                assert!(tool.description().len() > 40, "{}/{}", decoy.name, tool.name());
            }
        }
    }
}
