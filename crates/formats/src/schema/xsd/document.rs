//! An XSD file as a tree, whether it is a whole schema or a fragment copied out of one.

use std::collections::HashMap;
use std::fmt::Write;

use afterimage_model::{Error, Result};
use roxmltree::{Document, Node};

const FIX: &str = "correct the file; `afterimage schema SOURCE --as xsd` shows the form it takes";

/// A file's top-level definitions.
pub struct Xsd<'a> {
    pub file: &'a str,
    pub definitions: Vec<Node<'a, 'a>>,
    by_kind_and_name: HashMap<(&'a str, &'a str), Node<'a, 'a>>,
    line_ends: Vec<usize>,
}

/// Parses `text` and hands it to `read`.
///
/// It goes inside a root of ours, which declares whatever prefixes a fragment left undeclared.
/// That adds no line, so errors have the file's own line numbers.
pub fn parse<T>(file: &str, text: &str, read: impl FnOnce(&Xsd) -> Result<T>) -> Result<T> {
    let text = match text.split_once("?>") {
        Some((declaration, rest)) if declaration.trim_start().starts_with("<?xml") => {
            "\n".repeat(declaration.matches('\n').count()) + rest
        }
        _ => text.to_owned(),
    };
    let mut prefixes = String::new();
    loop {
        let wrapped = format!("<file{prefixes}>{text}</file>");
        let error = match Document::parse(&wrapped) {
            Ok(document) => return read(&Xsd::new(file, &document)),
            Err(error) => error,
        };
        let line = error.pos().row as usize;
        let message = match error {
            roxmltree::Error::UnknownNamespace(prefix, _)
                if !prefixes.contains(&format!(":{prefix}=")) =>
            {
                let _ = write!(prefixes, r#" xmlns:{prefix}="urn:undeclared:{prefix}""#);
                continue;
            }
            roxmltree::Error::UnexpectedCloseTag(open, found, _) if found == "file" => {
                format!("the file ends inside {open}")
            }
            _ if text.contains("<!DOCTYPE") => "the file has a DTD, which is never read".to_owned(),
            // The position is removed because its column would include the root that was added.
            _ => format!("bad XML: {error}").replace(&format!(" at {}", error.pos()), ""),
        };
        return Err(error_at(file, line, &message));
    }
}

pub fn error_at(file: &str, line: usize, message: &str) -> Error {
    Error::new(format!("{file}:{line}: {message}")).fix(FIX)
}

impl<'a> Xsd<'a> {
    fn new(file: &'a str, document: &'a Document<'a>) -> Self {
        let mut definitions = Vec::new();
        for node in document.root_element().children() {
            match kind(node) {
                "schema" => definitions.extend(node.children()),
                _ => definitions.push(node),
            }
        }
        let by_kind_and_name = definitions
            .iter()
            .filter_map(|&node| Some(((kind(node), node.attribute("name")?), node)))
            .collect();
        let line_ends = document.input_text().match_indices('\n').map(|(end, _)| end).collect();
        Self { file, definitions, by_kind_and_name, line_ends }
    }

    /// The top-level definition that a `type`, `base` or `ref` attribute names.
    pub fn named(&self, kind: &str, reference: &str) -> Option<Node<'a, 'a>> {
        self.by_kind_and_name.get(&(kind, local_name(reference))).copied()
    }

    pub fn line(&self, node: Node) -> usize {
        self.line_ends.partition_point(|&end| end < node.range().start) + 1
    }

    pub fn error(&self, node: Node, message: &str) -> Error {
        error_at(self.file, self.line(node), message)
    }

    pub fn required(&self, node: Node<'a, 'a>, attribute: &str) -> Result<&'a str> {
        let missing = || self.error(node, &format!("this {} has no {attribute}", kind(node)));
        node.attribute(attribute).ok_or_else(missing)
    }
}

/// An element's name with no prefix. Other nodes have an empty one.
pub fn kind<'a>(node: Node<'a, 'a>) -> &'a str {
    node.tag_name().name()
}

pub fn child<'a>(parent: Node<'a, 'a>, wanted: &str) -> Option<Node<'a, 'a>> {
    parent.children().find(|&node| kind(node) == wanted)
}

pub fn local_name(name: &str) -> &str {
    name.split_once(':').map_or(name, |(_, local)| local).trim()
}
