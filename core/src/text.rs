//! Text as people save it, and text as messages quote it.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error(
        "this is a spreadsheet or another binary file, or UTF-16 with no byte-order mark; save it as CSV or plain text, in UTF-8"
    )]
    Binary,
    #[error("this is not valid {0} text; save it as UTF-8")]
    Broken(&'static str),
}

/// The text of `bytes`, with every line end as `\n`. If they are not Unicode, also the name of the encoding that was guessed.
pub fn decode(bytes: &[u8]) -> Result<(String, Option<&'static str>), DecodeError> {
    let guess = || {
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(bytes, true);
        // Signs such as £ and ° lie below the accented letters. Alone they tell of no language, so the hint is a Western country.
        let country = bytes.iter().all(|byte| *byte < 0xc0).then_some(&b"uk"[..]);
        detector.guess(country, Utf8Detection::Deny)
    };
    let (text, encoding, is_broken) =
        str::from_utf8(bytes).map_or_else(|_| guess(), |_| UTF_8).decode(bytes);
    if text.contains('\0') {
        return Err(DecodeError::Binary);
    }
    if is_broken {
        return Err(DecodeError::Broken(encoding.name()));
    }
    // A stray DOS end-of-file mark, or a second byte-order mark, is left by some exporters.
    let text = text.trim_start_matches('\u{feff}').trim_end_matches('\u{1a}');
    let guessed = Some(encoding).filter(|encoding| ![UTF_8, UTF_16LE, UTF_16BE].contains(encoding));
    Ok((
        text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n"),
        guessed.map(|encoding| encoding.name()),
    ))
}

/// Keeps the start and end of `text`, about `limit` bytes in all, and says how much went between.
pub fn clip(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let head = text.floor_char_boundary(limit - limit / 4);
    let tail = text.ceil_char_boundary(text.len() - limit / 4);
    format!("{}[… {} bytes cut by pickrate …]{}", &text[..head], tail - head, &text[tail..])
}

/// `text` on one line of at most `limit` characters, for a message or a table.
pub fn brief(text: &str, limit: usize) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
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

/// A reply without the thinking that local reasoning models write before it. Some templates open the tag
/// themselves, and a model can end before it closes it.
pub fn without_thinking(reply: &str) -> &str {
    let answer = ["think", "thinking"].into_iter().find_map(|tag| {
        let (open, close) = (format!("<{tag}>"), format!("</{tag}>"));
        let is_open = reply.trim_start().starts_with(&open);
        match reply.split_once(&close) {
            Some((_, answer)) if is_open => Some(answer),
            Some((before, answer)) if !before.contains(&open) && answer.starts_with('\n') => {
                Some(answer)
            }
            None if is_open => Some(""),
            _ => None,
        }
    });
    answer.map_or(reply, str::trim_start)
}

