//! Prompts from a trigger file, as skill-creator writes it: a JSON list of `{query, should_trigger}`.

use serde::Deserialize;

use super::format;
use super::table::Row;
use crate::input::{File, Problem, yaml};
use crate::task::prompt::Class;

#[derive(Deserialize)]
#[serde(expecting = "an entry with the keys `query` and `should_trigger`")]
struct Trigger {
    query: String,
    should_trigger: bool,
}

pub(super) fn read(file: &File) -> Result<Vec<Row>, Problem> {
    let triggers: Vec<Trigger> = serde_json::from_str(&file.text).map_err(|error| {
        let cause = yaml::explain(&error.to_string());
        let forms = "A JSON list holds `{query, should_trigger}`; JSON Lines has one object a line, with no brackets or commas";
        file.problem(Some(error.line()), format!("{cause}. {forms}"))
    })?;
    let lines = file.text.match_indices("\"query\"").map(|(offset, _)| file.line_at(offset));
    let row = |(Trigger { query, should_trigger }, line)| Row {
        line,
        class: if should_trigger { Class::Indirect } else { Class::Negative },
        prompt: format::Prompt { text: query, ..Default::default() },
    };
    Ok(triggers.into_iter().zip(lines.chain(std::iter::repeat(1))).map(row).collect())
}
