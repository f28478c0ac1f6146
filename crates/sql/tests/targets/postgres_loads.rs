//! Loads under the foreign keys, policies and indexes that only PostgreSQL holds us to.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread::{self, JoinHandle};

use afterimage_model::LoadStage::{Done, Reconcile};
use afterimage_model::{Event, Occupancy, Type};
use afterimage_settings::Settings;

use crate::bench::{Bench, commit};
use crate::events::{INT, Source, TEXT, postgres_column};

/// A database in which a role that is no superuser has run this.
fn owned(sql: &str) -> Bench {
    let bench = Bench::postgres();
    bench.execute(&format!("SET ROLE pg_database_owner; {sql}"));
    bench
}

fn family(code: &str) -> (Bench, Source, Source) {
    let bench = owned(&format!(
        "CREATE TABLE parent (id int PRIMARY KEY, code text {code});
         CREATE TABLE child (id int PRIMARY KEY, parent int REFERENCES parent ON DELETE CASCADE);
         INSERT INTO parent VALUES (1, 'a'), (2, 'b'), (3, 'c');
         INSERT INTO child VALUES (1, 1), (2, 2)"
    ));
    let parent = Source::new("parent", &[("*id", INT), ("code", TEXT)]);
    (bench, parent, Source::new("child", &[("*id", INT), ("parent", INT)]))
}

#[track_caller]
fn apply(bench: &Bench, events: &[Event]) {
    commit(&mut *bench.unprivileged(), events).unwrap();
}

#[track_caller]
fn refuses(bench: &Bench, events: &[Event], words: &[&str]) {
    let error = commit(&mut *bench.unprivileged(), events).unwrap_err().to_string();
    assert!(words.iter().all(|word| error.contains(word)), "{words:?} are not all in: {error}");
}

