//! `files.mode`.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::TempDir;

use crate::support::unisys::{insert, whole};
use crate::support::{Afterimage, SqliteFile};

const ITEMS: &str = "CREATE TABLE item (id integer PRIMARY KEY); INSERT INTO item VALUES (1)";

/// The permissions of all that is in `folder`, by name. A folder's name ends in a slash.
fn modes(folder: &Path) -> BTreeMap<String, u32> {
    let mut all = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap().flatten() {
        // A running pipeline may just have renamed it.
        let Ok(found) = entry.metadata() else { continue };
        let mut name = entry.file_name().into_string().unwrap();
        if found.is_dir() {
            name.push('/');
            all.extend(
                modes(&entry.path()).into_iter().map(|(it, mode)| (name.clone() + &it, mode)),
            );
        }
        all.insert(name, found.permissions().mode() & 0o777);
    }
    all
}

#[test]
fn every_file_and_folder_that_is_created_has_the_mode() {
    for (setting, of_files, of_folders) in [("0600", 0o600, 0o700), ("640", 0o640, 0o750)] {
        let (source, folder, input) =
            (SqliteFile::new(), TempDir::new().unwrap(), TempDir::new().unwrap());
        source.connect().execute_batch(ITEMS).unwrap();
        let pipeline = |source: &str, scheme: &str, name: &str| {
            Afterimage::replicate(source, format!("{scheme}{}/{name}", folder.path().display()))
                .set(&format!("files.mode={setting}"))
        };
        let to_file = pipeline(&source.url(), "", "out.xml")
            .set(&format!("rows.store={}/rows", folder.path().display()));
        to_file.catch_up();
        to_file.reload("item").run().succeeds();
        pipeline(&source.url(), "trail:", "deep/audit").catch_up();
        let feed = input.path().join("feed.xml");
        fs::write(&feed, whole(1, &[insert(1, "new")]) + "\n<nonsense/>\n").unwrap();
        pipeline(feed.to_str().unwrap(), "", "parks.xml").with(&["--on-error", "park"]).catch_up();
        let mut running = pipeline(&source.url(), "sqlite:", "copy.db").start();
        running.until_following();

        let found = modes(folder.path());
        let endings = [".xml", ".afterimage", "-parked", "-requests/", ".json", "rows", "audit/"];
        for ending in endings.into_iter().chain([".db", ".db-wal", ".db-shm", ".lock"]) {
            assert!(found.keys().any(|name| name.ends_with(ending)), "no {ending} in {found:?}");
        }
        for (name, mode) in found {
            let expected = match &name {
                _ if name.ends_with('/') => of_folders,
                _ if name.starts_with("rows") => 0o600,
                _ => of_files,
            };
            assert_eq!(format!("{mode:o}"), format!("{expected:o}"), "{name}");
        }
    }
}

#[test]
fn an_application_can_still_use_the_files_beside_its_database() {
    let (folder, copy) = (TempDir::new().unwrap(), SqliteFile::new());
    let path = folder.path().join("shop.db");
    let setup = format!("PRAGMA journal_mode = WAL; {ITEMS}");
    rusqlite::Connection::open(&path).unwrap().execute_batch(&setup).unwrap();
    fs::set_permissions(&path, Permissions::from_mode(0o664)).unwrap();
    assert_eq!(modes(folder.path()).len(), 1);

    let pipeline = Afterimage::replicate(format!("sqlite:{}", path.display()), copy.url());
    let mut running = pipeline.set("files.mode=0600").start();
    running.until_following();
    let found = modes(folder.path());
    assert_eq!(["shop.db", "shop.db-wal", "shop.db-shm"].map(|name| found[name]), [0o664; 3]);
}

#[test]
fn without_the_setting_the_umask_decides_and_a_useless_mode_is_refused() {
    let folder = TempDir::new().unwrap();
    let [feed, output] = ["feed.xml", "out.xml"].map(|name| folder.path().join(name));
    fs::write(&feed, whole(1, &[insert(1, "new")])).unwrap();
    let pipeline = Afterimage::replicate(feed, output);
    for mode in ["0400", "0700", "384", "private", ""] {
        let refused = pipeline.set(&format!("files.mode={mode}"));
        refused.run().shows_wrong_usage(&["files.mode", "0600"]);
        refused.verb("check").run().shows_wrong_usage(&["files.mode"]);
    }
    pipeline.catch_up();
    let found = modes(folder.path());
    assert_eq!(found["out.xml"], found["feed.xml"]);
}
