//! A tool's input schema as JSON Schema. A `$ref` is followed only within the schema itself.

use jsonschema::Validator;
use serde_json::Value;

pub fn compile(schema: &Value) -> Result<Validator, String> {
    jsonschema::validator_for(schema).map_err(|error| explain(&error))
}

fn explain(error: &jsonschema::ValidationError<'_>) -> String {
    match error.instance_path().as_str() {
        "" => error.to_string(),
        path => format!("at {path}, {error}"),
    }
}
