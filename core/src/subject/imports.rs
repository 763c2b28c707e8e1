//! The other files that an instruction file has Claude Code load, as in `@docs/rules.md`.

use pulldown_cmark::{Event, Parser, Tag};

pub(crate) struct Import {
    pub path: String,
    /// Where the text that holds it starts.
    pub offset: usize,
}

/// A path in code is not loaded.
pub(crate) fn imports_in(text: &str) -> Vec<Import> {
    let mut imports = Vec::new();
    let mut is_in_code = false;
    for (event, place) in Parser::new(text).into_offset_iter() {
        let Event::Text(words) = &event else {
            is_in_code = matches!(event, Event::Start(Tag::CodeBlock(_)));
            continue;
        };
        let paths = words
            .split_whitespace()
            .filter_map(|word| word.trim_end_matches(['.', ',']).strip_prefix('@'));
        let paths = paths.filter(|path| !is_in_code && path.ends_with(".md"));
        imports.extend(paths.map(|path| Import { path: path.to_owned(), offset: place.start }));
    }
    imports
}
