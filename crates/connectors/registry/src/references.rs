//! Makes an Avro schema whole, where the registry keeps some of its types under other subjects.

use std::collections::HashMap;

use serde_json::Value;

/// Defines each referenced type where its full name is first used.
pub fn inline(schema: String, mut referenced: HashMap<String, Value>) -> String {
    match schema.parse() {
        Ok(mut json) if !referenced.is_empty() => {
            define(&mut json, "", &mut referenced);
            json.to_string()
        }
        _ => schema,
    }
}

fn define(ty: &mut Value, namespace: &str, referenced: &mut HashMap<String, Value>) {
    match ty {
        Value::String(name) => {
            let in_namespace = format!("{namespace}.{name}");
            if let Some(definition) =
                referenced.remove(name).or_else(|| referenced.remove(&in_namespace))
            {
                *ty = definition;
                define(ty, "", referenced);
            }
        }
        Value::Array(types) => types.iter_mut().for_each(|ty| define(ty, namespace, referenced)),
        Value::Object(members) => {
            let own = members.get("namespace").and_then(Value::as_str);
            let namespace = own.unwrap_or(namespace).to_owned();
            for member in ["type", "items", "values", "fields"] {
                members
                    .get_mut(member)
                    .into_iter()
                    .for_each(|it| define(it, &namespace, referenced));
            }
        }
        _ => {}
    }
}
