//! The subject under test and its variants, each with its replies.

use super::format::TextOr;
use super::servers::{Real, subject};
use super::{Files, Variant, format, replies, variants};
use crate::input::{At, Problem};
use crate::server::catalog::{Catalog, Server};
use crate::server::replies::Replies;
use crate::subject::{SKILL_FILE, Subject};

pub(super) struct UnderTest {
    /// The subject's wording before any variant changes it.
    pub own: Server,
    pub real: Real,
    pub variants: Vec<Variant>,
}

pub(super) fn resolve(
    raw: &format::Suite,
    root: &At<'_>,
    files: &dyn Files,
) -> Result<UnderTest, Problem> {
    let subjects = raw.subject_keys();
    let (base, real) = subject(&subjects, raw.name.as_deref(), root, files)?.unwrap_or_else(|| {
        let server = Server { name: "tasks".into(), catalog: Catalog::of_instructions(None) };
        (Variant::of(Subject::Nothing, server), Real::default())
    });
    let mut variants = variants::resolve(&raw.variants, &base, &root.key("variants"), files)?;
    let of_the_subject = |raw: &format::SubjectKeys<'_>,
                          base: &Replies,
                          at: &At<'_>,
                          variants: &[Variant]| match raw.replies() {
        Some((key, written)) => {
            replies::resolve(Some(written), base, variants, &at.key(key).key("replies"), files)
        }
        None => Ok(base.clone()),
    };
    let shared = of_the_subject(&subjects, &Replies::default(), root, &variants)?;
    for place in 0..variants.len() {
        let at = root.key("variants").key(&variants[place].name);
        variants[place].replies = match raw
            .variants
            .get(&variants[place].name)
            .and_then(Option::as_ref)
        {
            None => shared.clone(),
            Some(raw) => {
                let base = of_the_subject(&raw.subject_keys(), &shared, &at, &variants)?;
                replies::resolve(raw.replies.as_ref(), &base, &variants, &at.key("replies"), files)?
            }
        };
    }
    Ok(UnderTest { own: base.server, real, variants })
}

/// Keeps every variant's wording out of the workspaces, so that an arm has its own and no other.
pub(super) fn withhold(raw: &format::Suite, files: &dyn Files) {
    let variants = || raw.variants.values().flatten();
    for keys in variants().map(format::Variant::subject_keys).chain([raw.subject_keys()]) {
        let catalog = keys.server.and_then(|server| match server {
            TextOr::Text(path) => Some(path),
            TextOr::Other(server) => server.catalog.as_ref(),
        });
        let plugin = keys.plugin.map(|plugin| match plugin {
            TextOr::Text(folder) | TextOr::Other(format::Plugin { folder, .. }) => folder,
        });
        let paths = [catalog, plugin, keys.skill, keys.agents_md].into_iter().flatten();
        paths.for_each(|path| files.withhold(path.strip_suffix(SKILL_FILE).unwrap_or(path)));
    }
    for variant in variants() {
        let texts = [&variant.instructions, &variant.note].into_iter().flatten().flatten();
        for text in texts.chain(&variant.description).chain(&variant.help) {
            if let TextOr::Other(from) = text {
                files.withhold(&from.file);
            }
        }
        variant.catalog.iter().for_each(|path| files.withhold(path));
    }
}
