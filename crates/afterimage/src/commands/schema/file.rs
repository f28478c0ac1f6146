//! A source that is itself a schema: a file of XSD or SQL, a copybook or a DBD.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use afterimage_copybook::{is_copybook, is_dbd, read_copybook, read_dbd};
use afterimage_formats::{SCHEMA, Schemas, decode_text};
use afterimage_model::{Error, Result};
use afterimage_script::ConditionCompiler;
use afterimage_settings::Settings;

use super::layout;
use crate::copy_members;
use crate::formats::{add_schema_file, read_schema_file};

/// A feed may be huge, so its kind is told from so much of its start.
const START_BYTES: u64 = 64 * 1024;

pub struct SchemaFile<'a> {
    path: &'a str,
    content: Vec<u8>,
    language: Language,
}

#[derive(Clone, Copy, PartialEq)]
enum Language {
    XsdOrSql,
    Copybook,
    Dbd,
}

impl<'a> SchemaFile<'a> {
    /// `None` for any other source.
    pub fn open(path: &'a str) -> Result<Option<Self>> {
        if !fs::metadata(path).is_ok_and(|file| file.is_file()) {
            return Ok(None);
        }
        let unreadable = |error| Error::usage(format!("cannot read {path}: {error}"));
        let (mut file, mut content) = (File::open(path).map_err(unreadable)?, Vec::new());
        file.by_ref().take(START_BYTES).read_to_end(&mut content).map_err(unreadable)?;
        let Some(language) = Language::of(path, &content) else { return Ok(None) };
        file.read_to_end(&mut content).map_err(unreadable)?;
        Ok(Some(Self { path, content, language }))
    }

    pub fn describes_records(&self) -> bool {
        self.language != Language::XsdOrSql
    }

    /// The tables of a copybook or a DBD also depend on the settings, and on the files of `--schema`.
    pub fn schemas(&self, settings: &Settings) -> Result<Schemas> {
        let mut schemas = Schemas::default();
        add_schema_file(&mut schemas, self.path, &self.content)?;
        if self.language == Language::XsdOrSql {
            return Ok(schemas);
        }
        for path in settings.list(&SCHEMA).into_iter().filter(|path| *path != self.path) {
            add_schema_file(&mut schemas, path, &read_schema_file(path, &SCHEMA)?)?;
        }
        schemas.conditions = Some(Arc::new(ConditionCompiler::new(settings)?));
        schemas.make_plan(settings)?;
        schemas.plan().iter().flat_map(|plan| &plan.records).for_each(|it| it.give_notices());
        Ok(schemas)
    }

    /// `None` for a kind of file that says nothing of bytes.
    pub fn layout(&self) -> Result<Option<String>> {
        let text = decode_text(self.path, &self.content)?;
        let library = |member: &str| copy_members::read(Path::new(self.path), member);
        Ok(match self.language {
            Language::XsdOrSql => None,
            Language::Copybook => {
                Some(layout::of_records(&read_copybook(self.path, &text, &library)?))
            }
            Language::Dbd => Some(layout::of_segments(&read_dbd(self.path, &text)?)),
        })
    }
}

impl Language {
    fn of(path: &str, start: &[u8]) -> Option<Self> {
        let name = path.to_lowercase();
        if name.ends_with(".xsd") || name.ends_with(".sql") || Schemas::is_xsd(start) {
            return Some(Self::XsdOrSql);
        }
        // If the file proves to be a schema, reading it will report any bytes that are not text.
        let text =
            decode_text(path, start).unwrap_or_else(|_| String::from_utf8_lossy(start).into());
        if is_dbd(path, &text) {
            return Some(Self::Dbd);
        }
        is_copybook(path, &text).then_some(Self::Copybook)
    }
}
