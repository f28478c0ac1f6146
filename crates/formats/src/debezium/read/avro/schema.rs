//! An Avro schema, with the Kafka Connect schema that its properties describe.

use std::collections::HashMap;

use serde_json::Value;

use crate::debezium::DECIMAL;
use crate::debezium::read::connect::ConnectSchema;
use crate::input::limits::MAX_COLUMNS;
use crate::json::push_string;
use crate::sqdata::{AFTER_IMAGE, BEFORE_IMAGE};

/// Types refer to each other by their positions, as a record may hold itself.
pub struct AvroSchema {
    nodes: Vec<Node>,
    pub root: usize,
}

#[derive(Default)]
struct Node {
    shape: Shape,
    /// Connect's own names for the type, where Avro's do not say it all.
    physical: Option<String>,
    logical: Option<String>,
    parameters: HashMap<String, String>,
}

#[derive(Default)]
pub enum Shape {
    #[default]
    Null,
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Bytes,
    String,
    Fixed(usize),
    Enum(Vec<String>),
    Array(usize),
    /// A map whose keys are not strings, which Connect writes as an array of such records.
    Pairs(usize),
    Map(usize),
    Union(Vec<usize>),
    Record(Vec<Field>),
}

pub struct Field {
    name: String,
    /// The name in JSON, with its colon.
    pub label: String,
    pub node: usize,
}

#[derive(Default)]
struct Parser {
    nodes: Vec<Node>,
    named: HashMap<String, usize>,
}

impl AvroSchema {
    pub fn parse(text: &str) -> Result<Self, String> {
        let json = serde_json::from_str(text).map_err(|error| error.to_string())?;
        let mut parser = Parser::default();
        let root = parser.parse(&json, "")?;
        Ok(Self { nodes: parser.nodes, root })
    }

    pub fn shape(&self, node: usize) -> &Shape {
        &self.nodes[node].shape
    }

    fn has_field(&self, name: &str) -> bool {
        let shape = self.shape(self.without_null(self.root));
        matches!(shape, Shape::Record(fields) if fields.iter().any(|it| it.name == name))
    }

    pub fn is_envelope(&self) -> bool {
        ["op", "source", "after"].iter().all(|name| self.has_field(name))
    }

    /// Also true of a flattened row, a heartbeat or a transaction's event.
    pub fn is_debeziums(&self) -> bool {
        let is_connects = self.nodes[self.without_null(self.root)].logical.is_some();
        self.is_envelope()
            || is_connects && !self.has_field(AFTER_IMAGE) && !self.has_field(BEFORE_IMAGE)
    }

    fn without_null(&self, node: usize) -> usize {
        let Shape::Union(branches) = self.shape(node) else { return node };
        let others = branches.iter().filter(|&&branch| !matches!(self.shape(branch), Shape::Null));
        crate::names::only(others).copied().unwrap_or(node)
    }

    pub fn to_connect(&self) -> ConnectSchema {
        let is_envelope = self.is_envelope();
        self.row(self.root, &|field| match &*field.name {
            "before" | "after" if is_envelope => self.row(field.node, &|it| self.column(it.node)),
            _ => self.column(field.node),
        })
    }

    fn row(&self, node: usize, describe: &dyn Fn(&Field) -> ConnectSchema) -> ConnectSchema {
        let mut schema = self.scalar(node);
        if let Shape::Record(fields) = self.shape(self.without_null(node)) {
            let entry = |it: &Field| ConnectSchema { field: Some(it.name.clone()), ..describe(it) };
            schema.fields = Some(fields.iter().map(entry).collect());
        }
        schema
    }

    fn column(&self, node: usize) -> ConnectSchema {
        let mut schema = self.scalar(node);
        if let Shape::Array(item) = self.shape(self.without_null(node)) {
            schema.items = Some(self.scalar(*item).into());
        }
        schema
    }

    fn scalar(&self, node: usize) -> ConnectSchema {
        let Node { shape, physical, logical, parameters } = &self.nodes[self.without_null(node)];
        let usual = match shape {
            Shape::Boolean => "boolean",
            Shape::Int => "int32",
            Shape::Long => "int64",
            Shape::Float => "float",
            Shape::Double => "double",
            Shape::Bytes | Shape::Fixed(_) => "bytes",
            Shape::Null | Shape::String | Shape::Enum(_) => "string",
            Shape::Array(_) => "array",
            Shape::Pairs(_) | Shape::Map(_) => "map",
            Shape::Union(_) | Shape::Record(_) => "struct",
        };
        ConnectSchema {
            physical: physical.as_deref().unwrap_or(usual).to_owned(),
            name: logical.clone(),
            parameters: Some(parameters.clone()),
            ..ConnectSchema::default()
        }
    }
}

