//! An agent's changes as a patch in git's format.

use pickrate_core::limits;
use pickrate_core::task::changes::{Changes, Edit};

use crate::snapshot::{Changed, State};

/// Comparing two texts can take time with the square of their lines, so a file with more new lines than this is left out.
const COMPARED_LINES: usize = 20_000;

pub(crate) fn changes(changed: &[Changed<'_>]) -> Changes {
    let mut changes =
        Changes { is_cut: changed.len() > limits::CHANGED_PATHS, ..Changes::default() };
    for file in changed.iter().take(limits::CHANGED_PATHS) {
        let edit = match file.before {
            None => Edit::Added,
            Some(_) if file.is_deleted() => Edit::Deleted,
            Some(_) => Edit::Modified,
        };
        changes.files.insert(file.path.clone(), edit);
        let patch = patch(&file.path, file.before, file.after().as_ref());
        match patch.filter(|patch| changes.diff.len() + patch.len() <= limits::DIFF_BYTES) {
            Some(patch) => changes.diff += &patch,
            None => changes.not_in_the_diff.push(file.path.clone()),
        }
    }
    changes
}

#[derive(Clone, Copy)]
struct Side<'a> {
    mode: &'static str,
    text: &'a str,
}

const LINK: &str = "120000";

impl<'a> Side<'a> {
    /// `None` unless it is text.
    fn of(state: &'a State) -> Option<Self> {
        match state {
            State::File { bytes, is_executable } => {
                let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))?;
                Some(Self { mode: if *is_executable { "100755" } else { "100644" }, text })
            }
            State::Link(target) => Some(Self { mode: LINK, text: target }),
            State::Unread { .. } => None,
        }
    }
}

/// `None` unless the file's name, and both of its states, are text.
fn patch(path: &str, before: Option<&State>, after: Option<&State>) -> Option<String> {
    let [old, new] =
        [before, after].map(|state| state.map(|state| Side::of(state).ok_or(())).transpose());
    let (old, new) =
        old.ok().zip(new.ok()).filter(|_| !path.contains(char::REPLACEMENT_CHARACTER))?;
    match old.zip(new) {
        Some((was, is)) if (was.mode == LINK) != (is.mode == LINK) => {
            Some(of_one_kind(path, old, None)? + &of_one_kind(path, None, new)?)
        }
        _ => of_one_kind(path, old, new),
    }
}

fn of_one_kind(path: &str, old: Option<Side<'_>>, new: Option<Side<'_>>) -> Option<String> {
    let [a, b] = ["a", "b"].map(|side| quoted(&format!("{side}/{path}")));
    let modes = match (old, new) {
        (None, new) => format!("new file mode {}\n", new?.mode),
        (Some(old), None) => format!("deleted file mode {}\n", old.mode),
        (Some(old), Some(new)) if old.mode != new.mode => {
            format!("old mode {}\nnew mode {}\n", old.mode, new.mode)
        }
        (Some(_), Some(_)) => String::new(),
    };
    let header = format!("diff --git {a} {b}\n{modes}");
    let [was, is] = [old, new].map(|side| side.map_or("", |side| side.text));
    if was == is {
        return Some(header);
    }
    let old_lines = std::collections::HashSet::<&str>::from_iter(was.lines());
    if is.lines().filter(|line| !old_lines.contains(line)).count() > COMPARED_LINES
        && !was.is_empty()
    {
        return None;
    }
    let [from, to] =
        [old.and(Some(&*a)), new.and(Some(&*b))].map(|name| name.unwrap_or("/dev/null"));
    // Not `to_string`, which would write an empty line of context without its space.
    let hunks = diffy::PatchFormatter::new()
        .suppress_blank_empty(false)
        .fmt_patch(&diffy::create_patch(was, is))
        .to_string();
    Some(format!("{header}--- {from}\n+++ {to}\n{}", &hunks[hunks.find("@@")?..]))
}

/// As git writes a name with a space or a special character in it.
fn quoted(name: &str) -> String {
    let escaped = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c.is_ascii_control() => format!("\\{:03o}", u32::from(c)),
        _ => c.to_string(),
    };
    match String::from_iter(name.chars().map(escaped)) {
        plain if plain == name && !name.contains(' ') => plain,
        special => format!("\"{special}\""),
    }
}
