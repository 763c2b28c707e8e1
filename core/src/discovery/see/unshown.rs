//! What a harness kept from the model, in sentences for a job's warnings.

use super::{Shown, Sight, Visible};
use crate::subject::Subject;
use crate::text::{brief, count};

impl Sight {
    /// One sentence for each kind of thing that was dropped or cut. Only the first `searched` tools
    /// are reported on, since only they were searched for by name.
    pub fn unshown(&self, subject: &Subject, searched: usize) -> Vec<String> {
        let tools = || self.tools.iter().take(searched);
        let dropped = tools().filter(|tool| tool.visible == Visible::Never).map(|tool| &tool.name);
        let cut = tools().filter(|tool| tool.description.is_cut()).map(|tool| &tool.name);
        let skills = |listed: bool| {
            let is_lacking = move |skill: &&super::SkillSight| match listed {
                true => skill.listed && skill.description.shown < skill.description.length,
                false => !skill.listed,
            };
            self.skills.iter().filter(is_lacking).map(|skill| &skill.name)
        };
        let Shown { shown, length } = self.instructions;
        let instructions = (shown < length && subject.is_a_tool()).then(|| match shown {
            0 if *subject == Subject::Cli => "did not show the model the program's note".to_owned(),
            0 => "did not open with the server's instructions".to_owned(),
            _ => format!("opened with only {shown} of the instructions' {length} characters"),
        });
        let findings = [
            listed("never offered the model", "tool", dropped),
            listed("cut the description of", "tool", cut),
            listed("did not tell the model of", "skill", skills(false)),
            listed("left out or cut the description of", "skill", skills(true)),
            instructions,
        ];
        findings.into_iter().flatten().collect()
    }
}

fn listed<'a>(did: &str, noun: &str, names: impl Iterator<Item = &'a String>) -> Option<String> {
    let names: Vec<&str> = names.map(String::as_str).collect();
    (!names.is_empty())
        .then(|| format!("{did} {}: {}", count(names.len(), noun), brief(&names.join(", "), 1000)))
}
