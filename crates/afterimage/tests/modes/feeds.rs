//! Modes behind a feed or an extract, whose times and rows are not as tidy as a database's.

use crate::fixtures::{Route, STATE, assert_no_overlap, expect, mode, on_each_target, pipeline};
use crate::support::{Folder, Store, unisys};

/// An SQData message for the row of `item` whose id is 1.
fn sqdata(operation: char, unit: u32, second: u32, user: &str, name: &str) -> String {
    let image = format!(r#"{{"id":1,"name":"{name}"}}"#);
    let side = if operation == 'D' { "before_image" } else { "after_image" };
    format!(
        r#"{{"object_name":"item","change_op":"{operation}","uow":"{unit:016X}","timestamp":"2024-05-01 10:00:{second:02}.000000","userid":"{user}","{side}":{image}}}"#
    )
}

#[test]
fn versions_keep_their_order_when_commit_times_tie_or_run_backwards() {
    on_each_target(|target| {
        let folder = Folder::new();
        let feed = [
            sqdata('I', 1, 10, "ann", "a"),
            sqdata('U', 2, 10, "ben", "b"),
            sqdata('U', 3, 5, "cy", "c"),
            sqdata('D', 4, 20, "dee", "c"),
            sqdata('I', 5, 20, "ann", "d"),
        ];
        let rules = folder.write("rules.toml", mode("history"));
        for message in feed {
            let pipeline = pipeline(&folder.append("feed.json", &[message]), target, &rules);
            pipeline.named("feed").with(&["--key", "item=id"]).catch_up();
        }
        expect(
            target,
            &format!("SELECT name, _user, _operation, {STATE} FROM item ORDER BY _valid_from"),
            &[
                "a|ann|insert|ended",
                "b|ben|update|ended",
                "c|cy|update|ended",
                "c|dee|delete|never",
                "d|ann|insert|open",
            ],
        );
        expect(
            target,
            "SELECT name FROM item WHERE _valid_from < '2024-05-01 10:00:11' AND _valid_to > '2024-05-01 10:00:19'",
            &["c"],
        );
        assert_no_overlap(target, "item", "id");
    });
}

#[test]
fn a_version_inherits_the_columns_that_a_feed_has_not_shown_since_its_start() {
    on_each_target(|target| {
        let folder = Folder::new();
        let rules = "names.case = \"lower\"\n".to_owned() + &mode("history");
        let pipeline =
            pipeline(&folder.path("feed.xml"), target, &folder.write("rules.toml", rules));
        let insert = unisys::unit("Insert", "", r#"{"ID":"1","NAME":"a","SIZE":"5"}"#);
        for (batch, unit) in
            (1..).zip([insert, unisys::update(1, "b"), unisys::unit("Delete", r#"{"ID":"1"}"#, "")])
        {
            folder.append("feed.xml", &[unisys::whole(batch, &[unit])]);
            pipeline.catch_up();
        }
        expect(
            target,
            "SELECT name, size, _transaction FROM item ORDER BY _valid_from",
            &["a|5|t1", "b|5|t2", "b|5|t3"],
        );
        pipeline.verb("verify").run().succeeds();
    });
}

#[test]
fn daily_extracts_become_a_history_of_what_changed() {
    on_each_target(|target| {
        let folder = Folder::new();
        let rules = folder.write("rules.toml", mode("history"));
        let pipeline = pipeline(&folder.path("item.csv"), target, &rules);
        for day in ["id,name\n1,a\n2,b\n3,c\n", "id,name\n1,a\n2,x\n4,d\n"] {
            folder.write("item.csv", day);
            pipeline.with(&["--extract", "snapshot", "--key", "item=id"]).catch_up();
        }
        expect(
            target,
            &format!("SELECT id, name, {STATE} FROM item ORDER BY id, _valid_from"),
            &["1|a|open", "2|b|ended", "2|x|open", "3|c|ended", "4|d|open"],
        );
        expect(
            target,
            "SELECT COUNT(*) FROM item WHERE _valid_to = (SELECT MAX(_valid_from) FROM item)",
            &["2"],
        );
    });
}

#[test]
fn a_file_may_add_to_a_table_that_a_database_feeds_but_not_to_that_of_other_files() {
    let (target, folder) = (Store::sqlite(), Folder::new());
    let rules = folder.write("rules.toml", "");
    let file =
        |name: &str| pipeline(&folder.write(name, sqdata('I', 1, 0, "ann", name)), &target, &rules);
    let route = Route::loaded(&target, "");
    file("a").catch_up().says(&format!("the pipeline {} writes to item too", route.pipeline.name));
    file("b").refuses(&["no key column tells their rows apart"]);
}
