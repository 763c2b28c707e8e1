//! The subject under test and its variants, each with its replies.

use super::servers::{Real, subject};
use super::{Files, Variant, format, replies, variants};
use crate::input::{At, Problem};
use crate::server::catalog::Server;
use crate::server::replies::Replies;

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
    let (base, real) = subject(&subjects, raw.name.as_deref(), root, files)?.ok_or_else(|| {
        root.problem("the suite needs something to test: a `server`, `skill`, `plugin` or `cli`")
    })?;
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
