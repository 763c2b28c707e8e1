//! Reads what a model wrote: its thinking, its closing question, and calls that nothing parsed.

use crate::text::sentences;

/// The tags between which reasoning models write their thinking, where nothing takes it out of the reply.
const THINKING: [[&str; 2]; 6] = [
    ["<|channel>thought", "<channel|>"],
    ["<think>", "</think>"],
    ["<thinking>", "</thinking>"],
    ["<reasoning>", "</reasoning>"],
    ["<thought>", "</thought>"],
    ["[THINK]", "[/THINK]"],
];

/// A reply without the thinking before it. Some templates open the tag themselves, and a model can end before it closes it.
pub fn without_thinking(reply: &str) -> &str {
    let answer = THINKING.into_iter().find_map(|[open, close]| {
        let is_open = reply.trim_start().starts_with(open);
        match reply.split_once(close) {
            Some((_, answer)) if is_open => Some(answer),
            Some((before, answer)) if !before.contains(open) && answer.starts_with('\n') => {
                Some(answer)
            }
            None if is_open => Some(""),
            _ => None,
        }
    });
    answer.map_or(reply, str::trim_start)
}

/// What follows a reply's last thought, wherever that stands. It suits an answer that has no reason to mention such tags.
pub fn after_all_thinking(reply: &str) -> &str {
    let end_of = |[_, close]: [&str; 2]| Some(reply.rfind(close)? + close.len());
    let answer = &reply[THINKING.into_iter().filter_map(end_of).max().unwrap_or(0)..];
    if THINKING.iter().any(|[open, _]| answer.contains(open)) { "" } else { answer.trim_start() }
}

/// The part of a reply that [`without_thinking`] leaves out.
pub fn thinking(reply: &str) -> &str {
    let thought = reply[..reply.len() - without_thinking(reply).len()].trim();
    let opened =
        THINKING.iter().find_map(|[open, _]| thought.strip_prefix(open)).unwrap_or(thought);
    THINKING.iter().find_map(|[_, close]| opened.strip_suffix(close)).unwrap_or(opened)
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

#[cfg(test)]
mod tests {
    use super::*;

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
}
