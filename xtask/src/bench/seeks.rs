//! Whether finding a transaction in a trail takes longer as the trail grows.

use std::path::PathBuf;
use std::time::Instant;

use afterimage_testbed::host::output_of;
use anyhow::{Context, Result, ensure};

use super::arena::Arena;
use super::race::{median, sorted};
use super::workload::{Backlog, Tables};

const TRIES: usize = 25;

struct Trail {
    folder: PathBuf,
    /// The id and time of a transaction in its middle.
    id: String,
    time: String,
}

pub fn run(arena: &Arena, rows: u64) -> Result<()> {
    let [small, large] = [rows / 10, rows].map(|rows| record(arena, rows));
    let (small, large) = (small?, large?);
    println!(
        "\n| Seek | {} changes, ms | {rows} changes, ms | Ratio |\n|---|---|---|---|",
        rows / 10
    );
    for (seek, title) in ["trail show", "--from an id", "--from a time"].iter().enumerate() {
        let [quick, slow] = [&small, &large].map(|trail| milliseconds(arena, &trail.seeks()[seek]));
        let (quick, slow) = (quick?, slow?);
        println!("| {title} | {quick:.1} | {slow:.1} | {:.2} |", slow / quick);
    }
    Ok(())
}

fn record(arena: &Arena, rows: u64) -> Result<Trail> {
    let (source, folder, tables) =
        (arena.source.database(), arena.new_path(), Tables { count: 1, rows });
    tables.fill(&source);
    let mut capture = arena.pipeline(&source, &format!("trail:{}", folder.display()), &[])?;
    Backlog { changes: rows, per_transaction: 10 }.write(&source, tables);
    output_of(&mut capture)?;
    let middle = format!(
        "SELECT transaction_id || ' ' || commit_time FROM transaction_notifications WHERE number = {}",
        rows / 20
    );
    let database = format!("sqlite:{}", folder.join("notifications.db").display());
    let printed = output_of(&mut arena.afterimage(&["sql", &database, &middle]))?;
    let (id, time) = (printed.lines().last().and_then(|row| row.trim().split_once(' ')))
        .context("the trail is short of transactions")?;
    Ok(Trail { folder, id: format!("txn:{id}"), time: time.to_owned() })
}

impl Trail {
    fn seeks(&self) -> [Vec<String>; 3] {
        let (Self { id, time, .. }, url) = (self, &format!("trail:{}", self.folder.display()));
        let replay = |from| vec!["replicate", url, "-", "--from", from, "--until", id];
        [vec!["trail", "show", url, id], replay(id), replay(time)]
            .map(|words| words.into_iter().map(String::from).collect())
    }
}

fn milliseconds(arena: &Arena, arguments: &[String]) -> Result<f64> {
    let once = |_| {
        let began = Instant::now();
        let printed = output_of(arena.afterimage(&[]).args(arguments))?;
        let took = began.elapsed().as_secs_f64() * 1000.0;
        ensure!(printed.matches("@example.com").count() >= 6, "it printed {printed}");
        Ok(took)
    };
    let times = (0..TRIES).map(once).collect::<Result<Vec<_>>>()?;
    median(&sorted(times.into_iter())).context("nothing was measured")
}
