//! What the checkpoint says of the files that were read, and of their tables.

use std::collections::HashMap;

use afterimage_engine::transport::FoundExtract;
use afterimage_engine::{
    Checkpoint, EXTRACTED, Extracted, KeyFamily, KeyOwner, SOLO, Shaping, Solo, Updates, to_json,
};
use afterimage_model::{Result, TableName};
use serde::{Deserialize, Serialize};

const OWNER: KeyOwner = KeyOwner { name: "the source of extracts", version: 1 };
/// By [`FoundExtract::id`].
const FILES: KeyFamily<FileEntry> = KeyFamily::new(OWNER, "extract/");
/// By the table's name, as JSON.
const TABLES: KeyFamily<TableEntry> = KeyFamily::new(OWNER, "extract_table/");

/// The latest file of one name.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct FileEntry {
    pub hash: String,
    pub tables: Vec<TableName>,
    /// How many records of earlier files its own were numbered after.
    pub records_before: u64,
    /// What has been sent.
    pub prefix: Prefix,
    /// Its first records, which are enough to notice that it would now be read otherwise.
    pub sample: Prefix,
    pub is_finished: bool,
}

impl FileEntry {
    pub fn shares_any(&self, tables: &[TableName]) -> bool {
        self.tables.iter().any(|table| tables.contains(table))
    }
}

/// The first records of a file. A corrected or longer file continues one that it starts like.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Prefix {
    pub records: u64,
    pub hash_of_rows: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct TableEntry {
    pub name: TableName,
    /// Of the last file that it got rows from.
    pub hash: String,
    pub rows: u64,
    /// Of all the files that its rows are from, whichever tables they were for.
    pub records: u64,
    /// It has no rows but those of that last file.
    pub is_of_one_file: bool,
}

pub(crate) struct History {
    files: HashMap<String, FileEntry>,
    tables: HashMap<TableName, TableEntry>,
    /// What the next mark adds to the checkpoint.
    pub updates: Updates,
    summary: Option<Extracted>,
    shaping: Shaping,
}

impl History {
    pub fn read(checkpoint: &Checkpoint, shaping: Shaping) -> Result<Self> {
        let files = checkpoint.read_all(&FILES)?.into_iter();
        let tables = checkpoint.read_all(&TABLES)?.into_iter();
        Ok(Self {
            files: files.map(|(id, entry)| (id.to_owned(), entry)).collect(),
            tables: tables.map(|(_, entry)| (entry.name.clone(), entry)).collect(),
            updates: Updates::new(),
            summary: checkpoint.read(&EXTRACTED)?,
            shaping,
        })
    }

    /// The latest file of the same name, whatever that held.
    pub fn namesake(&self, found: &FoundExtract) -> Option<&FileEntry> {
        self.files.get(&found.id)
    }

    /// The file's entry, if all of it was applied under this name.
    pub fn applied(&self, found: &FoundExtract) -> Option<&FileEntry> {
        self.namesake(found).filter(|it| it.is_finished && it.hash == found.hash)
    }

    /// Whether any of the files has been applied to one of these tables.
    pub fn has_applied_any(&self, files: &[&FoundExtract], tables: &[TableName]) -> bool {
        files.iter().filter_map(|it| self.applied(it)).any(|entry| entry.shares_any(tables))
    }

    /// Whether the same content went to the same tables under any name.
    pub fn has_copy(&self, found: &FoundExtract, tables: &[TableName]) -> bool {
        self.files.values().any(|it| it.is_finished && it.hash == found.hash && it.tables == tables)
    }

    /// The name of a file whose load into any of these tables was begun and not finished.
    pub fn unfinished_for(&self, tables: &[TableName]) -> Option<&str> {
        let id = self
            .summary
            .as_ref()?
            .unfinished
            .iter()
            .find(|id| self.files.get(*id).is_some_and(|it| it.shares_any(tables)));
        id.map(String::as_str)
    }

    pub fn unfinished(&self) -> &[String] {
        self.summary.as_ref().map_or(&[], |summary| &summary.unfinished)
    }

    pub fn table(&self, name: &TableName) -> Option<&TableEntry> {
        self.tables.get(name)
    }

    pub fn record_file(&mut self, found: &FoundExtract, entry: FileEntry) {
        self.updates.extend([FILES.set(&found.id, &entry)]);
        self.summarise(|summary| {
            summary.unfinished.retain(|id| *id != found.id);
            summary.unfinished.extend((!entry.is_finished).then(|| found.id.clone()));
        });
        self.files.insert(found.id.clone(), entry);
    }

    pub fn forget_files(&mut self, is_obsolete: impl Fn(&FileEntry) -> bool) {
        let ids = Vec::from_iter(self.files.extract_if(|_, it| is_obsolete(it)).map(|(id, _)| id));
        self.updates.extend(ids.iter().map(|id| FILES.delete(id)));
        self.summarise(|summary| summary.unfinished.retain(|id| !ids.contains(id)));
    }

    pub fn record_table(&mut self, entry: TableEntry) {
        let name = entry.name.clone();
        self.updates.extend([TABLES.set(&to_json(&(&name.schema, &name.table)), &entry)]);
        if self.tables.insert(name.clone(), entry).is_none() {
            self.summarise(|summary| summary.tables.push(name));
        }
    }

    fn summarise(&mut self, change: impl FnOnce(&mut Extracted)) {
        let old = self.summary.clone();
        let summary = self.summary.get_or_insert_default();
        change(summary);
        summary.shaping.clone_from(&self.shaping);
        if old.as_ref() != Some(summary) {
            self.updates.extend([EXTRACTED.set(summary)]);
        }
        if old.is_none() {
            // A feed that takes the pipeline over starts as a new one does: with one process.
            self.updates.extend([SOLO.set(&Solo::UntilCaughtUp)]);
        }
    }
}
