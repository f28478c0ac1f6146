//! What a script needs of the files around it.

use std::io;
use std::sync::Arc;

use afterimage_formats::Schemas;
use afterimage_model::{Error, Result};
use afterimage_settings::Settings;

use crate::ConditionCompiler;

/// A function from a path to its content serves for a script that stands alone.
pub trait ScriptFiles {
    /// The content of a description's file, or of an included one.
    fn read(&self, path: &str) -> io::Result<Vec<u8>>;

    /// The name and the text of a member that a copybook copies.
    fn copy_member(&self, _copybook: &str, member: &str) -> Result<(String, String)> {
        Err(Error::usage(format!("the member {member} cannot be looked for here"))
            .fix("put its text in place of the COPY statement"))
    }

    /// The `--schema` files, with no plan made yet. The script's copybooks are added to them.
    fn schemas(&self, settings: &Settings) -> Result<Schemas> {
        let mut schemas = Schemas::default();
        schemas.conditions = Some(Arc::new(ConditionCompiler::new(settings)?));
        Ok(schemas)
    }
}

impl<F: Fn(&str) -> io::Result<Vec<u8>>> ScriptFiles for F {
    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        self(path)
    }
}