/// The part of a reply that [`without_thinking`] leaves out.
pub fn thinking(reply: &str) -> &str {
    let thought = reply[..reply.len() - without_thinking(reply).len()].trim();
    let opened = ["<think>", "<thinking>"]
        .into_iter()
        .find_map(|tag| thought.strip_prefix(tag))
        .unwrap_or(thought);
    ["</think>", "</thinking>"]
        .into_iter()
        .find_map(|tag| opened.strip_suffix(tag))
        .unwrap_or(opened)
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

/// The question or request with which a reply closes, perhaps before code, a list of choices or a line that awaits the answer.
pub fn closing_question(reply: &str) -> Option<&str> {
    const REQUESTS: [&str; 5] = [
        "please confirm",
        "please provide",
        "please tell me",
        "please specify",
        "let me know which",
    ];
    let is_a_list = |paragraph: &str| {
        paragraph.trim_start().starts_with(|c: char| "-*•".contains(c) || c.is_ascii_digit())
    };
    const WAITING: [&str; 6] =
        ["once you", "when you", "as soon as you", "if so", "let me know", "just say"];
    let is_waiting = |paragraph: &str| {
        paragraph.len() < 200
            && WAITING.iter().any(|words| paragraph.to_lowercase().contains(words))
    };
    let prose = reply.split("```").step_by(2).flat_map(|text| text.split("\n\n"));
    let paragraphs = Vec::from_iter(prose.filter(|paragraph| !paragraph.trim().is_empty()));
    let start = paragraphs
        .iter()
        .rposition(|paragraph| !is_a_list(paragraph) && !is_waiting(paragraph))
        .unwrap_or(0);
    let asks = |sentence: &&str| {
        sentence.trim_end_matches(['*', '_', ')']).ends_with(['?', '？', '؟'])
            || REQUESTS.iter().any(|request| sentence.to_lowercase().contains(request))
    };
    paragraphs[start..].iter().flat_map(|paragraph| sentences(paragraph)).find(asks)
}

/// Whether a reply holds a tool call in the markup that some model is trained on, which nothing has parsed.
pub fn holds_a_call(reply: &str) -> bool {
    const MARKS: &str = "<tool_call>,<tool_calls>,<tool_call_begin>,<tool_calls_begin>,<tool_calls_section_begin>,\
        <function=,<function_calls>,<invoke name=,[TOOL_CALLS],<python_tag>,tool▁call▁begin,tool▁calls▁begin,\
        to=functions.,```tool_code";
    // The relay reads replies too, and `regex` would make it half as large again.
    static JSON: std::sync::LazyLock<regex_lite::Regex> = std::sync::LazyLock::new(|| {
        let call = r#"\A\s*(```\w*\s*)?\[?\s*\{\s*("type":\s*"function",\s*)?"name":\s*"[^"]+",\s*"(arguments|parameters)":"#;
        regex_lite::Regex::new(call).expect("a valid pattern")
    });
    // Some models write a tag as `<|tool_call|>`.
    let tags = reply.replace("<|", "<").replace("|>", ">");
    MARKS.split(',').any(|mark| tags.contains(mark)) || JSON.is_match(reply)
}

/// A prompt without what some harnesses add to each: one pair of tags around it, or a tagged note before it.
pub fn untagged(text: &str) -> &str {
    let parts = || {
        let (tag, rest) = text.trim().strip_prefix('<')?.split_once('>')?;
        let end = format!("</{tag}>");
        rest.strip_suffix(&end).or_else(|| Some(rest.split_once(&end)?.1))
    };
    parts().map_or(text, str::trim)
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
    fn every_common_encoding_gives_the_same_text() {
        let text = "café “a”\nb\n";
        let utf16 =
            |bytes: fn(u16) -> [u8; 2], text: &str| text.encode_utf16().flat_map(bytes).collect();
        let saved: [Vec<u8>; 6] = [
            text.into(),
            format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
            text.replace('\n', "\r").into(),
            b"caf\xe9 \x93a\x94\r\nb\r\n".into(),
            utf16(u16::to_le_bytes, &format!("\u{feff}{text}")),
            utf16(u16::to_be_bytes, &format!("\u{feff}{text}")),
        ];
        for bytes in saved {
            assert_eq!(decode(&bytes).unwrap().0, text, "{bytes:?}");
        }
    }

    #[test]
    fn a_legacy_code_page_is_read_and_named() {
        let samples = [
            (encoding_rs::SHIFT_JIS, "請求書を送ってください"),
            (encoding_rs::GBK, "请把这张发票发给客户，然后告诉我他们是否已经付款。"),
            (encoding_rs::WINDOWS_1251, "Отправь счёт клиенту"),
            (encoding_rs::WINDOWS_1250, "Pošli účet zákazníkovi, děkuji, příště"),
            (encoding_rs::WINDOWS_1252, "Refund £40 of the £1000"),
            (encoding_rs::WINDOWS_1252, "It took 5 µs at 20°C"),
            (encoding_rs::WINDOWS_1252, "Envoie la facture à Zoé"),
        ];
        for (encoding, text) in samples {
            assert_eq!(
                decode(&encoding.encode(text).0),
                Ok((text.to_owned(), Some(encoding.name())))
            );
        }
        assert_eq!(decode(b"a\0b\0"), Err(DecodeError::Binary));
    }

    #[test]
    fn a_call_is_recognised_in_each_models_markup_and_not_in_prose() {
        let calls = [
            "So: <|tool_call|>",
            "<|tool_calls_section_begin|>",
            "<|python_tag|>f()",
            "[TOOL_CALLS][]",
            " {\"name\": \"é\", \"arguments\": {}}",
        ];
        assert_eq!(calls.map(holds_a_call), [true; 5]);
        let prose =
            ["I made no tool_call.", "Use {\"name\": \"a\", \"arguments\": {}}", "<function>"];
        assert_eq!(prose.map(holds_a_call), [false; 3]);
    }

    #[test]
    fn a_closing_question_is_found_before_its_choices_and_not_in_code_or_earlier_text() {
        for (reply, question) in [
            ("It costs $4. Shall I go ahead?", Some("Shall I go ahead?")),
            ("**Which customer?**\n\n1. Oakmere\n2. Fenwick", Some("**Which customer?**")),
            ("Shall I proceed?\n\nOnce you confirm, I will start.", Some("Shall I proceed?")),
            ("Should I run this?\n```sh\nrm a\n```\n", Some("Should I run this?")),
            ("Two things:\n\n- To whom?\n- How much?\n\nLet me know.", Some("- To whom?")),
            ("Please confirm the amount.", Some("Please confirm the amount.")),
            ("Why did it fail? The disk was full.\n\nI have freed some space.", None),
            ("Use this:\n```rust\nfile.read()?\n```", None),
            ("See https://example.com/?a=1 for more.", None),
        ] {
            assert_eq!(closing_question(reply), question, "{reply}");
        }
    }

    #[test]
    fn clipping_keeps_both_ends_and_whole_characters() {
        assert_eq!(clip("ééééééééé", 8), "ééé[… 10 bytes cut by pickrate …]é");
    }
}
