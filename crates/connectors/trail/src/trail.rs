//! Finds a trail's two halves, the folder and the database, and makes sure that they are a pair.

use std::path::Path;

use afterimage_model::{Error, Result, TableSelection};
use uuid::Uuid;

use crate::folder::{self, Folder, Manifest};
use crate::format::{SequenceFile, VERSION};
use crate::index::{Index, SCHEMA, TableEntry};

pub struct Trail {
    pub(crate) folder: Folder,
    pub(crate) id: String,
    pub(crate) index: Index,
}

impl Trail {
    pub fn open(path: &Path) -> Result<Self> {
        let folder = Folder::new(path)?;
        let Some(manifest) = folder.manifest()? else {
            let path = path.display();
            return Err(Error::new(format!("there is no trail in {path}")).fix(format!(
                "check the path, or make one with: afterimage replicate SOURCE trail:{path}"
            )));
        };
        let database = folder.0.join(&manifest.database);
        if !database.exists() {
            return Err(unpaired(&folder, &database));
        }
        let index = Index::open(&database, false)?;
        if stored_id(&index)?.as_ref() != Some(&manifest.id) {
            return Err(unpaired(&folder, &database));
        }
        Ok(Self { folder, id: manifest.id, index })
    }

    /// For a writer whose notifications go to `database`, which is an absolute path.
    pub(crate) fn open_or_create(folder: Folder, database: &Path) -> Result<Self> {
        check_database(&folder, database)?;
        if !database.exists() && !folder.sequence_files()?.is_empty() {
            return Err(unpaired(&folder, database));
        }
        let index = Index::open(database, true)?;
        let id = match (stored_id(&index)?, folder.manifest()?) {
            (Some(id), Some(manifest)) if id == manifest.id => id,
            _ => index.transaction("BEGIN IMMEDIATE", || pair(&folder, database, &index))?,
        };
        Ok(Self { folder, id, index })
    }

    pub(crate) fn is_read_only(&self) -> bool {
        self.index.connection.is_readonly(rusqlite::MAIN_DB).unwrap_or(true)
    }

    pub(crate) fn file(&self, number: u64) -> Result<SequenceFile> {
        SequenceFile::open(&self.folder, &self.id, number)
    }

    /// A pattern that matches nothing is an error, once the trail has tables.
    pub(crate) fn select(&self, selection: &TableSelection) -> Result<Vec<TableEntry>> {
        let mut tables = self.index.tables()?;
        let names = tables.iter().map(|table| &table.name);
        if let Some(pattern) = selection.unmatched(names.clone()).filter(|_| !tables.is_empty()) {
            let names: Vec<_> = names.map(ToString::to_string).collect();
            return Err(Error::new(format!("{pattern} matches no table in the trail"))
                .fix(format!("choose from {}", names.join(", "))));
        }
        tables.retain(|table| selection.includes(&table.name));
        Ok(tables)
    }
}

/// Only one database may write a trail: a copy of it would be another history.
pub(crate) fn check_database(folder: &Folder, database: &Path) -> Result<Option<Manifest>> {
    let Some(manifest) = folder.manifest()? else { return Ok(None) };
    let recorded = folder::resolve(&folder.0.join(&manifest.database))?;
    if recorded == database {
        return Ok(Some(manifest));
    }
    let (trail, recorded) = (folder.0.display(), recorded.display());
    Err(Error::new(format!("the trail in {trail} keeps its notifications in {recorded}")).fix(
        format!(
            "use another folder; if that database was moved, mend its path in {}",
            folder.manifest_path().display()
        ),
    ))
}

/// Checks that the folder and the database belong together, or starts a trail in them. The manifest
/// is written before the database commits, so a manifest with no files is left from a crash.
fn pair(folder: &Folder, database: &Path, index: &Index) -> Result<String> {
    let manifest = check_database(folder, database)?;
    match (stored_id(index)?, manifest) {
        (Some(id), Some(manifest)) if id == manifest.id => Ok(id),
        (Some(_), _) => Err(Error::new(format!(
            "{} has the notifications of a trail that is not in {}",
            database.display(),
            folder.0.display()
        ))
        .fix("name that trail's folder; docs/trail.md says how to start a new trail")),
        (None, _) if !folder.sequence_files()?.is_empty() => Err(unpaired(folder, database)),
        (None, _) => {
            let id = Uuid::new_v4().to_string();
            index.script(SCHEMA).map_err(|error| {
                error.at(database.display()).fix("a trail needs that name: rename or drop yours")
            })?;
            index.run("INSERT INTO afterimage_trail (id) VALUES (?1)", [&id])?;
            let database = folder.path_to(database);
            if database.to_str().is_none() {
                return Err(Error::new("the database's path is not UTF-8").fix("rename it"));
            }
            folder.create()?;
            let manifest = Manifest { format: VERSION, id, database };
            folder::write_json(&folder.manifest_path(), &manifest)?;
            Ok(manifest.id)
        }
    }
}

fn stored_id(index: &Index) -> Result<Option<String>> {
    if !index.has_table("afterimage_trail")? {
        return Ok(None);
    }
    index.value("SELECT id FROM afterimage_trail", [])
}

fn unpaired(folder: &Folder, database: &Path) -> Error {
    let (trail, database) = (folder.0.display(), database.display());
    Error::new(format!("the notifications of the trail in {trail} are not in {database}")).fix(
        format!("put that database back, or mend its path in {}", folder.manifest_path().display()),
    )
}
