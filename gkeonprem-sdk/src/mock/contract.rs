//! Validates requests against the discovery document. It reads the document itself, not the generated models.

use serde_json::Value;
use wiremock::Request;

use super::service::ErrorResponse;

pub struct Contract(Value);

/// A request that is valid according to the discovery document.
pub struct Call {
    /// The suffix of the method ID, such as `vmwareAdminClusters.create`.
    pub method: String,
    /// The path, without the version and the custom verb.
    pub resource: String,
    pub parameters: Vec<(String, String)>,
    pub body: Value,
}

impl Call {
    pub fn get_parameter(&self, name: &str) -> Option<&str> {
        self.parameters.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn has_flag(&self, name: &str) -> bool {
        self.get_parameter(name) == Some("true")
    }
}

impl Contract {
    pub fn load() -> Self {
        Self(
            serde_json::from_str(rancher_sdk_schema::GKEONPREM_DISCOVERY)
                .expect("the discovery document is valid JSON"),
        )
    }

    pub fn validate_request(&self, request: &Request) -> Result<Call, ErrorResponse> {
        let path = request.url.path().trim_start_matches('/');
        let is_match = |method: &Value| {
            method["httpMethod"] == request.method.as_str() && matches_template(get_string(&method["flatPath"]), path)
        };
        let mut methods = self.0["methods"].as_object().into_iter().flatten();
        let (id, method) = methods.find(|(_, method)| is_match(method)).ok_or_else(|| {
            ErrorResponse(404, "NOT_FOUND", format!("the API has no method {} {path}", request.method))
        })?;
        let call = Call {
            method: id.trim_start_matches("gkeonprem.projects.locations.").to_owned(),
            resource: split_verb(path).0.trim_start_matches("v1/").to_owned(),
            parameters: request.url.query_pairs().into_owned().collect(),
            body: request.body_json().unwrap_or_default(),
        };
        self.validate_call(method, &call, request.body.is_empty()).map_err(ErrorResponse::invalid_argument)?;
        Ok(call)
    }

    fn validate_call(&self, method: &Value, call: &Call, has_no_body: bool) -> Result<(), String> {
        for (name, value) in &call.parameters {
            let parameter = &method["parameters"][name];
            let count = call.parameters.iter().filter(|(other, _)| other == name).count();
            if parameter["location"] != "query" || (count > 1 && parameter["repeated"] != true) {
                return Err(format!("the parameter {name} is unknown or repeated"));
            }
            let typed = if parameter["type"] == "string" { None } else { serde_json::from_str(value).ok() };
            self.validate_value(parameter, &typed.unwrap_or_else(|| value.as_str().into()), name)?;
        }
        for path in call.get_parameter("updateMask").into_iter().flat_map(|mask| mask.split(',')) {
            let field = path
                .split('.')
                .try_fold(&method["request"], |schema, key| self.resolve_reference(schema)["properties"].get(key));
            field
                .filter(|field| field["readOnly"] != true)
                .ok_or_else(|| format!("updateMask path {path} is not a writable field"))?;
        }
        match method.get("request") {
            Some(schema) => self.validate_value(schema, &call.body, "body"),
            None if has_no_body => Ok(()),
            None => Err("the method does not accept a request body".to_owned()),
        }
    }

    fn resolve_reference<'a>(&'a self, schema: &'a Value) -> &'a Value {
        schema["$ref"].as_str().map_or(schema, |name| &self.0["schemas"][name])
    }

    fn validate_value(&self, schema: &Value, value: &Value, path: &str) -> Result<(), String> {
        if schema["readOnly"] == true {
            return Err(format!("{path} is output only"));
        }
        let schema = self.resolve_reference(schema);
        match (get_string(&schema["type"]), value) {
            ("object", Value::Object(object)) => object.iter().try_for_each(|(key, value)| {
                let field = schema["properties"].get(key).or(schema.get("additionalProperties"));
                self.validate_value(
                    field.ok_or_else(|| format!("{path} has no field {key}"))?,
                    value,
                    &format!("{path}.{key}"),
                )
            }),
            ("array", Value::Array(items)) => {
                items.iter().try_for_each(|item| self.validate_value(&schema["items"], item, path))
            }
            ("string", Value::String(digits)) if schema["format"] == "int64" && digits.parse::<i64>().is_err() => {
                Err(format!("{path} is not a 64-bit integer"))
            }
            ("string", Value::String(_)) if schema["enum"].as_array().is_none_or(|values| values.contains(value)) => {
                Ok(())
            }
            ("integer", Value::Number(number))
                if number.as_i64().is_some_and(|number| i32::try_from(number).is_ok()) =>
            {
                Ok(())
            }
            ("boolean", Value::Bool(_)) | ("number", Value::Number(_)) | ("any", _) => Ok(()),
            (expected, _) => Err(format!("{path} is not a valid {expected}")),
        }
    }
}

fn get_string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Splits `a/b:verb`. A colon in an earlier segment is part of a project's name.
fn split_verb(path: &str) -> (&str, &str) {
    path.rsplit_once(':').filter(|(_, verb)| !verb.contains('/')).unwrap_or((path, ""))
}

fn matches_template(template: &str, path: &str) -> bool {
    let ((template, expected_verb), (path, verb)) = (split_verb(template), split_verb(path));
    let (expected, actual): (Vec<_>, Vec<_>) = (template.split('/').collect(), path.split('/').collect());
    verb == expected_verb
        && expected.len() == actual.len()
        && expected.iter().zip(actual).all(|(expected, actual)| expected.starts_with('{') || *expected == actual)
}
