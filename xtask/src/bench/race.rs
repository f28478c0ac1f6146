//! Runs contenders in alternation, so that a spell of noise on the machine affects them all.

use anyhow::{Context, Result};

use super::measure::Measurement;

/// One prepared run. Calling it measures the run, and checks what it delivered.
pub type Attempt<'a> = Box<dyn FnOnce() -> Result<Measurement> + 'a>;

pub struct Contender<'a> {
    title: String,
    /// The title of the contender that it is compared with.
    peer: Option<&'static str>,
    /// It is called for each run before the source is filled, so that it can make its slot first.
    prepare: Box<dyn Fn() -> Result<Attempt<'a>> + 'a>,
}

impl<'a> Contender<'a> {
    pub fn new(title: impl Into<String>, prepare: impl Fn() -> Result<Attempt<'a>> + 'a) -> Self {
        Self { title: title.into(), peer: None, prepare: Box::new(prepare) }
    }

    pub fn against(self, peer: &'static str) -> Self {
        Self { peer: Some(peer), ..self }
    }
}

pub struct Race<'a> {
    pub title: &'a str,
    pub rows: u64,
    pub runs: usize,
    /// Only contenders whose titles have one of these words run, with their peers.
    pub only: &'a [String],
}

impl Race<'_> {
    /// Prints a table of medians.
    pub fn run(&self, contenders: &[Contender], make_work: impl FnOnce()) -> Result<()> {
        let is_named = |it: &Contender| {
            self.only.is_empty() || self.only.iter().any(|word| it.title.contains(word))
        };
        let is_peer = |it: &Contender| {
            contenders.iter().any(|other| is_named(other) && other.peer == Some(&it.title))
        };
        let chosen: Vec<_> = contenders.iter().filter(|it| is_named(it) || is_peer(it)).collect();
        let mut attempts = Vec::new();
        for (index, contender) in (0..self.runs).flat_map(|_| chosen.iter().enumerate()) {
            attempts.push((index, (contender.prepare)().context(contender.title.clone())?));
        }
        make_work();
        let mut results = vec![Vec::new(); chosen.len()];
        for (index, attempt) in attempts {
            let measured = attempt().context(chosen[index].title.clone())?;
            eprintln!("{}: {}: {:.2} s", self.title, chosen[index].title, measured.seconds);
            results[index].push(measured);
        }

        println!(
            "\n| {} | Rows a second | Range | CPU s | Peak MiB | Rate against | CPU against |",
            self.title
        );
        println!("|---|---|---|---|---|---|---|");
        for (contender, runs) in chosen.iter().zip(&results) {
            let peer = chosen.iter().position(|other| contender.peer == Some(&other.title));
            let peer = peer.map(|index| (&chosen[index].title, &results[index][..]));
            println!("| {} | {} |", contender.title, self.cells(runs, peer).join(" | "));
        }
        Ok(())
    }

    fn cells(&self, runs: &[Measurement], peer: Option<(&String, &[Measurement])>) -> [String; 6] {
        let rates =
            |runs: &[Measurement]| sorted(runs.iter().map(|run| self.rows as f64 / run.seconds));
        let usages =
            |runs: &[Measurement]| runs.iter().filter_map(|run| run.process).collect::<Vec<_>>();
        let cpu = |runs| median(&sorted(usages(runs).iter().map(|usage| usage.cpu_seconds)));
        let peak = sorted(usages(runs).iter().map(|usage| usage.peak_mebibytes)).pop();
        let own = rates(runs);
        let ratio = |own: Option<f64>, theirs: Option<f64>| Some(format!("{:.2}", own? / theirs?));
        [
            median(&own).map(thousands),
            own.first()
                .zip(own.last())
                .map(|(&low, &high)| format!("{}–{}", thousands(low), thousands(high))),
            cpu(runs).map(|seconds| format!("{seconds:.1}")),
            peak.map(|peak| format!("{peak:.0}")),
            peer.and_then(|(title, theirs)| {
                Some(format!("{} × {title}", ratio(median(&own), median(&rates(theirs)))?))
            }),
            peer.and_then(|(_, theirs)| ratio(cpu(runs), cpu(theirs))),
        ]
        .map(Option::unwrap_or_default)
    }
}

pub fn sorted(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values
}

pub fn median(sorted: &[f64]) -> Option<f64> {
    sorted.get(sorted.len() / 2).copied()
}

fn thousands(rate: f64) -> String {
    format!("{:.*}k", usize::from(rate < 10_000.0), rate / 1000.0)
}
