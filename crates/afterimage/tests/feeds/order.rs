//! A topic's partitions are read in the order in which their messages were sent.

use afterimage_testbed::{Compression, Database, Delivery, Message, Topic, wait_until};
use jiff::Timestamp;

use crate::fixtures::{delete, event, items, load, reader_of, replicate, topic};
use crate::support::unisys::{insert, update, whole};
use crate::support::{Afterimage, Folder, rows};

/// A record's timestamp has milliseconds.
fn let_time_pass() {
    let now = Timestamp::now().as_millisecond();
    wait_until("the clock to move", || Timestamp::now().as_millisecond() > now + 1);
}

#[test]
fn changes_win_over_a_load_on_another_partition() {
    for (loaded_on, changed_on) in [(1, 0), (0, 1)] {
        let topic = topic(2);
        topic.produce(loaded_on, &[load(1, 1, &[insert(3, "loaded"), insert(4, "loaded")])]);
        let_time_pass();
        topic.produce(changed_on, &[whole(1, &[update(3, "changed"), delete(4)])]);
        let (reader, copy) = reader_of(&topic.url());
        reader.catch_up();
        assert_eq!(items(&copy), rows(&["3|changed"]));
    }
}

#[test]
fn our_own_clear_erases_no_row_that_follows_it_on_another_partition() {
    let (source, topic) = (Database::create(), topic(4));
    source.execute(
        "CREATE TABLE item (id int PRIMARY KEY, name text);
         INSERT INTO item SELECT n, 'first' FROM generate_series(1, 1000) n",
    );
    let writer = replicate(&source.url(), &topic.url());
    writer.catch_up();
    source.execute("DELETE FROM item WHERE id > 900; UPDATE item SET name = 'second'");
    writer.with(&["--reload"]).catch_up();
    let (reader, copy) = reader_of(&topic.url());
    reader.catch_up();
    assert_eq!(copy.rows("SELECT name, count(*) FROM item GROUP BY 1"), rows(&["second|900"]));
}

#[test]
fn keys_that_move_when_a_topic_grows_keep_their_newer_values() {
    let topic = topic(1);
    let ([(backlog, late), (resumed, early)], ids) =
        ([(); 2].map(|()| reader_of(&topic.url())), 1..=20);
    let [backlog, resumed] = [backlog, resumed].map(|it| it.with(&["--key", "ITEM=ID"]));
    topic.produce(0, &Vec::from_iter(ids.clone().map(|id| event("c", id, "first"))));
    resumed.catch_up();
    topic.produce(0, &Vec::from_iter(ids.clone().map(|id| event("u", id, "older"))));
    topic.grow(3);
    for partition in 0..3 {
        let moved = ids.clone().filter(|id| id % 3 == partition);
        topic.produce(partition as i32, &Vec::from_iter(moved.map(|id| event("u", id, "newer"))));
    }
    for (reader, copy) in [(backlog, late), (resumed, early)] {
        reader.catch_up();
        assert_eq!(copy.rows("SELECT NAME, count(*) FROM ITEM GROUP BY 1"), rows(&["newer|20"]));
    }
}

#[test]
fn processes_that_share_a_topic_leave_numbered_batches_to_one() {
    let (topic, copy) = (topic(2), Database::create());
    topic.produce(0, &[load(1, 1, &[insert(1, "loaded")])]);
    let reader = replicate(&topic.url(), &copy.url());
    let mut first = reader.start();
    first.until_it_says("the pipeline");
    let second = reader.start();
    wait_until("a standby", || [&first, &second].iter().any(|it| it.stderr().contains("standby")));
    for batch in 1..=20 {
        topic.produce(batch as i32 % 2, &[whole(batch, &[update(1, &format!("change {batch}"))])]);
    }
    let name =
        || copy.client().query_opt(r#"SELECT "NAME" FROM "SHOP"."ITEM""#, &[]).ok().flatten();
    first.until("the last change", || name().is_some_and(|it| it.get::<_, &str>(0) == "change 20"));
}

#[test]
fn processes_that_share_a_topic_hand_it_to_one_for_a_clear() {
    let (topic, copy) = (topic(2), Database::create());
    let reader = replicate(&topic.url(), &copy.url()).with(&["--key", "ITEM=ID"]);
    let both = [reader.start(), reader.start()];
    let count = |name: &str| {
        let sql = r#"SELECT count(*) FROM "SHOP"."ITEM" WHERE "NAME" = $1"#;
        copy.client().query_one(sql, &[&name]).map_or(0, |row| row.get::<_, i64>(0))
    };
    let send = |ids: std::ops::Range<u32>, name| {
        for partition in [1, 0] {
            let ids = ids.clone().filter(|id| id % 2 == partition);
            topic.produce(partition as i32, &Vec::from_iter(ids.map(|id| event("c", id, name))));
        }
    };
    send(0..20, "old");
    wait_until("a share for each", || both.iter().all(|it| it.stderr().contains("share is")));
    send(20..40, "old");
    let_time_pass();
    topic.produce(0, &[r#"{"op":"t","source":{"schema":"SHOP","table":"ITEM"}}"#]);
    let_time_pass();
    send(30..60, "new");
    wait_until("only the new rows", || (count("old"), count("new")) == (0, 30));
}

#[test]
fn a_transaction_with_no_commit_time_gets_the_brokers() {
    let (topic, folder) = (topic(1), Folder::new());
    topic.produce(0, &[whole(1, &[insert(1, "new")])]);
    let sent_at = Timestamp::from_millisecond(topic.read_committed()[0].timestamp).unwrap();
    let_time_pass();
    let trail = folder.path("trail");
    replicate(&topic.url(), &format!("trail:{trail}")).catch_up();
    let listed = Afterimage::command(&["trail", "list", &trail, "--json"]).run().succeeds().stdout;
    let listed: serde_json::Value = serde_json::from_str(&listed).unwrap();
    let committed_at = listed["commit_time"].as_str().unwrap().trim_end_matches('Z');
    assert_eq!(format!("{committed_at}Z").parse::<Timestamp>().unwrap(), sent_at);
}

#[test]
fn a_partial_update_after_missing_offsets_in_a_compacted_topic_is_reported() {
    for (policy, is_reported) in [("compact", true), ("delete", false)] {
        let topic = Topic::unique();
        topic.create(1, &[("cleanup.policy", policy)]);
        let send = |message, delivery| {
            topic.produce_with(0, &[Message::keyed("1", message)], delivery, Compression::None);
        };
        send(whole(1, &[insert(1, "new")]), Delivery::Plain);
        // A reader cannot tell an aborted message's offset from a compacted one's.
        send(whole(2, &[update(1, "lost")]), Delivery::Aborted);
        send(whole(3, &[update(1, "changed")]), Delivery::Plain);
        let (reader, _copy) = reader_of(&topic.url());
        let said = reader.catch_up().stderr;
        assert_eq!(said.contains("compaction may have taken"), is_reported, "{said}");
    }
}
