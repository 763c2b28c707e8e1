//! A server's instructions and tool list. Fields that pickrate does not know are kept as they are.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::limits;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Catalog {
    pub instructions: Option<String>,
    pub tools: Vec<Tool>,
    /// The file's other keys, such as `serverInfo`.
    pub other: Map<String, Value>,
}

/// A catalog under the name that harnesses are given for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Server {
    pub name: String,
    pub catalog: Catalog,
}

/// An MCP tool object that has a name and an input schema.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Tool(Value);

#[derive(Debug, thiserror::Error)]
pub enum CatalogError {
    #[error("this is not valid JSON: {0}")]
    Json(#[from] serde_json::Error),
    #[error(
        "expected {{\"instructions\": …, \"tools\": […]}}, a list of tools, or a `tools/list` reply"
    )]
    Shape,
    #[error("`instructions` must be text")]
    Instructions,
    #[error(
        "this is one page of a longer list (it has a `nextCursor`); put all the tools in one file"
    )]
    Page,
    #[error("a tool has no `name`")]
    Nameless,
    #[error("tool `{0}` has the key `{1}`; MCP calls it `inputSchema`")]
    SchemaKey(String, &'static str),
    #[error("in tool `{0}`, `{1}` must be {2}")]
    Field(String, &'static str, &'static str),
    #[error("tool `{0}` stands twice")]
    Twice(String),
    #[error("there are no tools")]
    Empty,
    #[error("there are {0} tools, and the limit is {max}", max = limits::TOOLS_A_SERVER)]
    TooMany(usize),
}

/// What a catalog file or a server says, before anything is required of its tools.
#[derive(Clone, Debug, PartialEq)]
pub struct Listing {
    pub instructions: Option<String>,
    pub tools: Vec<Value>,
    pub other: Map<String, Value>,
}

impl Listing {
    /// Reads a catalog object, a bare list of tools, or a raw `tools/list` reply.
    pub fn parse(json: &str) -> Result<Self, CatalogError> {
        let mut value: Value = serde_json::from_str(json)?;
        if value.get("tools").is_none()
            && let Some(result) = value.get_mut("result")
        {
            value = result.take();
        }
        let (tools, mut other) = match value {
            Value::Array(tools) => (tools, Map::new()),
            Value::Object(mut other) => match other.shift_remove("tools") {
                Some(Value::Array(tools)) => (tools, other),
                _ => return Err(CatalogError::Shape),
            },
            _ => return Err(CatalogError::Shape),
        };
        if other.get("nextCursor").and_then(Value::as_str).is_some_and(|cursor| !cursor.is_empty())
        {
            return Err(CatalogError::Page);
        }
        let instructions = match other.shift_remove("instructions") {
            None | Some(Value::Null) => None,
            Some(Value::String(text)) => Some(text),
            Some(_) => return Err(CatalogError::Instructions),
        };
        match tools.len() {
            n if n > limits::TOOLS_A_SERVER => Err(CatalogError::TooMany(n)),
            _ => Ok(Self { instructions, tools, other }),
        }
    }

    /// The listing as indented JSON, with the tools in the order served, so that a change makes a small diff.
    pub fn to_file(&self) -> String {
        let mut file = self.other.clone();
        file.insert("instructions".into(), self.instructions.clone().into());
        file.insert("tools".into(), self.tools.clone().into());
        format!("{:#}\n", Value::Object(file))
    }
}

impl Catalog {
    pub fn parse(json: &str) -> Result<Self, CatalogError> {
        Self::new(Listing::parse(json)?)
    }

    pub fn new(Listing { instructions, tools, other }: Listing) -> Result<Self, CatalogError> {
        let tools = tools.into_iter().map(Tool::new).collect::<Result<_, _>>()?;
        let catalog = Self { instructions, tools, other };
        catalog.validate()?;
        Ok(catalog)
    }

    /// The wording of a subject that has no tools.
    pub fn of_instructions(instructions: Option<String>) -> Self {
        Self { instructions, tools: Vec::new(), other: Map::new() }
    }

    pub fn validate(&self) -> Result<(), CatalogError> {
        let mut seen = HashSet::new();
        match self.tools.len() {
            0 => Err(CatalogError::Empty),
            n if n > limits::TOOLS_A_SERVER => Err(CatalogError::TooMany(n)),
            _ => match self.names().find(|name| !seen.insert(*name)) {
                Some(name) => Err(CatalogError::Twice(name.to_owned())),
                None => Ok(()),
            },
        }
    }

