//! The rivals: servers with their replies, and skills.

use std::collections::BTreeMap;

use serde::Serialize;

use super::files::SuiteFiles;
use super::format::{self, List, TextOr};
use super::{Files, Suite, Variant, check_server_name, replies, servers, skill_subject};
use crate::folder::Folder;
use crate::harness::Manifest;
use crate::input::{At, Problem};
use crate::server::catalog::Server;
use crate::server::config::{self, Configured};
use crate::server::replies::Replies;
use crate::subject::{SKILL_FILE, Subject};
use crate::{limits, text};

/// In `decoys`, it stands for every bundled one.
const ALL: &str = "all";
const DEFAULT_SERVERS: [&str; 3] = ["code-host", "chat", "calendar"];
const DEFAULT_SKILLS: [&str; 3] = ["data-analysis", "technical-writing", "web-research"];

/// The bundled harnesses and decoys, which a suite can use by name.
#[derive(Clone, Debug, Default)]
pub struct Bundle {
    pub manifests: Vec<Manifest>,
    pub decoys: Vec<Server>,
    pub skills: BTreeMap<String, Folder>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Decoys {
    pub servers: Vec<Server>,
    pub replies: BTreeMap<String, Replies>,
    pub skills: BTreeMap<String, Folder>,
}

/// The decoys that one variant's runs have.
#[derive(Clone, Copy)]
pub struct Rivals<'a> {
    pub servers: &'a [Server],
    pub replies: &'a BTreeMap<String, Replies>,
    pub skills: &'a BTreeMap<String, Folder>,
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

    /// The skills that an entry of `decoys` names: a bundled one, a skill's folder, or a folder of many. `None` if it names
    /// something else. One of many is passed over if its name `is_taken`, and with a warning if it cannot be read.
    pub fn decoy_skills(
        &self,
        written: &str,
        is_taken: &dyn Fn(&str) -> bool,
        files: &dyn Files,
    ) -> Result<Option<BTreeMap<String, Folder>>, Problem> {
        if let Some(skill) = self.skills.get(written) {
            return Ok(Some([(written.to_owned(), skill.clone())].into()));
        }
        let is_bundled = written == ALL || self.decoy(written).is_ok();
        if is_bundled || !(written.ends_with(SKILL_FILE) || files.is_a_folder(written)) {
            return Ok(None);
        }
        let read = |folder: &str| {
            let Variant { subject, server, .. } = skill_subject(folder, files)?;
            Ok::<_, Problem>((server.name, subject.files().cloned().unwrap_or_default()))
        };
        let is_one =
            written.ends_with(SKILL_FILE) || files.is_a_file(&format!("{written}/{SKILL_FILE}"));
        let folders = if is_one { Vec::new() } else { files.folders_with(written, SKILL_FILE)? };
        if folders.is_empty() {
            return Ok(Some([read(written)?].into()));
        }
        let mut skills = BTreeMap::new();
        for folder in &folders {
            match read(folder) {
                Ok((name, _)) if is_taken(&name) => {}
                Ok((name, _)) if skills.contains_key(&name) => files
                    .warn(left_out(folder, &Problem::new(format!("another is called `{name}`")))),
                Ok((name, skill)) => drop(skills.insert(name, skill)),
                Err(cause) => files.warn(left_out(folder, &cause)),
            }
        }
        Ok(Some(skills))
    }

    /// Every bundled rival, but for those whose name `is_taken`.
    pub fn all_decoys(&self, is_taken: &dyn Fn(&str) -> bool) -> Decoys {
        let mut all = Decoys {
            servers: self.decoys.clone(),
            skills: self.skills.clone(),
            ..Decoys::default()
        };
        all.servers.retain(|server| !is_taken(&server.name));
        all.skills.retain(|name, _| !is_taken(name));
        all
    }
}

/// `subjects` are left out of a list that holds them among others, such as the user's own skills.
pub(super) fn resolve(
    List(listed): &List<TextOr<format::Server>>,
    subjects: &[Variant],
    at: &At<'_>,
    files: &dyn Files,
    bundle: &Bundle,
) -> Result<Decoys, Problem> {
    let mut decoys = Decoys::default();
    let is_a_subject =
        |name: &str| subjects.iter().any(|own| own.server.name == name || own.has_skill(name));
    // The user's own rivals come before bundled ones of the same names.
    let mut entries = Vec::from_iter(listed.iter().enumerate());
    entries.sort_by_key(|(_, entry)| matches!(entry, TextOr::Text(written) if written == ALL));
    for (index, entry) in entries {
        let at = at.item(index);
        let taken = Taken {
            server: &|name| is_a_subject(name) || decoys.has_server(name),
            skill: &|name| is_a_subject(name) || decoys.skills.contains_key(name),
        };
        let found = of_entry(entry, &at, taken, files, bundle)?;
        if let Some(name) = found.skills.keys().find(|name| decoys.skills.contains_key(*name)) {
            return Err(at.problem(format!("the skill `{name}` stands twice")));
        }
        let is_taken =
            |name: &&String| subjects[0].server.name == **name || decoys.has_server(name);
        if let Some(name) = found.servers.iter().map(|own| &own.name).find(is_taken) {
            return Err(at.problem(format!("the server name `{name}` stands twice")));
        }
        decoys.servers.extend(found.servers);
        decoys.replies.extend(found.replies);
        decoys.skills.extend(found.skills);
        if decoys.len() > limits::DECOYS {
            return Err(at.problem(format!(
                "that makes {} decoys, and the limit is {}",
                decoys.len(),
                limits::DECOYS
            )));
        }
    }
    Ok(decoys)
}

