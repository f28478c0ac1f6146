//! Servers that are down or read-only for a time.

use afterimage_testbed::{Database, MysqlServer, PostgresServer};

use crate::support::{Afterimage, Store, rows};
use crate::{ENTRIES, IDS, both_refuse};

/// `set_read_only` turns the target's writes off or on.
fn waits_for_a_writable_target(url: &str, target: &Store, set_read_only: impl Fn(bool)) {
    let source = Database::create();
    source.execute(ENTRIES);
    let pipeline = Afterimage::replicate(source.url(), url);
    set_read_only(true);
    both_refuse(&pipeline, &["read-only"]);

    let mut running = pipeline.set("start.wait=true").start();
    running.until_it_says("trying again");
    set_read_only(false);
    running.until("the load arrives", || target.try_rows(IDS) == Ok(rows(&["1"])));
    running.stop();

    let mut running = pipeline.with(&["--on-error", "park"]).start();
    running.until_following();
    set_read_only(true);
    source.execute("INSERT INTO entry VALUES (2)");
    running.until_it_says("read-only");
    set_read_only(false);
    running.until("the row arrives", || target.rows(IDS) == rows(&["1", "2"]));
    running.stop();
}

#[test]
fn a_read_only_postgres_is_waited_for_but_at_the_start_only_if_asked() {
    let server = PostgresServer::start(&[]);
    let target = Store::Postgres(Box::new(server.reach("postgres")));
    waits_for_a_writable_target(&target.url(), &target, |is_on| {
        server.set("default_transaction_read_only", &is_on.to_string());
    });
}

#[test]
fn a_read_only_mysql_is_waited_for_but_at_the_start_only_if_asked() {
    let server = MysqlServer::start(&[]);
    let database = server.database("shop");
    database.execute("CREATE USER loader IDENTIFIED BY 'secret'; GRANT ALL ON shop.* TO loader");
    let url = format!("mysql://loader:secret@127.0.0.1:{}/shop", database.port());
    let target = Store::Mysql(database);
    waits_for_a_writable_target(&url, &target, |is_on| {
        target.execute(&format!("SET GLOBAL read_only = {is_on}"));
    });
}

#[test]
fn a_server_that_is_down_at_the_start_is_waited_for_only_if_asked() {
    let mut server = PostgresServer::start(&[]);
    let (source, postgres, sqlite) = (server.reach("postgres"), Store::postgres(), Store::sqlite());
    source.execute(ENTRIES);
    server.stop();
    // Two ends of one kind are compared before the pipeline starts.
    let waiting = [&postgres, &sqlite].map(|target| {
        let pipeline = Afterimage::replicate(source.url(), target.url());
        pipeline.refuses(&["cannot connect"]);
        let [mut stopped, mut running] = [(); 2].map(|()| pipeline.set("start.wait=true").start());
        stopped.until_it_says("trying again");
        stopped.stop();
        running.until_it_says("trying again");
        (running, target)
    });
    server.start_again();
    for (mut running, target) in waiting {
        running.until("the load arrives", || target.try_rows(IDS) == Ok(rows(&["1"])));
    }
}
