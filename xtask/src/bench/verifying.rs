//! How long `verify` takes to find three differences, against reading the two tables.

use anyhow::{Result, ensure};

use super::arena::{self, Arena};
use super::loads::shell;
use super::measure;
use super::race::{Attempt, Contender, Race};
use super::workload::Tables;

const IN_TURN: &str = "COPY of both, in turn";
const AT_ONCE: &str = "COPY of both, at once";

pub fn run(arena: &Arena, race: &Race) -> Result<()> {
    let (source, copy) = (&arena.source.database(), &arena.target.database());
    let psql = arena::postgres_program("psql")?.display().to_string();
    let [first, second] =
        &[source, copy].map(|it| format!("'{psql}' -X {} -c 'COPY client0 TO STDOUT'", it.url()));
    let read = |line: String| -> Result<Attempt> {
        let mut both = shell(&line);
        Ok(Box::new(move || measure::program(&mut both)))
    };
    let verify = || -> Result<Attempt> {
        let mut verify = arena.afterimage(&["verify", &source.url(), &copy.url()]);
        Ok(Box::new(move || {
            let (measured, printed) = measure::program_with_status(&mut verify, 3)?;
            let expected = ["(id=0): extra", "(id=7): missing", "(id=77): mail is"];
            let found = printed.lines().filter(|line| line.contains("(id="));
            ensure!(
                found.count() == 3 && expected.iter().all(|it| printed.contains(it)),
                "verify printed {printed}"
            );
            Ok(measured)
        }))
    };
    let contenders = [
        Contender::new(IN_TURN, || read(format!("{first} && {second}"))),
        Contender::new(AT_ONCE, || read(format!("{first} & {second} && wait $!"))).against(IN_TURN),
        Contender::new("verify", verify).against(AT_ONCE),
    ];
    race.run(&contenders, || {
        [source, copy].into_iter().for_each(|it| Tables { count: 1, rows: race.rows }.fill(it));
        copy.execute(
            "UPDATE client0 SET id = 0 WHERE id = 7;
             UPDATE client0 SET mail = replace(mail, '.com', '.con') WHERE id = 77",
        );
    })
}
