//! A temporary folder for a test's files.

use std::fs;
use std::io::Write;

use tempfile::TempDir;

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().to_owned()
    }

    /// Writes a file, in a subfolder if its name has one, and returns its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self.path(name)
    }

    /// Adds lines to a file, and returns its path.
    pub fn append(&self, name: &str, lines: &[impl AsRef<str>]) -> String {
        let mut file = fs::File::options().append(true).create(true).open(self.path(name)).unwrap();
        lines.iter().for_each(|line| writeln!(file, "{}", line.as_ref()).unwrap());
        self.path(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }
}
