//! Finds the files that a script names.

use std::io;
use std::path::{Path, PathBuf};

use afterimage_formats::{SCHEMA, Schemas};
use afterimage_model::Result;
use afterimage_script::ScriptFiles;
use afterimage_settings::Settings;

use crate::copy_members;
use crate::formats::read_schema_files;

/// The folder that the script is in.
pub struct ScriptFolder<'a>(pub &'a Path);

impl ScriptFolder<'_> {
    /// A script that comes from another machine names files by the paths that they had there.
    fn find(&self, path: &str) -> PathBuf {
        let file_name = path.rsplit(['/', '\\']).next().unwrap_or(path);
        let places = [self.0.join(path), path.into(), self.0.join(file_name)];
        places.into_iter().find(|place| place.exists()).unwrap_or_else(|| self.0.join(path))
    }
}

impl ScriptFiles for ScriptFolder<'_> {
    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        std::fs::read(self.find(path))
    }

    fn copy_member(&self, copybook: &str, member: &str) -> Result<(String, String)> {
        copy_members::read(&self.find(copybook), member)
    }

    fn schemas(&self, settings: &Settings) -> Result<Schemas> {
        read_schema_files(settings, &SCHEMA)
    }
}
