//! The rivals: servers with their replies, and skills.

use std::collections::BTreeMap;

use super::format::{self, List, TextOr};
use super::{Files, Suite, Variant, replies, servers, skill_subject};
use crate::folder::Folder;
use crate::harness::Manifest;
use crate::input::{At, Problem};
use crate::server::catalog::Server;
use crate::server::replies::Replies;
use crate::subject::{SKILL_FILE, Subject};
use crate::{limits, text};

const DEFAULT_SERVERS: [&str; 3] = ["code-host", "chat", "calendar"];
const DEFAULT_SKILLS: [&str; 3] = ["data-analysis", "technical-writing", "web-research"];

/// The bundled harnesses and decoys, which a suite can use by name.
#[derive(Clone, Debug, Default)]
pub struct Bundle {
    pub manifests: Vec<Manifest>,
    pub decoys: Vec<Server>,
    pub skills: BTreeMap<String, Folder>,
}

/// A suite's decoys. Every variant has the same ones.
#[derive(Default)]
pub struct Decoys {
    pub servers: Vec<Server>,
    pub replies: BTreeMap<String, Replies>,
    pub skills: BTreeMap<String, Folder>,
}

impl Bundle {
    pub fn decoy(&self, name: &str) -> Result<Server, Problem> {
        self.decoys.iter().find(|decoy| decoy.name == name).cloned().ok_or_else(|| {
            let known = self.decoys.iter().map(|decoy| &decoy.name).chain(self.skills.keys());
            Problem::new(format!(
                "no bundled decoy is called `{name}`; {}",
                text::suggest(name, known.map(String::as_str))
            ))
        })
    }

    /// Rivals of the kinds that `variants` are: servers for a server or a program, skills for a skill, and both for a plugin.
    pub fn default_decoys(&self, variants: &[Variant]) -> Decoys {
        let is_free = |name: &&str| {
            !variants.iter().any(|variant| variant.server.name == *name || variant.has_skill(name))
        };
        let wants_servers = variants.iter().any(|variant| {
            variant.subject.is_a_tool() && !matches!(variant.subject, Subject::Skill(_))
        });
        let wants_skills = variants.iter().any(|variant| variant.subject.files().is_some());
        let servers = DEFAULT_SERVERS.into_iter().filter(|name| wants_servers && is_free(name));
        let skills = DEFAULT_SKILLS.into_iter().filter(|name| wants_skills && is_free(name));
        Decoys {
            servers: servers.filter_map(|name| self.decoy(name).ok()).collect(),
            replies: BTreeMap::new(),
            skills: skills
                .filter_map(|name| Some((name.to_owned(), self.skills.get(name)?.clone())))
                .collect(),
        }
    }

    /// A suite of `subject` among its default rivals, with no agents or prompts yet.
    pub fn suite_around(&self, subject: Variant) -> Suite {
        let decoys = self.default_decoys(std::slice::from_ref(&subject));
        Suite::of(subject, decoys)
    }

    /// The skill that an entry of `decoys` names, by a bundled name or a folder. `None` if it names something else.
    pub fn decoy_skill(
        &self,
        written: &str,
        files: &dyn Files,
    ) -> Result<Option<(String, Folder)>, Problem> {
        if !written.contains(['.', '/']) {
            return Ok(self.skills.get(written).map(|skill| (written.to_owned(), skill.clone())));
        }
        if !written.ends_with(SKILL_FILE) && !files.is_a_folder(written) {
            return Ok(None);
        }
        let Variant { subject, server, .. } = skill_subject(written, files)?;
        Ok(subject.files().map(|skill| (server.name, skill.clone())))
    }
}

pub(super) fn resolve(
    List(listed): &List<TextOr<format::Server>>,
    own: &str,
    at: &At<'_>,
    files: &dyn Files,
    bundle: &Bundle,
) -> Result<Decoys, Problem> {
    if listed.len() > limits::DECOYS {
        return Err(at.problem(format!(
            "there are {} decoys, and the limit is {}",
            listed.len(),
            limits::DECOYS
        )));
    }
    let mut decoys = Decoys::default();
    for (index, entry) in listed.iter().enumerate() {
        let at = at.item(index);
        let decoy = match entry {
            TextOr::Text(written)
                if let Some((name, skill)) =
                    bundle.decoy_skill(written, files).map_err(|problem| at.adopt(problem))? =>
            {
                match decoys.skills.insert(name.clone(), skill) {
                    Some(_) => return Err(at.problem(format!("the skill `{name}` stands twice"))),
                    None => continue,
                }
            }
            TextOr::Text(name) if !name.contains(['.', '/']) => {
                bundle.decoy(name).map_err(|message| at.problem(message))?
            }
            TextOr::Other(raw) if raw.live.is_some() => {
                return Err(at.key("live").problem("only the server under test can be live"));
            }
            entry => servers::server(entry, None, &at, files)?.0,
        };
        if decoy.name == own || decoys.servers.iter().any(|other| other.name == decoy.name) {
            return Err(at.problem(format!("the server name `{}` stands twice", decoy.name)));
        }
        if let TextOr::Other(format::Server { replies: Some(raw), .. }) = entry {
            let tools = [Variant::of(Subject::Server, decoy.clone())];
            let replies = replies::resolve(
                Some(raw),
                &Replies::default(),
                &tools,
                &at.key("replies"),
                files,
            )?;
            decoys.replies.insert(decoy.name.clone(), replies);
        }
        decoys.servers.push(decoy);
    }
    Ok(decoys)
}