    pub fn listing(&self) -> Listing {
        let tools = self.tools.iter().map(|tool| tool.0.clone()).collect();
        Listing { instructions: self.instructions.clone(), tools, other: self.other.clone() }
    }

    pub fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|tool| tool.name() == name)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.tools.iter().map(Tool::name)
    }
}

impl Tool {
    /// Checks a tool's JSON. A missing input schema becomes the empty one, since clients drop a whole server over it.
    pub fn new(mut value: Value) -> Result<Self, CatalogError> {
        let name = value["name"].as_str().filter(|name| !name.is_empty());
        let name = name.ok_or(CatalogError::Nameless)?.to_owned();
        if value["inputSchema"].is_null() {
            if let Some(key) =
                ["input_schema", "parameters"].into_iter().find(|key| value[key].is_object())
            {
                return Err(CatalogError::SchemaKey(name, key));
            }
            value["inputSchema"] = serde_json::json!({"type": "object"});
        }
        if !value["inputSchema"].is_object() {
            return Err(CatalogError::Field(name, "inputSchema", "an object"));
        }
        if !matches!(value["description"], Value::Null | Value::String(_)) {
            return Err(CatalogError::Field(name, "description", "text"));
        }
        Ok(Self(value))
    }

    pub fn name(&self) -> &str {
        self.0["name"].as_str().unwrap_or_default()
    }

    pub fn description(&self) -> &str {
        self.0["description"].as_str().unwrap_or_default()
    }

    pub fn reworded(&self, name: &str, description: &str) -> Result<Self, CatalogError> {
        let mut json = self.0.clone();
        json["name"] = name.into();
        json["description"] = description.into();
        Self::new(json)
    }

    pub fn is_read_only(&self) -> bool {
        self.0["annotations"]["readOnlyHint"] == true
    }

    pub fn input_schema(&self) -> &Value {
        &self.0["inputSchema"]
    }

    /// The tool's top-level parameters, each with its schema.
    pub fn parameters(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.input_schema()["properties"].as_object().into_iter().flatten()
    }

    /// The first parameter whose name makes Claude Code drop the tool, if there is one.
    pub fn refused_parameter(&self) -> Option<&String> {
        self.parameters().map(|(name, _)| name).find(|name| is_refused_parameter(name))
    }

    /// Sets a flag in its `_meta`, or with `None` takes the flag out.
    pub(crate) fn set_meta(&mut self, key: &str, flag: Option<bool>) {
        if flag.is_some() || self.0["_meta"].get(key).is_some() {
            json_patch::merge(&mut self.0, &serde_json::json!({"_meta": {key: flag}}));
        }
    }

    pub fn json(&self) -> &Value {
        &self.0
    }
}

/// Whether Anthropic's API refuses this name. It takes 1 to 64 ASCII letters, digits, `_`, `.` and `-`.
pub(crate) fn is_refused_parameter(name: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    !(1..=64).contains(&name.len()) || !name.chars().all(is_plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_three_shapes_give_the_same_tools() {
        let tools = r#"[{"name":"a","x-extra":[1],"inputSchema":{"type":"object"}}]"#;
        let shapes = [
            tools.to_owned(),
            format!(r#"{{"instructions":null,"tools":{tools}}}"#),
            format!(r#"{{"jsonrpc":"2.0","id":1,"result":{{"tools":{tools}}}}}"#),
        ];
        for shape in shapes {
            assert_eq!(
                serde_json::to_string(&Catalog::parse(&shape).unwrap().tools).unwrap(),
                tools
            );
        }
    }

    #[test]
    fn a_catalog_that_would_be_served_wrongly_is_refused() {
        for (json, message) in [
            (r#"[{"name":"a"},{"name":"a"}]"#, "`a` stands twice"),
            (r#"{"tools":[{"name":"a"}],"nextCursor":"2"}"#, "one page"),
            (r#"[{"name":"a","input_schema":{}}]"#, "calls it `inputSchema`"),
            ("[3]", "no `name`"),
            ("[]", "no tools"),
        ] {
            let error = Catalog::parse(json).unwrap_err().to_string();
            assert!(error.contains(message), "{json}: {error}");
        }
    }
}
