//! What a harness tells the model before any prompt, kept so that two releases can be compared.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::wire::{Request, ToolSpec};

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct FirstRequest {
    pub system: String,
    /// Each tool's description and schema, by its name.
    pub tools: BTreeMap<String, String>,
}

impl FirstRequest {
    pub fn of(request: &Request) -> Self {
        let text = |tool: &ToolSpec| {
            let parts =
                [&*tool.namespace_description, &tool.description, &format!("{:#}", tool.schema)];
            (tool.name.flat(), parts.join("\n").trim().to_owned())
        };
        Self { system: request.system.join("\n"), tools: request.tools.iter().map(text).collect() }
    }
}
