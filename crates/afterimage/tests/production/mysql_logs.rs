//! MySQL and MariaDB servers whose log leaves changes out.

use afterimage_testbed::{MysqlServer, ReplicatedMysql};

use crate::support::{Afterimage, SqliteFile, rows};
use crate::{ENTRIES, IDS, both_refuse};

#[test]
fn a_replica_that_does_not_log_what_it_replicates_is_refused() {
    const REFUSAL: [&str; 2] = ["it is a replica that does not log", "log_slave_updates"];
    let (mut servers, copy) =
        (ReplicatedMysql::start(&["--log-slave-updates=OFF"]), SqliteFile::new());
    servers.database().execute(ENTRIES);
    servers.rebuild_replica();
    let replica = servers.replica.reach("bank");
    replica.execute("SET GLOBAL read_only = OFF");
    // MariaDB does not show this account its replication.
    let url = format!("mysql://carrier:secret@127.0.0.1:{}/bank", replica.port());
    let pipelines = [url, replica.url()].map(|url| Afterimage::replicate(url, copy.url()));
    pipelines.iter().for_each(|pipeline| both_refuse(pipeline, &REFUSAL));
    replica.execute("STOP REPLICA");
    both_refuse(&pipelines[1], &REFUSAL);
    let report = pipelines[0].verb("check").run().stdout;
    assert!(report.contains("not log what it replicates"), "{report}");

    replica.execute("RESET REPLICA ALL; INSERT INTO entry VALUES (2, 'promoted')");
    let mut running = pipelines[1].start();
    running.until("the load arrives", || copy.try_rows(IDS) == Ok(rows(&["1", "2"])));
    replica.execute(match replica.is_mariadb() {
        true => "CHANGE MASTER TO MASTER_HOST = '127.0.0.1'",
        false => "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1'",
    });
    running.wait().fails_with(&REFUSAL);
}

#[test]
fn a_filter_on_the_log_is_warned_of() {
    let (server, copy) = (MysqlServer::start(&["--binlog-do-db=shop"]), SqliteFile::new());
    let source = server.database("shop");
    source.execute(ENTRIES);
    let pipeline = Afterimage::replicate(source.url(), copy.url());
    let warning = "binlog_do_db is shop, so a TRUNCATE, ALTER or DROP is missed";
    assert!(pipeline.verb("check").run().succeeds().stdout.contains(warning));
    pipeline.catch_up().says(warning);
    pipeline.catch_up().says(warning);
}
