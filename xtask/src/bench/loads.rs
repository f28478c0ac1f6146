//! How fast a table loads, and how fast a file of changes lands in SQLite.

use std::fs;
use std::process::Command;

use afterimage_testbed::host::{command, output_of, paths};
use afterimage_testbed::{Database, unique};
use anyhow::{Result, ensure};

use super::arena::{self, Arena, peer_slot};
use super::measure;
use super::race::{Attempt, Contender, Race};
use super::workload::{self, Backlog, COLUMNS, Tables};

const COPY: &str = "COPY to a file";
const PIPE: &str = "COPY into COPY";
const FILE: &str = "file, debezium";

pub fn run(arena: &Arena, race: &Race) -> Result<()> {
    let (source, rows) = (&arena.source.database(), race.rows);
    let psql = &arena::postgres_program("psql")?.display().to_string();
    let copy_out = &format!("'{psql}' -X {} -c 'COPY client0 TO STDOUT'", source.url());
    let load = |target: &str| {
        arena.afterimage(&[
            "replicate",
            &source.url(),
            target,
            "--once",
            "--name",
            &unique("bench"),
        ])
    };
    let to_file = |program: &dyn Fn(&str) -> Result<Command>| -> Result<Attempt> {
        let file = arena.new_path();
        let mut program = program(&file.display().to_string())?;
        Ok(Box::new(move || {
            let measured = measure::program(&mut program)?;
            workload::check_new_rows(&file, rows)?;
            fs::remove_file(file)?;
            Ok(measured)
        }))
    };
    let to_database = |program: &dyn Fn(&Database) -> Command| -> Result<Attempt> {
        let copy = arena.target.database();
        let mut program = program(&copy);
        Ok(Box::new(move || {
            let measured = measure::program(&mut program)?;
            ensure!(workload::digest(&copy) == workload::digest(source), "the copy differs");
            Ok(measured)
        }))
    };
    let debezium =
        |file: &str| arena::debezium(source, &peer_slot(source), "initial_only", rows, file);
    let pipe = |copy: &Database| {
        copy.execute(&format!("CREATE TABLE client0 {COLUMNS}"));
        shell(&format!("{copy_out} | '{psql}' -X {} -c 'COPY client0 FROM STDIN'", copy.url()))
    };
    let contenders = [
        Contender::new(COPY, || to_file(&|file| Ok(shell(&format!("exec {copy_out} > '{file}'"))))),
        Contender::new(FILE, || to_file(&|file| Ok(load(file)))).against(COPY),
        Contender::new("Debezium to a file", || to_file(&debezium)).against(FILE),
        Contender::new(PIPE, || to_database(&pipe)),
        Contender::new("PostgreSQL", || to_database(&|copy| load(&copy.url()))).against(PIPE),
    ];
    race.run(&contenders, || Tables { count: 1, rows }.fill(source))
}

/// Each run starts from a copy of the loaded table, and applies a backlog in Unisys messages.
pub fn run_feed(arena: &Arena, race: &Race, tables: Tables, backlog: Backlog) -> Result<()> {
    let source = &arena.source.database();
    let [feed, schema, loaded] = &[(); 3].map(|()| arena.new_path().display().to_string());
    tables.fill(source);
    fs::write(
        schema,
        output_of(&mut arena.afterimage(&["schema", &source.url(), "--as", "xsd"]))?,
    )?;
    let load = ["replicate", &source.url(), &format!("sqlite:{loaded}"), "--load", "only"];
    output_of(&mut arena.afterimage(&load))?;
    let mut writer = arena.pipeline(source, feed, &["--format", "unisys"])?;
    backlog.write(source, tables);
    output_of(&mut writer)?;

    let total = "SELECT count(*) || ' ' || sum(id) || ' ' || sum(CAST(replace(CAST(owed AS text), '.', '') AS bigint)) FROM client0";
    let expected = &source.value(total);
    let land = |program: &dyn Fn(&str) -> Command| -> Result<Attempt> {
        let path = arena.new_path().display().to_string();
        let mut program = program(&path);
        Ok(Box::new(move || {
            fs::copy(loaded, &path)?;
            fs::File::open(&path)?.sync_all()?;
            let measured = measure::program(&mut program)?;
            let printed =
                output_of(&mut arena.afterimage(&["sql", &format!("sqlite:{path}"), total]))?;
            ensure!(printed.trim_end().ends_with(expected), "the copy differs");
            fs::remove_file(path)?;
            Ok(measured)
        }))
    };
    let python = |path: &str| {
        let mut python = command("python3");
        python.arg(paths::workspace().join("testbed/peers/unisys_consumer.py")).args([feed, path]);
        python
    };
    let ours = |path: &str| {
        arena.afterimage(&[
            "replicate",
            feed,
            &format!("sqlite:{path}"),
            "--schema",
            schema,
            "--name",
            "feed",
        ])
    };
    let contenders = [
        Contender::new("Python", || land(&python)),
        Contender::new("SQLite", || land(&ours)).against("Python"),
    ];
    race.run(&contenders, || {})
}

pub fn shell(line: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", line]);
    shell
}
