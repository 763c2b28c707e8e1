//! Which of a plugin's files are its skills, commands and agents, by the rules seen in Claude Code 2.1.358.

use serde_json::{Map, Value};

use super::{Part, SKILL_FILE};

/// A part, and the name that its place gives it: `commands/git/sync.md` has the scope `git:` and the stem `sync`.
#[derive(Debug)]
pub(crate) struct Placed {
    pub part: Part,
    pub scope: String,
    pub stem: String,
}

/// The files and folders in which a plugin has each kind of part. The plugin's own folder is the empty path.
pub(crate) struct Layout {
    skills: Vec<String>,
    commands: Vec<String>,
    agents: Vec<String>,
}

impl Layout {
    /// A manifest's `skills` add to the usual folder, and its `commands` and `agents` replace theirs.
    pub(crate) fn of(manifest: &Map<String, Value>) -> Result<Self, String> {
        let listed = |key: &str| {
            let Some(given) = manifest.get(key) else { return Ok(vec![key.to_owned()]) };
            let paths = each(given).iter().map(|path| path.as_str().map(plain));
            paths
                .collect::<Option<Vec<_>>>()
                .ok_or(format!("pickrate reads `{key}` only as a path or a list of paths"))
        };
        let mut skills = listed("skills")?;
        skills.push("skills".into());
        Ok(Self { skills, commands: listed("commands")?, agents: listed("agents")? })
    }

    /// Puts the path `new` wherever `manifest` lists `old`, or with `None` takes `old` out.
    pub(crate) fn relist(manifest: &mut Map<String, Value>, old: &str, new: Option<&str>) {
        let mended = |path: &Value| match path.as_str().map(plain).as_deref() == Some(old) {
            true => new.map(|new| format!("./{new}").into()),
            false => Some(path.clone()),
        };
        for (_, paths) in manifest
            .iter_mut()
            .filter(|(key, _)| ["skills", "commands", "agents"].contains(&key.as_str()))
        {
            *paths = each(paths).iter().filter_map(mended).collect();
        }
    }

    pub(crate) fn places(&self) -> impl Iterator<Item = &str> {
        self.skills.iter().chain(&self.commands).chain(&self.agents).map(String::as_str)
    }

    pub(crate) fn parts(&self, paths: &[&str]) -> Vec<Placed> {
        let has_skills = paths.iter().any(|path| path.starts_with("skills/"));
        let folders = Vec::from_iter(paths.iter().filter_map(|path| skill_folder(path)));
        let place = |path: &str| {
            let file = path.to_owned();
            let is_a_skills_own =
                || folders.iter().any(|folder| !folder.is_empty() && path.starts_with(folder));
            match skill_folder(path) {
                Some(folder) => {
                    let is_listed = self.skills.iter().any(|place| {
                        below(place, path).is_some_and(|rest| rest.matches('/').count() <= 1)
                    });
                    let name = match is_listed || (folder.is_empty() && !has_skills) {
                        true => folder.trim_end_matches('/').rsplit('/').next()?,
                        false => within(&self.commands, folder.trim_end_matches('/'))?,
                    };
                    Some(Placed::new(Part::Skill { folder: folder.to_owned() }, name))
                }
                None if is_a_skills_own() => None,
                None => {
                    let named = |places| within(places, path)?.strip_suffix(".md");
                    match named(&self.commands) {
                        Some(name) => Some(Placed::new(Part::Command { file }, name)),
                        None => Some(Placed::new(Part::Agent { file }, named(&self.agents)?)),
                    }
                }
            }
        };
        paths.iter().filter_map(|path| place(path)).collect()
    }
}

impl Placed {
    fn new(part: Part, path: &str) -> Self {
        let (scope, stem) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        Self { part, scope: scope.replace('/', ":"), stem: stem.to_owned() }
    }
}

/// The items of a list, or the one value that stands for a list.
pub(crate) fn each(given: &Value) -> &[Value] {
    given.as_array().map_or(std::slice::from_ref(given), Vec::as_slice)
}

pub(crate) fn steps(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|step| !["", "."].contains(step))
}

fn plain(path: &str) -> String {
    Vec::from_iter(steps(path)).join("/")
}

/// The folder of a skill's file, with its closing slash.
fn skill_folder(path: &str) -> Option<&str> {
    path.strip_suffix(SKILL_FILE).filter(|folder| folder.is_empty() || folder.ends_with('/'))
}

fn below<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    if folder.is_empty() { Some(path) } else { path.strip_prefix(folder)?.strip_prefix('/') }
}

/// What follows the first of `places` that holds `path`, or its last part if it is itself one of them.
fn within<'a>(places: &[String], path: &'a str) -> Option<&'a str> {
    places
        .iter()
        .find_map(|place| if place == path { path.rsplit('/').next() } else { below(place, path) })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_parts_are_those_that_claude_code_lists() {
        let all = "SKILL.md skills/a/SKILL.md skills/group/deep/SKILL.md tests/fake/SKILL.md commands/git/sync.md \
            commands/b/SKILL.md commands/b/notes.md agents/sub/c.md extra/d/SKILL.md e/SKILL.md cmds/in/f.md x/g.md x/h.md";
        let listed = json!({"skills": ["./extra/", "./e"], "commands": ["./cmds", "./x/g.md"], "agents": "./x/h.md"});
        for (manifest, paths, names) in [
            (json!({}), all, "a git:sync b sub:c"),
            (listed, all, "a d e in:f g h"),
            (json!({}), "commands/a.md README.md SKILL.md", "a "),
        ] {
            let layout = Layout::of(manifest.as_object().unwrap()).unwrap();
            let parts = layout.parts(&Vec::from_iter(paths.split(' ')));
            assert_eq!(
                Vec::from_iter(parts.into_iter().map(|part| part.scope + &part.stem)).join(" "),
                names
            );
        }
        assert!(
            Layout::of(json!({"commands": {"a": {"content": "Hi"}}}).as_object().unwrap()).is_err()
        );
    }
}
