//! `init --more`: further prompts for a suite that has too few.

use std::path::Path;

use pickrate_core::discovery::starter::Brief;
use pickrate_core::import::{Form, Imported};
use pickrate_core::results::SCHEMA;
use pickrate_core::task::prompt::Class;
use pickrate_core::text::{brief, count};
use serde_json::json;

use super::subject::{create, taken, within};
use crate::commands::author::Author;
use crate::commands::{Context, output};
use crate::error::{Error, Exit, Result};
use crate::signals::Signals;
use crate::suites;

/// The most earlier prompts that the model is shown, so that it writes others.
const SHOWN: usize = 200;

pub(super) async fn draft(
    context: &Context,
    folder: &Path,
    wanted: usize,
    author: &Author,
) -> Result<Exit> {
    let suite = suites::load(folder, &Default::default(), Default::default())?.suite;
    let path = within(folder, "more-prompts.yaml");
    if path.symlink_metadata().is_ok() {
        return Err(taken(&path));
    }
    let signals = Signals::listen()?;
    let mut asked = Brief::new(&suite.variants[0].server);
    let mut drafted = Vec::<Imported>::new();
    let indirect = |prompts: &[Imported]| {
        prompts.iter().filter(|prompt| prompt.class == Class::Indirect).count()
    };
    while indirect(&drafted) < wanted {
        let known = Vec::from_iter(
            suite
                .prompts
                .iter()
                .map(|prompt| &prompt.text)
                .chain(drafted.iter().map(|prompt| &prompt.text)),
        );
        asked.write_others_than =
            known.iter().rev().take(SHOWN).map(|text| brief(text, 200)).collect();
        let drafts = match signals.unless_interrupted(author.draft(&asked)).await {
            // What has been paid for is kept.
            Err(_) if !drafted.is_empty() => break,
            drafts => drafts?,
        };
        let new = drafts.into_iter().filter(|draft| !known.contains(&&draft.text));
        let new = Vec::from_iter(new.map(|draft| Imported {
            tags: vec!["model-written".into()],
            ..Imported::new(draft.class, draft.text)
        }));
        if indirect(&new) == 0 {
            break;
        }
        drafted.extend(new);
    }
    if drafted.is_empty() {
        return Err(Error::Machine(format!(
            "{} drafted no new prompt, so nothing was written",
            author.model
        )));
    }
    create(&path, &Form::Yaml.write(&drafted))?;
    let json = json!({"schema": SCHEMA, "file": path.to_string_lossy(), "prompts": drafted.len()});
    output::answer(&context.global, &json, || {
        let all = count(drafted.len(), "model-written prompt");
        let file = path.display();
        format!(
            "{file} has {all}, {} of them indirect. Check each one's class, and add them to the suite's.\n",
            indirect(&drafted)
        )
    })?;
    Ok(Exit::Done)
}
