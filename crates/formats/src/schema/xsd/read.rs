//! Reads the tables of an XSD.

use afterimage_model::Result;
use roxmltree::Node;

use super::document::{self, Xsd, child, error_at, kind, local_name};
use super::{NAMESPACE, names, simple_type};
use crate::schema::{ColumnSchema, TableSchema, type_label};

pub fn read(file: &str, text: &str) -> Result<Vec<TableSchema>> {
    document::parse(file, text, |xsd| {
        let elements = xsd.definitions.iter().filter(|&&node| kind(node) == "element");
        let tables: Vec<_> = elements
            .filter_map(|&element| Some(table(xsd, element, complex_type(xsd, element)?)))
            .collect::<Result<_>>()?;
        if tables.is_empty() {
            return Err(error_at(file, 1, "no XSD element here defines a table"));
        }
        Ok(tables)
    })
}

fn complex_type<'a>(xsd: &Xsd<'a>, element: Node<'a, 'a>) -> Option<Node<'a, 'a>> {
    child(element, "complexType").or_else(|| xsd.named("complexType", element.attribute("type")?))
}

fn table<'a>(xsd: &Xsd<'a>, element: Node<'a, 'a>, content: Node<'a, 'a>) -> Result<TableSchema> {
    let mut columns = Vec::new();
    add_columns(xsd, content, &mut columns)?;
    let element_name = names::decode(xsd.required(element, "name")?);
    Ok(TableSchema {
        file: xsd.file.to_owned(),
        line: xsd.line(element),
        schema: noted(element, "schema"),
        has_exact_names: noted(element, "schema").is_some(),
        is_planned: false,
        table: noted(element, "name").unwrap_or(element_name),
        key: key(xsd, element, &columns)?,
        columns,
    })
}

fn add_columns<'a>(xsd: &Xsd<'a>, group: Node<'a, 'a>, to: &mut Vec<ColumnSchema>) -> Result<()> {
    for node in group.children() {
        match kind(node) {
            "sequence" | "all" | "choice" => add_columns(xsd, node, to)?,
            "element" | "attribute" => {
                let new = column(xsd, node)?;
                let name = &new.column.name;
                if to.iter().any(|earlier| earlier.column.name == *name) {
                    return Err(xsd.error(node, &format!("column {name} is defined twice")));
                }
                to.push(new);
            }
            unread @ ("group" | "attributeGroup" | "complexContent" | "simpleContent") => {
                let message =
                    format!("{unread} is not read; list the table's columns in a sequence");
                return Err(xsd.error(node, &message));
            }
            _ => {}
        }
    }
    Ok(())
}

fn column<'a>(xsd: &Xsd<'a>, node: Node<'a, 'a>) -> Result<ColumnSchema> {
    let element = match node.attribute("ref") {
        None => node,
        Some(name) => (xsd.named(kind(node), name))
            .ok_or_else(|| xsd.error(node, &format!("there is no {} named {name}", kind(node))))?,
    };
    let name = names::decode(xsd.required(element, "name")?);
    if complex_type(xsd, element).is_some() {
        return Err(xsd.error(element, &format!("{name} has a complex type, which no column can")));
    }
    let restriction = simple_type::of_element(xsd, element)?;
    let ty = match noted(element, "type") {
        None => restriction.ty(),
        Some(label) => type_label::parse(&label)
            .ok_or_else(|| xsd.error(element, &format!("there is no type named {label}")))?,
    };
    let mut column =
        ColumnSchema::new(&name, ty, noted(element, "postgresType"), restriction.facets);
    let stated = |node: Node<'a, 'a>| node.attribute("default").or(node.attribute("fixed"));
    if let Some(text) = stated(node).or(stated(element)) {
        match column.canonical(text) {
            Ok(value) => column.default = Some(value.into_owned()),
            Err(_) => column.has_computed_default = true,
        }
    }
    Ok(column)
}

/// The selector is ignored: by XSD's rules, the one that Data Exchange writes matches nothing.
fn key<'a>(xsd: &Xsd<'a>, table: Node<'a, 'a>, columns: &[ColumnSchema]) -> Result<Vec<usize>> {
    let mut key = Vec::new();
    let constraint = child(table, "key").or_else(|| child(table, "unique"));
    for field in constraint.iter().flat_map(Node::children).filter(|&node| kind(node) == "field") {
        let last_step = xsd.required(field, "xpath")?.rsplit(['/', '@']).next().unwrap_or_default();
        let name = names::decode(local_name(last_step));
        match columns.iter().position(|candidate| candidate.column.name == name) {
            Some(position) if key.contains(&position) => {}
            Some(position) => key.push(position),
            None => return Err(xsd.error(field, &format!("the key names {name}, not a column"))),
        }
    }
    Ok(key)
}

/// What our own `xs:appinfo` says of an element.
fn noted(element: Node, attribute: &str) -> Option<String> {
    let mut notes = child(element, "annotation")?.descendants();
    let ours = notes.find(|node| node.tag_name().namespace() == Some(NAMESPACE))?;
    ours.attribute(attribute).map(names::decode)
}
