//! What a request says of a skill, in whichever form its harness lists skills.

use pickrate_core::wire::Request;
use regex::Regex;

pub(crate) struct ListedSkill {
    /// Its name, after that of its plugin if it has one.
    pub name: String,
    pub description: String,
}

impl ListedSkill {
    /// A skill that is not in a list, or only among other names, gets its plain name and no description.
    pub(crate) fn of(request: &Request, name: &str) -> Self {
        let quoted = regex::escape(name);
        let form = Regex::new(&format!(
            r"(?m)(?:^\s*- (?:\S+ \()?|<name>)((?:[\w.-]+:)?{quoted})(?:\)?:|</name>\s*<description>|$)\s?([^<\n]*)"
        ));
        let mut texts =
            request.context().chain(request.tools.iter().map(|tool| tool.description.as_str()));
        let found = form.ok().and_then(|form| texts.find_map(|text| form.captures(text)));
        let (name, description) = found.as_ref().map_or((name, ""), |found| (&found[1], &found[2]));
        // Codex adds the path of the file.
        Self {
            name: name.to_owned(),
            description: description.split("(file: ").next().unwrap_or_default().to_owned(),
        }
    }
}
