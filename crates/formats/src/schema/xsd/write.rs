//! Writes tables as an XSD.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use afterimage_model::{Column, Error, Result, Table};

use super::NAMESPACE;
use super::names::{encode_name, encode_value};
use super::restriction::Restriction;
use crate::schema::{POSTGRES, type_label};

/// An XSD from which [`Schemas`](crate::Schemas) reads the same names, types and keys back.
pub fn write_xsd(tables: &[Arc<Table>]) -> Result<String> {
    let mut xsd = Outline::default();
    xsd.line(r#"<?xml version="1.0" encoding="UTF-8"?>"#);
    let namespaces =
        format!(r#" xmlns:xs="http://www.w3.org/2001/XMLSchema" xmlns:afterimage="{NAMESPACE}""#);
    let elements = element_names(tables)?;
    xsd.element("schema", &namespaces, |xsd| {
        tables.iter().zip(&elements).for_each(|(table, element)| write_table(xsd, table, element));
    });
    Ok(xsd.text)
}

/// A table's own name, with its schema's only where two tables share it.
fn element_names(tables: &[Arc<Table>]) -> Result<Vec<String>> {
    let mut schemas: HashMap<&str, HashSet<&str>> = HashMap::new();
    for Table { name, .. } in tables.iter().map(Arc::as_ref) {
        if !schemas.entry(&name.table).or_default().insert(&name.schema) {
            return Err(Error::new(format!("an XSD cannot define {name} twice")));
        }
    }
    let mut taken = HashSet::new();
    let names = tables.iter().map(|table| {
        let name = &table.name;
        let mut element = match schemas[&*name.table].len() {
            1 => encode_name(&name.table),
            _ => encode_name(&name.to_string()),
        };
        while !taken.insert(element.clone()) {
            element.push('_');
        }
        element
    });
    Ok(names.collect())
}

fn write_table(xsd: &mut Outline, table: &Table, element: &str) {
    xsd.element("element", &attribute("name", element), |xsd| {
        let schema = attribute("schema", &encode_value(&table.name.schema));
        xsd.note("table", &(schema + &attribute("name", &encode_value(&table.name.table))));
        xsd.element("complexType", "", |xsd| {
            xsd.element("sequence", "", |xsd| {
                table.columns.iter().for_each(|column| write_column(xsd, column));
            });
        });
        if !table.key.is_empty() {
            xsd.element("key", &attribute("name", &format!("{element}_KEY")), |xsd| {
                xsd.leaf("selector", &attribute("xpath", "."));
                for name in table.key_names() {
                    xsd.leaf("field", &attribute("xpath", &encode_name(name)));
                }
            });
        }
    });
}

fn write_column(xsd: &mut Outline, column: &Column) {
    let restriction = Restriction::of(column.ty);
    let mut note = String::new();
    if restriction.ty() != column.ty {
        note += &attribute("type", &type_label::label(column.ty));
    }
    if let Some(postgres_type) = column.type_in(POSTGRES) {
        note += &attribute("postgresType", &encode_value(postgres_type));
    }
    let nillable = if column.nullable { r#" nillable="true""# } else { "" };
    xsd.element("element", &(attribute("name", &encode_name(&column.name)) + nillable), |xsd| {
        if !note.is_empty() {
            xsd.note("column", &note);
        }
        xsd.element("simpleType", "", |xsd| {
            let base = attribute("base", &format!("xs:{}", restriction.base));
            if restriction.facets.is_empty() {
                return xsd.leaf("restriction", &base);
            }
            xsd.element("restriction", &base, |xsd| {
                for (facet, value) in restriction.facets.iter().map(|facet| facet.spelling()) {
                    xsd.leaf(facet, &attribute("value", &value));
                }
            });
        });
    });
}

fn attribute(name: &str, value: &str) -> String {
    format!(r#" {name}="{value}""#)
}

/// Indented XML, whose elements have the prefix `xs`.
#[derive(Default)]
struct Outline {
    text: String,
    depth: usize,
}

impl Outline {
    fn line(&mut self, line: &str) {
        self.text.extend([&"  ".repeat(self.depth), line, "\n"]);
    }

    fn leaf(&mut self, name: &str, attributes: &str) {
        self.line(&format!("<xs:{name}{attributes} />"));
    }

    fn element(&mut self, name: &str, attributes: &str, content: impl FnOnce(&mut Self)) {
        self.line(&format!("<xs:{name}{attributes}>"));
        self.depth += 1;
        content(self);
        self.depth -= 1;
        self.line(&format!("</xs:{name}>"));
    }

    fn note(&mut self, name: &str, attributes: &str) {
        self.element("annotation", "", |xsd| {
            xsd.line(&format!("<xs:appinfo><afterimage:{name}{attributes} /></xs:appinfo>"));
        });
    }
}
