//! The JSON Schema that a task's structured result must fit.

use std::sync::Arc;

use jsonschema::{ValidationError, Validator};
use serde_json::Value;

/// How many validation errors the agent is told about at once.
const MAX_ERRORS: usize = 10;

#[derive(Debug, Clone)]
pub struct OutputSchema(Arc<(Value, Validator)>);

impl OutputSchema {
    pub fn new(schema: Value) -> Result<Self, ValidationError<'static>> {
        let validator = jsonschema::validator_for(&schema)?;
        Ok(Self(Arc::new((schema, validator))))
    }

    pub fn json(&self) -> &Value {
        &self.0.0
    }

    /// Validates a result. The error has one problem on each line.
    pub fn check(&self, result: &Value) -> Result<(), String> {
        let errors = self.0.1.iter_errors(result).take(MAX_ERRORS);
        let errors: Vec<_> = errors.map(|error| describe(&error)).collect();
        if errors.is_empty() {
            Ok(())
        } else {
            Err(errors.join("\n"))
        }
    }
}

/// Describes an error by its path, leaving out the value, which may be huge.
fn describe(error: &ValidationError) -> String {
    let words = match error.instance_path().as_str() {
        "" => return error.masked_with("the result").to_string(),
        _ => error.masked_with("the value"),
    };
    format!("at `{}`: {words}", error.instance_path())
}
