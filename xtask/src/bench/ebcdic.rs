//! An EBCDIC file into CSV, against `iconv`, which only transcodes it.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;
use std::process::Command;

use afterimage_testbed::host::paths;
use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::accounts::{Account, RECORD_BYTES};
use super::measure::{self, Measurement, Usage};
use super::race::{median, sorted};

const COPYBOOK: &str = "testbed/peers/ACCOUNT.cpy";
const GOAL_RATIO: f64 = 1.0 / 3.0;
const GOAL_MEBIBYTES: f64 = 64.0;

/// The medians of one program's runs, and its highest peak.
struct Summary {
    /// Megabytes of input a second, for each run, from the slowest.
    rates: Vec<f64>,
    rate: f64,
    megabytes_per_cpu_second: f64,
    peak_mebibytes: f64,
}

pub fn run(binary: &Path, records: u64, runs: usize) -> Result<()> {
    fs::create_dir_all(paths::state())?;
    let folder = TempDir::new_in(paths::state())?;
    let input = folder.path().join("ACCOUNTS.PS");
    write_input(&input, records)?;

    let (mut theirs, mut ours) = (Vec::new(), Vec::new());
    for _ in 0..runs {
        theirs.push(transcode(&input, TempDir::new_in(&folder)?.path())?);
        ours.push(convert(binary, &input, TempDir::new_in(&folder)?.path(), records)?);
    }

    let megabytes = (records * RECORD_BYTES as u64) as f64 / 1e6;
    let (theirs, ours) = (Summary::of(&theirs, megabytes)?, Summary::of(&ours, megabytes)?);
    println!(
        "\n| {megabytes:.0} MB of EBCDIC | MB a second | Range | MB a CPU second | Peak MiB |"
    );
    println!("|---|---|---|---|---|");
    theirs.print("`iconv`, to UTF-8");
    ours.print("Afterimage, to CSV");
    println!(
        "\nThe ratio is {:.2}, and the goal {GOAL_RATIO:.2} in under {GOAL_MEBIBYTES} MiB.",
        ours.rate / theirs.rate
    );
    Ok(())
}

fn write_input(path: &Path, records: u64) -> Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    (1..=records).try_for_each(|number| file.write_all(&Account::new(number).record))?;
    // Its write-back would otherwise slow the first run.
    Ok(file.into_inner()?.sync_all()?)
}

fn transcode(input: &Path, folder: &Path) -> Result<Measurement> {
    let mut iconv = Command::new("iconv");
    iconv.args(["-f", "IBM037", "-t", "UTF-8"]).arg(input);
    measure::program_into(&mut iconv, &folder.join("accounts.txt")).context("iconv")
}

/// Every line of the result is checked, once the clock has stopped.
fn convert(binary: &Path, input: &Path, folder: &Path, records: u64) -> Result<Measurement> {
    let output = folder.join("accounts.csv");
    let mut replicate = Command::new(binary);
    replicate.arg("replicate").args([input, &output]);
    replicate.args(["--from-format", "cobol", "--format", "csv", "--schema"]);
    replicate.arg(paths::workspace().join(COPYBOOK));
    let measured = measure::program(&mut replicate)?;

    let mut count = 0;
    for line in BufReader::new(File::open(&output)?).lines().skip(1) {
        count += 1;
        let (line, account) = (line?, Account::new(count));
        ensure!(line == account.csv_line(), "expected\n{}\nand got\n{line}", account.csv_line());
    }
    ensure!(count == records, "the CSV has {count} rows of {records}");
    Ok(measured)
}

impl Summary {
    fn of(runs: &[Measurement], megabytes: f64) -> Result<Self> {
        let usages = |of: fn(Usage) -> f64| sorted(runs.iter().filter_map(|it| it.process).map(of));
        let rates = sorted(runs.iter().map(|run| megabytes / run.seconds));
        let figures = median(&rates)
            .zip(median(&usages(|it| it.cpu_seconds)))
            .zip(usages(|it| it.peak_mebibytes).pop());
        let ((rate, cpu_seconds), peak_mebibytes) = figures.context("--runs must be 1 or more")?;
        Ok(Self { rates, rate, megabytes_per_cpu_second: megabytes / cpu_seconds, peak_mebibytes })
    }

    fn print(&self, title: &str) {
        let Self { rates, rate, megabytes_per_cpu_second: per_cpu, peak_mebibytes: peak } = self;
        let (low, high) = (rates[0], rates[rates.len() - 1]);
        println!("| {title} | {rate:.0} | {low:.0}–{high:.0} | {per_cpu:.0} | {peak:.0} |");
    }
}
