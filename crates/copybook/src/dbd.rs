//! An IMS database description, and how it is read from the source that DBDGEN takes.

use std::rc::Rc;

use afterimage_model::{Error, Result};

use crate::assembler::{Statement, statements};
use crate::limits;
use crate::source::SourceFile;

/// Statements that say nothing about the hierarchy or its keys.
const PASSED_OVER: &[&str] = &[
    "AREA", "CEJECT", "DATASET", "DBDGEN", "DFSCASE", "DFSMAP", "DFSMARSH", "EJECT", "END",
    "FINISH", "LCHILD", "PRINT", "SPACE", "TITLE", "XDFLD",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dbd {
    pub name: String,
    /// In hierarchical order, so each comes after its parent.
    pub segments: Vec<Segment>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Segment {
    pub name: String,
    pub line: usize,
    /// A position in [`Dbd::segments`].
    pub parent: Option<usize>,
    /// The greatest length, in bytes.
    pub length: usize,
    pub sequence_field: Option<SequenceField>,
}

/// The bytes that order a segment among its parent's children.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SequenceField {
    pub name: String,
    /// From 0.
    pub offset: usize,
    pub length: usize,
    pub is_unique: bool,
}

fn is_operation(word: &str) -> bool {
    matches!(word, "DBD" | "SEGM" | "FIELD") || PASSED_OVER.contains(&word)
}

pub fn has_dbd_statement(file: &Rc<SourceFile>) -> bool {
    statements(file, is_operation)
        .iter()
        .any(|it| it.operation == "DBD" && it.operand("NAME").is_some())
}

pub fn read(file: &Rc<SourceFile>) -> Result<Dbd> {
    let statements = statements(file, is_operation);
    let mut statements = statements.iter().skip_while(|it| it.operation != "DBD");
    let header = statements.next().ok_or_else(|| {
        let fix = "give the source that DBDGEN reads, which starts with DBD NAME=";
        Error::usage("there is no DBD statement").at(&file.name).fix(fix)
    })?;
    if let Some(access) = header.operand("ACCESS").filter(|it| it.first() == "LOGICAL") {
        let message = "a logical DBD describes no stored segments";
        return Err(access
            .place
            .error(message, "give the physical DBDs that its SOURCE= operands name"));
    }
    let mut dbd = Dbd { name: header.required("NAME")?.first().to_owned(), segments: Vec::new() };
    // A virtual logical child is stored in another database, and its fields are passed over with it.
    let mut is_virtual = false;
    for statement in statements {
        match statement.operation.as_str() {
            "SEGM" => {
                is_virtual =
                    statement.operand("SOURCE").is_some() && statement.operand("BYTES").is_none();
                if !is_virtual {
                    dbd.add_segment(statement)?;
                }
            }
            "FIELD" if is_virtual => {}
            "FIELD" => dbd.add_field(statement)?,
            "DBD" => {
                return Err(statement
                    .place
                    .error("this is a second DBD", "give each DBD a file of its own"));
            }
            other if PASSED_OVER.contains(&other) => {}
            other => {
                return Err(statement.place.error(
                    format!("expected a statement such as SEGM or FIELD, found {other}"),
                    "start a comment with * in column 1, and mark a continued line in column 72",
                ));
            }
        }
    }
    if dbd.segments.is_empty() {
        return Err(header
            .place
            .error("this DBD has no segments", "give a DBD with SEGM statements"));
    }
    Ok(dbd)
}

impl Dbd {
    fn position_of(&self, name: &str) -> Option<usize> {
        self.segments.iter().position(|segment| segment.name == name)
    }

    fn add_segment(&mut self, statement: &Statement) -> Result<()> {
        let operand = statement.required("NAME")?;
        let name = operand.first().to_owned();
        if self.position_of(&name).is_some() {
            let message = format!("the segment {name} is defined twice");
            return Err(operand.place.error(message, "remove or rename one of the two"));
        }
        let parent = match statement.operand("PARENT").filter(|it| !matches!(it.first(), "0" | ""))
        {
            Some(parent) => Some(self.position_of(parent.first()).ok_or_else(|| {
                let message = format!("no segment before {name} is called {}", parent.first());
                parent.place.error(message, "put each SEGM statement after its parent's")
            })?),
            None if self.segments.is_empty() => None,
            None => {
                let message =
                    format!("{name} has no parent, but {} is the root", self.segments[0].name);
                return Err(operand.place.error(message, "name its parent with PARENT="));
            }
        };
        let ancestors = std::iter::successors(parent, |&it| self.segments[it].parent).count();
        if self.segments.len() == limits::SEGMENTS || ancestors == limits::SEGMENT_LEVELS {
            let (segments, levels) = (limits::SEGMENTS, limits::SEGMENT_LEVELS);
            let message =
                format!("a database may have at most {segments} segments, on {levels} levels");
            return Err(operand.place.error(message, "give the DBD as IMS has it"));
        }
        let length = statement.required("BYTES")?.positive_number(limits::RECORD_BYTES)?;
        let line = statement.place.line + 1;
        self.segments.push(Segment { name, line, parent, length, sequence_field: None });
        Ok(())
    }

    /// Only a segment's first sequence field counts. A second one orders a logical twin chain.
    fn add_field(&mut self, statement: &Statement) -> Result<()> {
        let Some(segment) = self.segments.last_mut() else {
            let fix = "put it after the SEGM statement of its segment";
            return Err(statement.place.error("this field belongs to no segment", fix));
        };
        let Some(name) = statement.operand("NAME").filter(|name| name.has("SEQ")) else {
            return Ok(());
        };
        if segment.sequence_field.is_some() {
            return Ok(());
        }
        let offset = statement.required("START")?.positive_number(limits::RECORD_BYTES)? - 1;
        let length = statement.required("BYTES")?.positive_number(limits::RECORD_BYTES)?;
        if offset + length > segment.length {
            return Err(name.place.error(
                format!(
                    "{} ends after the {} bytes of {}",
                    name.first(),
                    segment.length,
                    segment.name
                ),
                "correct START= or BYTES=",
            ));
        }
        let (name, is_unique) = (name.first().to_owned(), !name.has("M"));
        segment.sequence_field = Some(SequenceField { name, offset, length, is_unique });
        Ok(())
    }
}
