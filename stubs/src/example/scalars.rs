//! Texts and numbers that fit a schema. They differ by `choice`, where the schema allows.

use regex_syntax::hir::{Class, Hir, HirKind};
use serde_json::{Value, json};

const LONGEST: usize = 1_000;

pub(super) fn string(schema: &Value, free: &str, choice: usize) -> String {
    let length =
        |key: &str, default| schema[key].as_u64().map_or(default, |n| LONGEST.min(n as usize));
    let least = length("minLength", 0);
    let most = length("maxLength", 200);
    let formatted = schema["format"].as_str().and_then(formatted);
    let pattern = schema["pattern"].as_str();
    // A pattern with look-ahead, as is usual for an email address, does not compile here and is ignored.
    let regex = || regex::Regex::new(pattern?).ok();
    let fits = |text: &&str| regex().is_none_or(|regex| regex.is_match(text));
    if let Some(text) = formatted.filter(fits) {
        return text.to_owned();
    }
    if let Some(hir) = pattern.and_then(|source| regex_syntax::parse(source).ok()) {
        // Each try repeats the pattern's repeatable parts once more, until the text is long enough.
        let mut texts = (0..=least).map(|extra| {
            let mut text = String::new();
            write_match(&hir, choice, extra as u32, &mut text);
            text
        });
        if let Some(text) = texts.find(|text| text.chars().count() >= least) {
            return text;
        }
    }
    let text = if choice == 0 { free.to_owned() } else { format!("{choice}{free}") };
    let length = least.max(text.chars().count().min(most));
    text.chars().chain(std::iter::repeat('x')).take(length).collect()
}

fn formatted(format: &str) -> Option<&'static str> {
    Some(match format {
        "date-time" => "2026-01-05T09:00:00Z",
        "date" => "2026-01-05",
        "time" => "09:00:00Z",
        "duration" => "PT1M",
        "email" | "idn-email" => "user@example.com",
        "hostname" | "idn-hostname" => "example.com",
        "ipv4" => "192.0.2.1",
        "ipv6" => "2001:db8::1",
        "uri" | "url" | "iri" | "uri-reference" | "iri-reference" | "uri-template" => {
            "https://example.com/"
        }
        "uuid" => "00000000-0000-4000-8000-000000000000",
        "json-pointer" => "/a",
        "relative-json-pointer" => "0/a",
        "byte" | "base64" => "b2s=",
        _ => return None,
    })
}

fn write_match(hir: &Hir, choice: usize, extra: u32, text: &mut String) {
    match hir.kind() {
        HirKind::Empty | HirKind::Look(_) => {}
        HirKind::Literal(literal) => *text += &String::from_utf8_lossy(&literal.0),
        HirKind::Class(Class::Unicode(class)) => {
            let holds =
                |c: &char| class.iter().any(|range| (range.start()..=range.end()).contains(c));
            let plain: Vec<char> =
                ('a'..='z').chain('0'..='9').chain('!'..='~').filter(holds).collect();
            let first = class.iter().next().map(|range| range.start());
            text.extend(choice.checked_rem(plain.len()).map(|place| plain[place]).or(first));
        }
        HirKind::Class(Class::Bytes(class)) => {
            text.extend(class.iter().next().map(|r| char::from(r.start())))
        }
        HirKind::Repetition(repeated) => {
            let times = repeated.min.saturating_add(extra).min(repeated.max.unwrap_or(u32::MAX));
            for _ in 0..times.min(LONGEST as u32) {
                let before = text.len();
                write_match(&repeated.sub, choice, extra, text);
                if text.len() == before || text.len() > 4 * LONGEST {
                    break;
                }
            }
        }
        HirKind::Capture(group) => write_match(&group.sub, choice, extra, text),
        HirKind::Concat(parts) => {
            parts.iter().for_each(|part| write_match(part, choice, extra, text))
        }
        HirKind::Alternation(parts) => {
            write_match(&parts[choice % parts.len()], choice, extra, text)
        }
    }
}

pub(super) fn number(schema: &Value, is_whole: bool, choice: usize) -> Value {
    let bound = |key: &str| schema[key].as_f64();
    let above = bound("exclusiveMinimum");
    let below = bound("exclusiveMaximum");
    let low = bound("minimum").or(above);
    let high = bound("maximum").or(below);
    let gap = low
        .zip(high)
        .map(|(low, high)| (high - low) / 2.0)
        .filter(|half| !is_whole && *half < 1.0 && *half > 0.0);
    let step = bound("multipleOf").filter(|step| *step > 0.0).or(is_whole.then_some(1.0));
    let nudge = step.or(gap).unwrap_or(1.0);
    let choice = choice as f64;
    let on_a_step =
        |value: f64, round: fn(f64) -> f64| step.map_or(value, |step| round(value / step) * step);
    let value = match (low, high) {
        (Some(low), _) => {
            let least = on_a_step(low, f64::ceil);
            least + nudge * (choice + f64::from(Some(least) <= above))
        }
        (None, Some(high)) if high <= nudge => {
            let most = on_a_step(high, f64::floor);
            most - nudge * (choice + f64::from(below.is_some_and(|below| most >= below)))
        }
        (None, _) => nudge * (choice + 1.0),
    };
    if value.fract() == 0.0 && value.abs() < 1e15 { json!(value as i64) } else { json!(value) }
}
