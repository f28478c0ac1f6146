//! Getting past a bad message, and reading a feed again.

use afterimage_testbed::jms::Broker;

use crate::fixtures::{items, load, reader_of, topic};
use crate::support::unisys::{insert, unit, update, whole};
use crate::support::{Afterimage, Folder, rows};

fn item(id: u32) -> String {
    whole(id, &[insert(id, "new")])
}

fn of_table(table: &str, message: String) -> String {
    message.replace(">ITEM<", &format!(">{table}<"))
}

/// Runs the pipeline to its stop, and again with the `--skip` that the error gives.
fn skip_as_told(reader: &Afterimage) {
    let said = reader.refuses(&["--skip '"]).stderr;
    let place = said.split("--skip '").nth(1).unwrap().split('\'').next().unwrap();
    reader.with(&["--skip", place]).catch_up().says("as --skip asks");
    reader.catch_up();
}

#[test]
fn a_message_is_skipped_by_the_place_that_its_error_names() {
    let messages = [item(1), whole(2, &[unit("Insert", "", "{not json")]), item(3)];
    let (topic, queue, folder) = (topic(1), Broker::Artemis.unique_queue(), Folder::new());
    topic.produce(0, &messages);
    queue.send_text(&messages);
    for source in [topic.url(), queue.url(), folder.append("feed", &messages)] {
        let (reader, copy) = reader_of(&source);
        skip_as_told(&reader);
        assert_eq!(items(&copy), rows(&["1|new", "3|new"]), "{source}");
    }
}

#[test]
fn so_is_one_that_a_rule_fails_on() {
    let (topic, folder) = (topic(1), Folder::new());
    let dated = |id, date| whole(id, &[insert(id, date)]);
    topic.produce(0, &[dated(1, "01JAN18"), dated(2, "31FEB18"), dated(3, "03MAR18")]);
    let rule = ["[[rules]]", "table = 'ITEM'", r#"compute = { DAY = "TO_DATE(NAME, '%d%b%y')" }"#];
    let (reader, copy) = reader_of(&topic.url());
    let reader = reader.with(&["--config", &folder.append("rules.toml", &rule)]);
    reader.refuses(&["offset 1", "31FEB18"]);
    skip_as_told(&reader);
    assert_eq!(copy.rows("SELECT DAY FROM ITEM ORDER BY ID"), rows(&["2018-01-01", "2018-03-03"]));
}

#[test]
fn a_reload_reads_one_table_again_and_leaves_the_others() {
    let messages = [
        load(1, 1, &[insert(1, "loaded"), insert(2, "loaded")]),
        of_table("OTHER", load(1, 2, &[insert(1, "loaded")])),
        whole(1, &[update(2, "changed")]),
    ];
    let (topic, folder) = (topic(2), Folder::new());
    topic.produce(1, &messages);
    for source in [topic.url(), folder.append("feed", &messages)] {
        let (reader, copy) = reader_of(&source);
        reader.catch_up();
        let damage = "DELETE FROM ITEM WHERE ID = '1'; INSERT INTO ITEM VALUES ('9', 'stray');
                      UPDATE OTHER SET NAME = 'edited'";
        copy.connect().execute_batch(damage).unwrap();
        reader.with(&["--reload", "NONE"]).refuses(&["--reload NONE matched no table"]);
        reader.with(&["--reload", "ITEM"]).catch_up();
        reader.catch_up();
        assert_eq!(items(&copy), rows(&["1|loaded", "2|changed"]), "{source}");
        assert_eq!(copy.rows("SELECT NAME FROM OTHER"), rows(&["edited"]));
    }
}

#[test]
fn a_reload_refuses_a_topic_that_has_lost_its_beginning() {
    let topic = topic(1);
    topic.produce(0, &[1, 2, 3].map(item));
    let (reader, copy) = reader_of(&topic.url());
    reader.catch_up();
    topic.delete_records_before(0, 1);
    reader.with(&["--reload", "ITEM"]).refuses(&["--from"]);
    assert_eq!(items(&copy).len(), 3);
}

#[test]
fn only_a_reload_moves_a_pipeline_to_another_from() {
    let topic = topic(1);
    topic.produce(0, &[1, 2, 3].map(item));
    let (reader, copy) = reader_of(&topic.url());
    let from = |place| reader.with(&["--from", place, "--once"]);
    from("2").run().succeeds();
    topic.produce(0, &[item(4)]);
    from("1").run().shows_wrong_usage(&["--from 1 cannot move the pipeline", "--reload"]);
    from("2").run().succeeds();
    assert_eq!(items(&copy), rows(&["3|new", "4|new"]));
    from("1").with(&["--reload"]).run().succeeds();
    from("1").run().succeeds();
    reader.with(&["--reload"]).catch_up();
    assert_eq!(items(&copy), rows(&["2|new", "3|new", "4|new"]));
}

#[test]
fn a_reload_parks_what_fails_only_now_and_still_clears_the_table() {
    let folder = Folder::new();
    let dated = |id, date| whole(id, &[insert(id, date)]);
    let feed =
        folder.append("feed", &[dated(1, "01JAN18"), dated(2, "31FEB18"), dated(3, "03MAR18")]);
    let (reader, copy) = reader_of(&feed);
    reader.catch_up();
    let refusal = "CREATE TRIGGER picky BEFORE INSERT ON ITEM WHEN NEW.ID = '1'
                   BEGIN SELECT RAISE(ABORT, 'not that one'); END";
    copy.connect().execute_batch(refusal).unwrap();
    let rule =
        folder.append("rules.toml", &["[[clean]]", "columns = ['NAME']", "date_format = '%d%b%y'"]);
    let reader = reader.with(&["--config", &rule, "--on-error", "park"]);
    reader
        .with(&["--reload", "ITEM"])
        .catch_up()
        .says("parked: 2")
        .says("does not begin with a load");
    assert_eq!(items(&copy), rows(&["3|2018-03-03"]));
    folder.append("rules.toml", &["on_error = 'null'"]);
    reader.parked("replay").with(&["2"]).run().succeeds();
    assert_eq!(items(&copy), rows(&["2|NULL", "3|2018-03-03"]));
}

#[test]
fn a_reload_cannot_stop_short_of_the_checkpoint() {
    let (reader, _copy) = reader_of(&topic(1).url());
    reader.with(&["--reload", "--until", "1"]).run().shows_wrong_usage(&["--reload with --until"]);
}

#[test]
fn each_message_on_one_line_has_a_place_of_its_own() {
    let folder = Folder::new();
    let line = [item(1), item(2), whole(3, &[unit("Insert", "", "{not json")]), item(4)].concat();
    let (reader, copy) = reader_of(&folder.append("feed", &[line]));
    reader.refuses(&["line 1, message 3"]);
    reader.with(&["--skip", &(folder.path("feed") + ", line 1, message 3"), "--reload"]).catch_up();
    assert_eq!(items(&copy).len(), 3);
}
