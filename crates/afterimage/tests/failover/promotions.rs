//! Under the bank's workload, a failover loses and repeats nothing, and needs no person.

use afterimage_testbed::failover::{self, Promoted};
use afterimage_testbed::{PostgresServer, ReplicatedMysql, ReplicatedPostgres};

fn survives(promoted: Promoted, promotions: u64) {
    match failover::run(env!("CARGO_BIN_EXE_afterimage").as_ref(), promoted, promotions) {
        Ok(transfers) => println!("{transfers} transfers through {promotions} promotions"),
        Err(error) => panic!("{error:#}"),
    }
}

#[test]
fn ten_of_a_postgres_source() {
    survives(
        Promoted::PostgresSource(ReplicatedPostgres::of(PostgresServer::start_newest(&[]))),
        10,
    );
}

#[test]
fn ten_of_a_postgres_target() {
    survives(Promoted::PostgresTarget(ReplicatedPostgres::of(PostgresServer::start(&[]))), 10);
}

#[test]
fn five_of_a_mysql_source() {
    survives(Promoted::MysqlSource(ReplicatedMysql::start(&[])), 5);
}

#[test]
fn five_of_a_mysql_target() {
    survives(Promoted::MysqlTarget(ReplicatedMysql::start(&[])), 5);
}
