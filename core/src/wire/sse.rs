//! Server-sent events, for a body that is already whole.

use serde_json::Value;

pub(super) fn is_stream(body: &str) -> bool {
    [":", "data:", "event:", "id:", "retry:"].iter().any(|field| body.starts_with(field))
}

/// The data of each event. Comments, such as OpenRouter's keep-alive lines, are passed over.
pub(super) fn data(body: &str) -> impl Iterator<Item = String> {
    let mut lines = body.lines().peekable();
    let events = std::iter::from_fn(move || {
        lines.peek()?;
        let fields = lines.by_ref().take_while(|line| !line.is_empty());
        Some(
            fields
                .filter_map(|line| line.strip_prefix("data:"))
                .map(str::trim)
                .collect::<Vec<_>>()
                .join("\n"),
        )
    });
    events.filter(|data| !data.is_empty())
}

pub(super) fn write(events: Vec<Value>) -> String {
    let frame = |event: &Value| match event["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {event}\n\n"),
        None => format!("data: {event}\n\n"),
    };
    events.iter().map(frame).collect()
}