#[test]
fn a_reload_of_a_parent_leaves_its_child_untouched() {
    let (bench, parent, child) = family("");
    let versions = "SELECT id, xmin FROM child UNION ALL SELECT id, xmin FROM parent WHERE id = 1";
    let before = bench.rows(versions);
    apply(&bench, &parent.reload(&["1|a", "2|new", "4|d"]));
    assert_eq!(bench.table("parent"), ["1|a", "2|new", "4|d"]);
    refuses(&bench, &parent.reload(&["1|a"]), &["parent: ", "reload public.child together"]);
    let keyless = Source::new("parent", &[("id", INT), ("code", TEXT)]);
    let keyless = keyless.reload(&["1|a", "2|b"]);
    refuses(&bench, &keyless, &[r#"DROP CONSTRAINT "parent_pkey""#]);
    refuses(&family("").0, &keyless, &["would change the rows of public.child"]);
    assert_eq!(bench.rows(versions), before);

    let start = vec![parent.load(Reconcile), child.load(Reconcile)];
    let end = vec![parent.load(Done), child.load(Done)];
    apply(&bench, &[start, parent.rows(&["1|a"]), child.rows(&["1|1"]), end].concat());
    assert_eq!([bench.table("parent"), bench.table("child")], [["1|a"], ["1|1"]]);
}

#[test]
fn a_stale_row_that_has_children_is_not_evicted() {
    let (bench, parent, _) = family("UNIQUE");
    apply(&bench, &parent.reload(&["1|b", "2|a"]));
    assert_eq!(bench.table("parent"), ["1|b", "2|a"]);
    assert_eq!(bench.table("child"), ["1|1", "2|2"]);

    let (bench, parent, _) = family("NOT NULL UNIQUE");
    let words = ["parent (id=1)", "parent_code_key", "public.child refers to it"];
    refuses(&bench, &parent.reload(&["1|b", "2|a"]), &words);
    apply(&bench, &parent.reload(&["1|c", "2|b"]));
    assert_eq!(bench.table("parent"), ["1|c", "2|b"]);
    assert_eq!(bench.table("child"), ["1|1", "2|2"]);
}

#[test]
fn a_stale_row_is_evicted_from_any_kind_of_unique_index() {
    for index in [
        "CREATE UNIQUE INDEX ON t (lower(code))",
        "CREATE UNIQUE INDEX ON t (code) WHERE id > 0",
        "ALTER TABLE t ADD UNIQUE (code) DEFERRABLE",
    ] {
        let bench = owned(&format!(
            "CREATE TABLE t (id int PRIMARY KEY, code varchar(5)); {index};
             INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')"
        ));
        let t = Source::new("t", &[("*id", INT), ("code", TEXT)]);
        apply(&bench, &[vec![t.load(Reconcile)], t.rows(&["1|b"])].concat());
        assert_eq!(bench.table("t"), ["1|b", "3|c"], "{index}");
    }
}

#[test]
fn values_that_are_equal_yet_not_the_same_are_rewritten() {
    let bench = Bench::postgres();
    let columns = [
        ("*id", Type::Decimal(None), "numeric"),
        ("span", Type::Other, "interval"),
        ("padded", Type::Text(None), "bpchar"),
        ("zero", Type::Double, "double precision"),
        ("place", Type::Other, "point"),
        ("prices", Type::Other, "numeric(5,2)[]"),
    ];
    let t =
        Source::of("t", columns.map(|(name, ty, native)| postgres_column(name, ty, native)).into());
    let rest = "(1,2)|{1.50}";
    bench.apply(&[1, 2, 3, 4, 5].map(|id| t.insert(&format!("{id}|1 day|a|0|{rest}"))));
    let unchanged = bench.rows("SELECT xmin FROM t WHERE id = 5");
    let rows = ["1.0|1 day|a|0", "2|24:00:00|a|0", "3|1 day|a |0", "4|1 day|a|-0", "5|1 day|a|0"];
    let rows = rows.map(|row| format!("{row}|{rest}"));
    bench.apply(&t.reload(&rows));
    assert_eq!(bench.table("t"), rows);
    assert_eq!(bench.rows("SELECT xmin FROM t WHERE id = 5"), unchanged);
}

#[test]
fn a_delete_that_row_security_hides_is_refused() {
    let bench = owned(
        "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2);
         ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
         CREATE POLICY reads ON t FOR SELECT USING (true);
         CREATE POLICY writes ON t FOR INSERT WITH CHECK (true)",
    );
    let (t, policy) = (Source::new("t", &[("*id", INT)]), "CREATE POLICY afterimage ON");
    for events in [vec![t.clear()], vec![t.delete("1")], t.reload(&["1"])] {
        refuses(&bench, &events, &["row security", policy]);
    }
    bench.execute("CREATE POLICY afterimage ON t TO pg_database_owner USING (true)");
    apply(&bench, &[t.delete("7"), t.load(Reconcile)]);
    bench.execute("CREATE POLICY some_rows ON t AS RESTRICTIVE USING (id <> 2)");
    refuses(&bench, &[t.load(Done)], &["row security"]);
    bench.execute("DROP POLICY some_rows ON t");
    apply(&bench, &[t.clear()]);
    assert_eq!(bench.table("t"), [""; 0]);
}

#[test]
fn foreign_keys_are_enforced_only_on_a_role_that_is_no_replica() {
    let (bench, parent, child) = family("");
    let mut target = bench.unprivileged();
    commit(&mut *target, &[parent.create(Occupancy::Any)]).unwrap();
    assert!(!target.enforces_foreign_keys());
    commit(&mut *target, &[child.create(Occupancy::Any)]).unwrap();
    assert!(target.enforces_foreign_keys());
    drop(target);
    let words = ["write as a replica", "make the foreign key DEFERRABLE"];
    refuses(&bench, &[child.insert("7|7"), parent.insert("7|g")], &words);
    bench.execute("ALTER TABLE child ALTER CONSTRAINT child_parent_fkey DEFERRABLE");
    apply(&bench, &[child.insert("7|7"), parent.insert("7|g")]);
    refuses(&bench, &[child.insert("8|8")], &["write as a replica", "reload the two together"]);

    let mut replica = bench.claimed(&[]);
    commit(&mut *replica, &[child.create(Occupancy::Any)]).unwrap();
    assert!(!replica.enforces_foreign_keys());
}

/// Relays one connection, and counts the times that the server says it is ready for a query.
fn count_round_trips(server_port: u16) -> (u16, JoinHandle<usize>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let relay = move || {
        let (client, _) = listener.accept().unwrap();
        let server = TcpStream::connect(("127.0.0.1", server_port)).unwrap();
        let (mut replies, mut buffer) = (Vec::<u8>::new(), [0; 8192]);
        thread::scope(|scope| {
            scope.spawn(|| io::copy(&mut &client, &mut &server));
            while let Ok(length @ 1..) = (&server).read(&mut buffer) {
                replies.extend(&buffer[..length]);
                (&client).write_all(&buffer[..length]).unwrap();
            }
        });
        replies.windows(5).filter(|bytes| bytes == b"Z\0\0\0\x05").count()
    };
    (port, thread::spawn(relay))
}

#[test]
fn small_tables_are_created_and_loaded_in_a_few_round_trips() {
    let bench = Bench::postgres();
    let (url, server_port) = (bench.server().url(), bench.server().port());
    let (port, round_trips) = count_round_trips(server_port);
    let url = url.replace(&format!(":{server_port}/"), &format!(":{port}/")) + "?sslmode=disable";
    let settings = Settings::new(&crate::bench::known_settings());
    let mut target = afterimage_postgres::target(&url, "default", &settings).unwrap();
    target.claim().unwrap();
    let table = |at| Source::new(&format!("t{at}"), &[("*id", INT), ("name", TEXT)]);
    let tables = Vec::from_iter((0..200).map(table));
    let creations = tables.iter().map(|table| table.create(Occupancy::MustBeEmpty));
    commit(&mut *target, &Vec::from_iter(creations)).unwrap();
    let rows = tables.iter().flat_map(|table| ["1|a", "2|b"].map(|row| table.insert(row)));
    commit(&mut *target, &Vec::from_iter(rows)).unwrap();
    drop(target);
    assert_eq!(bench.table("t199"), ["1|a", "2|b"]);
    let round_trips = round_trips.join().unwrap();
    assert!((10..80).contains(&round_trips), "{round_trips}");
}