/// The names that are in use already. A server and a skill may share one.
#[derive(Clone, Copy)]
struct Taken<'a> {
    server: &'a dyn Fn(&str) -> bool,
    skill: &'a dyn Fn(&str) -> bool,
}

fn of_entry(
    entry: &TextOr<format::Server>,
    at: &At<'_>,
    taken: Taken<'_>,
    files: &dyn Files,
    bundle: &Bundle,
) -> Result<Decoys, Problem> {
    let adopt = |problem| at.adopt(problem);
    let servers = match entry {
        TextOr::Text(written) if written == ALL => {
            return Ok(bundle.all_decoys(&|name| (taken.server)(name) || (taken.skill)(name)));
        }
        TextOr::Text(written)
            if let Some(skills) =
                bundle.decoy_skills(written, taken.skill, files).map_err(adopt)? =>
        {
            return Ok(Decoys { skills, ..Decoys::default() });
        }
        TextOr::Text(name) if !name.contains(['.', '/']) => {
            vec![bundle.decoy(name).map_err(|message| at.problem(message))?]
        }
        TextOr::Text(path)
            if let Some(mut configured) = config_at(path, files).map_err(adopt)? =>
        {
            configured.retain(|server| !(taken.server)(&server.name));
            of_config(&configured, files).map_err(adopt)?
        }
        TextOr::Other(raw) if raw.live.is_some() => {
            return Err(at.key("live").problem("only the server under test can be live"));
        }
        entry => vec![servers::server(entry, None, at, files)?.0],
    };
    let mut decoys = Decoys { servers, ..Decoys::default() };
    if let (TextOr::Other(format::Server { replies: Some(raw), .. }), [decoy]) =
        (entry, &decoys.servers[..])
    {
        let tools = [Variant::of(Subject::Server, decoy.clone())];
        let replies =
            replies::resolve(Some(raw), &Replies::default(), &tools, &at.key("replies"), files)?;
        decoys.replies.insert(decoy.name.clone(), replies);
    }
    Ok(decoys)
}

/// `None` if `path` is a catalog. Any other file can hold keys, so no run gets it, and no error quotes it.
fn config_at(path: &str, files: &dyn Files) -> Result<Option<Vec<Configured>>, Problem> {
    let file = files.read(path)?;
    let Err(as_a_catalog) = file.listing() else { return Ok(None) };
    files.withhold(path);
    let machine = SuiteFiles(files);
    let servers = config::servers(&file, &machine.location_of(path), &machine)?;
    let unquoted = match path.ends_with(".toml") {
        true => file.problem(None, "it lists no server"),
        false => Problem { excerpt: None, ..as_a_catalog },
    };
    servers.map(Some).ok_or(unquoted)
}

fn of_config(configured: &[Configured], files: &dyn Files) -> Result<Vec<Server>, Problem> {
    if !files.may_use_the_host() {
        return Err(Problem::new(
            "a config's servers are started on this machine; pass --allow-host if you trust the suite, or `pickrate record` each",
        ));
    }
    let ask = |server: &Configured| {
        check_server_name(&server.name).map_err(Problem::new)?;
        let mut catalog = server.as_it_is_loaded(SuiteFiles(files).catalog_of(server)?);
        catalog.tools.retain(|tool| server.filter().shows(tool.name()));
        Ok(Server { name: server.name.clone(), catalog })
    };
    let or_warn = |server: &Configured| {
        ask(server).map_err(|cause| files.warn(left_out(&server.name, &cause))).ok()
    };
    Ok(configured.iter().filter(|server| server.is_on).filter_map(or_warn).collect())
}

fn left_out(name: &str, cause: &Problem) -> Problem {
    Problem::new(format!("the decoy `{name}` is left out: {cause}"))
}

impl Decoys {
    pub(super) fn len(&self) -> usize {
        self.servers.len() + self.skills.len()
    }

    fn has_server(&self, name: &str) -> bool {
        self.servers.iter().any(|own| own.name == name)
    }
}
