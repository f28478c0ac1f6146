//! How fast a MariaDB database moves to PostgreSQL, with its indexes and its foreign key.

use std::process::Command;

use afterimage_testbed::host::{command, find_program, output_of};
use afterimage_testbed::{Database, MysqlServer, unique};
use anyhow::{Context, Result, ensure};

use super::arena::Arena;
use super::loads::shell;
use super::measure;
use super::race::{Attempt, Contender, Race};

const PEER: &str = "pgloader";
const DATABASE: &str = "shop";

/// The clients are those of [`workload`](super::workload), in MariaDB's terms.
const TABLES: &str = "
    CREATE TABLE town (id int AUTO_INCREMENT PRIMARY KEY, name varchar(40) NOT NULL UNIQUE);
    INSERT INTO town SELECT seq, concat('Town ', seq) FROM seq_1_to_4999;
    CREATE TABLE client (
        id bigint AUTO_INCREMENT PRIMARY KEY, firm varchar(40) NOT NULL, buyer varchar(40), role varchar(40),
        mail varchar(60), street varchar(60), town_id int, county varchar(20), postcode varchar(10),
        country varchar(20) DEFAULT 'Norway', phone varchar(20), owed decimal(12, 2), changed datetime(6))";
const ROW: &str = "
    n, concat('Traders ', left(md5(n), 14)), concat('Buyer of ', right(md5(n), 7)),
    elt(n % 4 + 1, 'Head of Purchasing', 'Partner', 'Regional Controller', 'Stores Assistant'),
    concat('shop', n, '@example.com'), concat(n % 9973, ' ', substr(md5(n), 15, 10), ' Avenue'),
    n % 4999 + 1, concat('County ', n % 47), lpad(n % 99991, 5, '0'),
    elt(n % 5 + 1, 'Portugal', 'Canada', 'New Zealand', 'Norway', 'Uruguay'),
    concat('+1-555-', lpad(n % 9999991, 7, '0')), n * 6007 % 9999991 / 100,
    timestamp '2025-01-01 00:00:00' + interval n * 1000321 microsecond";
const INDEXES: &str = "
    ALTER TABLE client ADD UNIQUE (mail), ADD INDEX (changed), ADD INDEX (country, postcode),
        ADD FOREIGN KEY (town_id) REFERENCES town (id)";

const TOTAL: &str =
    "SELECT concat(count(*), ' ', sum(owed), ' ', sum(length(mail))) FROM shop.client";
/// With the two primary keys.
const BUILT: &str = "SELECT (SELECT count(*) FROM pg_indexes WHERE schemaname = 'shop') || ' ' ||
                            (SELECT count(*) FROM pg_constraint WHERE contype = 'f' AND convalidated)";

pub fn run(arena: &Arena, race: &Race) -> Result<()> {
    find_program(PEER).context("pgloader is missing\n  fix: sudo apt-get install pgloader")?;
    let server = MysqlServer::start(&["--innodb-buffer-pool-size=2G"]);
    let source = &server.database(DATABASE);
    let attempt = |program: &dyn Fn(&Database) -> Result<Command>| -> Result<Attempt> {
        let copy = arena.target.database();
        let mut program = program(&copy)?;
        Ok(Box::new(move || {
            let measured = measure::program(&mut program)?;
            ensure!(copy.value(TOTAL) == source.value(TOTAL), "the copy differs");
            ensure!(copy.value(BUILT) == "7 1", "the copy lacks an index or its foreign key");
            Ok(measured)
        }))
    };
    let pgloader = |copy: &Database| {
        let mut pgloader = command(PEER);
        pgloader.arg("--root-dir").arg(arena.new_path()).args([source.bare_url(), copy.url()]);
        Ok(pgloader)
    };
    // pgloader validates the foreign key. We leave that to `cutover`, so it is added here.
    let psql = super::arena::postgres_program("psql")?;
    let ours = |copy: &Database| {
        let program = arena.afterimage(&[]).get_program().display().to_string();
        let (from, to, name, psql) = (source.url(), copy.url(), unique("bench"), psql.display());
        Ok(shell(&format!(
            "'{program}' replicate {from} {to} --name {name} --set copy.schema=full --once && \
             '{psql}' -X {to} -c 'ALTER TABLE shop.client VALIDATE CONSTRAINT client_ibfk_1'"
        )))
    };
    eprintln!("{}", output_of(command(PEER).arg("--version"))?);
    let contenders = [
        Contender::new(PEER, || attempt(&pgloader)),
        Contender::new("copy.schema=full", || attempt(&ours)).against(PEER),
    ];
    race.run(&contenders, || {
        let rows = format!(
            "INSERT INTO client SELECT {ROW} FROM (SELECT seq AS n FROM seq_1_to_{}) numbers",
            race.rows
        );
        [TABLES, &rows, INDEXES].iter().for_each(|sql| source.execute(sql));
    })
}
