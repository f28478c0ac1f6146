//! Today's binary resumes the pipelines that each release began.
//!
//! `releases/` holds what the releases stored, and must never be made again or edited.
//! `docs/compatibility.md` says what a fixture holds, and how to freeze another release.

mod damaged;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use afterimage_testbed::upgrade::{self, Scenario};

const BINARY: &str = env!("CARGO_BIN_EXE_afterimage");

macro_rules! fixtures {
    ($($name:ident,)*) => {
        const TESTED: &[&str] = &[$(stringify!($name)),*];
        $(
            #[test]
            fn $name() {
                resumes_from_every_release(&stringify!($name).replace('_', "-"));
            }
        )*
    };
}

fixtures! {
    streaming_postgres_to_trail,
    streaming_mysql_to_kafka,
    streaming_sqlite_to_jms,
    streaming_kafka_to_postgres,
    streaming_jms_to_mysql,
    streaming_trail_to_sqlite,
    streaming_file_to_file,
    mid_load_postgres_to_mysql,
    mid_load_mysql_to_sqlite,
    mid_load_sqlite_to_postgres,
    sharing_kafka_to_postgres,
    load_only_postgres_to_sqlite,
    load_only_mysql_to_sqlite,
    load_only_sqlite_to_sqlite,
    script_file_to_sqlite,
    parked_file_to_postgres,
    parked_file_to_mysql,
    parked_file_to_sqlite,
    parked_file_to_kafka,
    parked_file_to_jms,
    parked_file_to_file,
    parked_row_postgres_to_sqlite,
}

fn scenario(name: &str) -> Scenario {
    Scenario::frozen().into_iter().find(|it| it.to_string() == name).expect("a frozen scenario")
}

fn children(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// A scenario that is newer than a release has no fixture of that release.
fn resumes_from_every_release(name: &str) {
    let fixtures = children(&upgrade::releases()).into_iter().map(|release| release.join(name));
    let fixtures: Vec<_> = fixtures.filter(|fixture| fixture.exists()).collect();
    assert!(!fixtures.is_empty(), "no release has the fixture {name}");
    for fixture in fixtures {
        if let Err(error) = scenario(name).resume_fixture(&fixture, BINARY.as_ref()) {
            panic!("{}: {error:#}", fixture.display());
        }
    }
}

#[test]
fn every_fixture_and_frozen_scenario_has_a_test() {
    let tested: BTreeSet<_> = TESTED.iter().map(|name| name.replace('_', "-")).collect();
    let fixtures = children(&upgrade::releases()).into_iter().flat_map(|it| children(&it));
    let fixtures = fixtures.map(|it| it.file_name().unwrap().display().to_string());
    assert_eq!(tested, fixtures.collect());
    assert_eq!(tested, Scenario::frozen().iter().map(Scenario::to_string).collect());
}
