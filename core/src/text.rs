//! Text as messages, tables and files quote it.

/// Keeps the start and end of `text`, about `limit` bytes in all, and says how much went between.
pub fn clip(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let head = text.floor_char_boundary(limit - limit / 4);
    let tail = text.ceil_char_boundary(text.len() - limit / 4);
    format!("{}{}{}", &text[..head], cut_mark(tail - head), &text[tail..])
}

fn cut_mark(bytes: usize) -> String {
    format!("[… {bytes} bytes cut by pickrate …]")
}

/// [`clip`] for a stream: it holds only the start and the end of what it is given.
#[derive(Clone, Debug)]
pub struct Excerpt {
    start_bytes: usize,
    end_bytes: usize,
    /// The start, and straight after it the end.
    kept: Vec<u8>,
    cut_bytes: usize,
}

impl Excerpt {
    pub fn new(start_bytes: usize, end_bytes: usize) -> Self {
        Self { start_bytes, end_bytes, kept: Vec::new(), cut_bytes: 0 }
    }

    pub fn add(&mut self, bytes: &[u8]) {
        self.kept.extend_from_slice(bytes);
        let over = self.kept.len().saturating_sub(self.start_bytes + self.end_bytes);
        if over > 0 {
            self.kept.drain(self.start_bytes..self.start_bytes + over);
            self.cut_bytes += over;
        }
    }
}

impl std::fmt::Display for Excerpt {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.cut_bytes == 0 {
            return f.write_str(&String::from_utf8_lossy(&self.kept));
        }
        let (start, end) = self.kept.split_at(self.start_bytes);
        let [start, end] = [start, end].map(String::from_utf8_lossy);
        write!(f, "{start}{}{end}", cut_mark(self.cut_bytes))
    }
}

/// The first `most` of `items` with `between` them, and an ellipsis for any others.
pub fn first_few(items: impl IntoIterator<Item = String>, most: usize, between: &str) -> String {
    let mut items = items.into_iter();
    let mut shown = Vec::from_iter(items.by_ref().take(most));
    shown.extend(items.next().map(|_| "…".to_owned()));
    shown.join(between)
}

pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// `text` on one line of at most `limit` characters, for a message or a table.
pub fn brief(text: &str, limit: usize) -> String {
    let line = one_line(text);
    if line.chars().count() <= limit {
        return line;
    }
    line.chars().take(limit.saturating_sub(1)).chain(['…']).collect()
}

/// What to say after an unknown `name`: the nearest of `known`, or else the choices.
pub fn suggest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let name = brief(&name.to_lowercase(), 200);
    let likeness =
        |other: &str| strsim::normalized_damerau_levenshtein(&name, &other.to_lowercase());
    let nearest = known.iter().rev().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    match nearest {
        None => "there are none".to_owned(),
        Some(nearest) if likeness(nearest) >= 0.5 => format!("did you mean `{nearest}`?"),
        Some(_) => format!("expected one of: {}", brief(&known.join(", "), 400)),
    }
}

/// Puts an apostrophe before text that starts like a formula, which a spreadsheet would otherwise run.
pub fn guarded(cell: &str) -> String {
    if is_formula(cell) { format!("'{cell}") } else { cell.to_owned() }
}

/// Undoes [`guarded`].
pub fn unguarded(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or(cell)
}

fn is_formula(cell: &str) -> bool {
    cell.trim_start().starts_with(['=', '+', '-', '@'])
}

/// A number with its noun, as in `1 run` and `2 runs`.
pub fn count(n: impl std::fmt::Display, noun: &str) -> String {
    let n = n.to_string();
    format!("{n} {noun}{}", if n == "1" { "" } else { "s" })
}

pub fn sentences(text: &str) -> impl Iterator<Item = &str> {
    let ends = [". ", "? ", "! ", "。", "？"];
    let cut = move |pieces: Vec<_>, end| {
        Vec::from_iter(pieces.into_iter().flat_map(|piece: &str| piece.split_inclusive(end)))
    };
    ends.into_iter()
        .fold(Vec::from_iter(text.lines()), cut)
        .into_iter()
        .map(str::trim)
        .filter(|sentence| !sentence.is_empty())
}

/// JSON's quoting, which YAML reads, with escapes for the further characters that YAML refuses or takes for a line end.
pub fn quoted(text: &str) -> String {
    let is_special = |c: char| {
        c.is_control()
            || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
    };
    serde_json::json!(text)
        .to_string()
        .chars()
        .map(|c| if is_special(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excerpt_keeps_both_ends_of_a_stream_and_counts_the_rest() {
        let mut excerpt = Excerpt::new(2, 3);
        excerpt.add("aébc".as_bytes());
        assert_eq!(excerpt.to_string(), "aébc");
        let mut excerpt = Excerpt::new(2, 3);
        ["a", "bcdefg", "hi"].iter().for_each(|part| excerpt.add(part.as_bytes()));
        assert_eq!(excerpt.to_string(), "ab[… 4 bytes cut by pickrate …]ghi");
    }

    #[test]
    fn a_list_that_is_cut_ends_in_an_ellipsis() {
        let listed = |most| first_few(["a", "b"].map(String::from), most, ", ");
        assert_eq!([listed(1), listed(2)], ["a, …", "a, b"]);
    }

    #[test]
    fn clipping_keeps_both_ends_and_whole_characters() {
        assert_eq!(clip("ééééééééé", 8), "ééé[… 10 bytes cut by pickrate …]é");
    }
}