impl Parser {
    /// The JSON parser has limited the depth.
    fn parse(&mut self, json: &Value, namespace: &str) -> Result<usize, String> {
        let ty = if json.is_object() { &json["type"] } else { json };
        let name = match ty {
            Value::String(name) => name.as_str(),
            Value::Array(branches) => {
                let branches = branches.iter().map(|branch| self.parse(branch, namespace));
                let shape = Shape::Union(branches.collect::<Result<_, _>>()?);
                return Ok(self.add(Node { shape, ..Node::default() }));
            }
            Value::Object(_) => return self.parse(ty, namespace),
            _ => return Err("a type is missing".to_owned()),
        };
        let shape = match name {
            "null" => Shape::Null,
            "boolean" => Shape::Boolean,
            "int" => Shape::Int,
            "long" => Shape::Long,
            "float" => Shape::Float,
            "double" => Shape::Double,
            "bytes" => Shape::Bytes,
            "string" => Shape::String,
            "map" => Shape::Map(self.parse(&json["values"], namespace)?),
            "array" => {
                let item = self.parse(&json["items"], namespace)?;
                let is_entry = |it: &[Field]| it.iter().map(|it| &it.name).eq(["key", "value"]);
                match &self.nodes[item].shape {
                    Shape::Record(fields) if is_entry(fields) => Shape::Pairs(item),
                    _ => Shape::Array(item),
                }
            }
            "record" | "error" | "enum" | "fixed" => return self.define(name, json, namespace),
            _ => {
                let known = self.named.get(&format!("{namespace}.{name}")).or(self.named.get(name));
                return known.copied().ok_or_else(|| format!("the type {name} is not defined"));
            }
        };
        Ok(self.add(Node { shape, ..Node::described_by(json) }))
    }

    fn define(&mut self, kind: &str, json: &Value, namespace: &str) -> Result<usize, String> {
        let name = json["name"].as_str().ok_or_else(|| format!("a {kind} has no name"))?;
        let own = (json["namespace"].as_str().unwrap_or(namespace), name);
        let (namespace, name) = name.rsplit_once('.').unwrap_or(own);
        let node = self.add(Node::described_by(json));
        self.named.insert(format!("{namespace}.{name}"), node);
        if namespace.is_empty() {
            self.named.insert(name.to_owned(), node);
        } else if namespace.starts_with("io.debezium.") {
            self.nodes[node].logical.get_or_insert(format!("{namespace}.{name}"));
        }
        let lacks = |what: &str| format!("the {kind} {name} has no {what}");
        self.nodes[node].shape = match kind {
            "fixed" => Shape::Fixed(json["size"].as_u64().ok_or_else(|| lacks("size"))? as usize),
            "enum" => Shape::Enum(
                serde_json::from_value(json["symbols"].clone()).map_err(|_| lacks("symbols"))?,
            ),
            _ => {
                let fields = json["fields"].as_array().ok_or_else(|| lacks("fields"))?;
                if fields.len() > MAX_COLUMNS {
                    return Err(format!(
                        "{name} has more than {MAX_COLUMNS} fields, the limit on columns"
                    ));
                }
                let field = |json: &Value| {
                    let name = json["name"].as_str().ok_or_else(|| lacks("name for a field"))?;
                    let mut label = String::new();
                    push_string(&mut label, name);
                    let node = self.parse(&json["type"], namespace)?;
                    Ok(Field { name: name.to_owned(), label: label + ":", node })
                };
                Shape::Record(fields.iter().map(field).collect::<Result<_, String>>()?)
            }
        };
        Ok(node)
    }

    fn add(&mut self, node: Node) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }
}

impl Node {
    fn described_by(json: &Value) -> Self {
        let text = |name: &str| json[name].as_str().map(String::from);
        let parameters = json["connect.parameters"].as_object().into_iter().flatten();
        let parameters =
            parameters.filter_map(|(name, it)| Some((name.clone(), it.as_str()?.into())));
        let mut parameters: HashMap<_, _> = parameters.collect();
        // A producer other than Connect has only Avro's own logical types.
        let mut logical = text("connect.name");
        if logical.is_none() {
            logical = json["logicalType"].as_str().and_then(connect_name).map(String::from);
            if logical.as_deref() == Some(DECIMAL) {
                let scale = json["scale"].as_i64().unwrap_or(0);
                parameters.insert("scale".into(), scale.to_string());
                parameters
                    .insert("connect.decimal.precision".into(), json["precision"].to_string());
            }
        }
        Self { shape: Shape::Null, physical: text("connect.type"), logical, parameters }
    }
}

fn connect_name(logical_type: &str) -> Option<&'static str> {
    Some(match logical_type {
        "decimal" => DECIMAL,
        "uuid" => "io.debezium.data.Uuid",
        "date" => "io.debezium.time.Date",
        "time-millis" => "io.debezium.time.Time",
        "time-micros" => "io.debezium.time.MicroTime",
        "timestamp-millis" | "local-timestamp-millis" => "io.debezium.time.Timestamp",
        "timestamp-micros" | "local-timestamp-micros" => "io.debezium.time.MicroTimestamp",
        "timestamp-nanos" | "local-timestamp-nanos" => "io.debezium.time.NanoTimestamp",
        _ => return None,
    })
}
