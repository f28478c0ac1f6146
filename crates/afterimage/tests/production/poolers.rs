//! A PostgreSQL target behind PgBouncer.

use afterimage_testbed::{Database, Pooler, PostgresServer};
use postgres::{Client, NoTls};

use crate::support::{Afterimage, rows};
use crate::{ENTRIES, IDS, both_refuse};

const CHANGED_SETTINGS: &str = "
    SELECT name FROM pg_settings WHERE source = 'session'
       AND name NOT IN ('application_name', 'client_encoding')";

#[test]
fn a_pooler_in_transaction_mode_is_refused_before_anything_is_set() {
    let (source, target) = (Database::create(), Database::create());
    source.execute(ENTRIES);
    for order in ["server_round_robin = 0", "server_round_robin = 1"] {
        let pooler = Pooler::start(&target, &["pool_mode = transaction", order]);
        let mut clients = [(); 2].map(|()| Client::connect(&pooler.url(), NoTls).unwrap());
        // The pool then has two sessions.
        for sql in ["BEGIN", "COMMIT"] {
            clients.iter_mut().for_each(|client| client.batch_execute(sql).unwrap());
        }
        let pipeline = Afterimage::replicate(source.url(), pooler.url());
        both_refuse(&pipeline, &["pooler in transaction mode", "pool_mode=session"]);
        pipeline.verb("verify").run().fails_with(&["pooler in transaction mode"]);

        for client in &mut clients {
            let mut transaction = client.transaction().unwrap();
            let changed = transaction.query(CHANGED_SETTINGS, &[]).unwrap();
            assert_eq!(Vec::from_iter(changed.iter().map(|row| row.get::<_, &str>(0))), [""; 0]);
            std::mem::forget(transaction);
        }
    }
}

#[test]
fn a_pooler_in_session_mode_works_and_its_outages_are_waited_out() {
    let (source, mut server) = (Database::create(), PostgresServer::start(&[]));
    let target = server.reach("postgres");
    source.execute(ENTRIES);
    let quick = ["pool_mode = session", "server_login_retry = 1", "query_wait_timeout = 1"];
    let pooler = Pooler::start(&target, &quick);
    let pipeline = Afterimage::replicate(source.url(), pooler.url());
    pipeline.verb("check").run().succeeds();
    pipeline.catch_up();
    let mut running = pipeline.start();
    running.until_following();

    server.stop();
    source.execute("INSERT INTO entry VALUES (2)");
    running.until_it_says("cannot connect");
    server.start_again();
    running.until("the row arrives", || target.rows(IDS) == rows(&["1", "2"]));
    running.stop();

    let wrong = pooler.url().replace(target.password(), "wrong");
    Afterimage::replicate(source.url(), wrong).set("start.wait=true").refuses(&["password"]);
}
