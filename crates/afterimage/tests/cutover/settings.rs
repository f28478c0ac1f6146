//! Types that the user chooses, and rules.

use crate::fixtures::{Move, assert_refuses, indexes, library, ready, write};
use crate::routes::way_back;
use crate::support::{Afterimage, Folder, Store, rows};

fn type_of(store: &Store, column: &str) -> String {
    let mut columns = store.columns().unwrap().into_iter();
    columns.find(|[_, name, _]| name == column).unwrap()[2].clone()
}

#[test]
fn a_flag_that_is_neither_true_nor_false_stops_the_run_until_it_has_another_type() {
    let it = Move::loaded(library(Store::mysql), Store::postgres());
    assert_eq!(type_of(&it.target, "is_open"), "boolean");
    it.source.execute("UPDATE shelf SET is_open = 2 WHERE id = 2");
    it.pipeline.refuses(&["is_open", "\"2\" is not a valid boolean", "copy.type="]);

    it.pipeline.set("copy.type=shelf.is_open=smallint").catch_up();
    it.deliver(&["UPDATE shelf SET is_open = 3 WHERE id = 2"]);
    write(&it.target, "INSERT INTO shelf (id, code) VALUES (5, 'C')").unwrap();
    assert_eq!(it.target.rows("SELECT is_open FROM shelf ORDER BY id"), rows(&["1", "3", "1"]));
}

#[test]
fn types_are_chosen_by_column_or_by_the_source_s_type() {
    let it = Move::new(library(Store::mysql), Store::postgres());
    it.pipeline
        .set("copy.type=book.title=text")
        .with(&["--once"])
        .run()
        .shows_wrong_usage(&["copy.schema=full"]);
    it.full()
        .set("copy.type=title")
        .with(&["--once"])
        .run()
        .shows_wrong_usage(&["TABLE.COLUMN=TYPE"]);
    it.full().set("copy.type=book.title=txet").refuses(&["txet"]);

    let settings = ["type:datetime*=timestamptz", "*.Binding=varchar(9)", "book.nothing=text"];
    let pipeline = settings.iter().fold(it.full(), |it, ty| it.set(&format!("copy.type={ty}")));
    pipeline
        .set("copy.foreign_keys=deferred")
        .set("copy.skip=by_t*")
        .catch_up()
        .says("book.nothing matches no column");
    assert_eq!(type_of(&it.target, "added"), "timestamp(0) with time zone");
    assert_eq!(type_of(&it.target, "binding"), "character varying(9)");
    assert_eq!(indexes(&it.target), ["by_shelf", "code"]);
    ready(&it.cutover());
    write(&it.target, "BEGIN; INSERT INTO book (shelf_id) VALUES (3); INSERT INTO shelf (code) VALUES ('C'); COMMIT").unwrap();
}

#[test]
fn renamed_tables_keep_their_schema_and_have_a_way_back() {
    let (folder, mut it) = (Folder::new(), Move::new(library(Store::postgres), Store::postgres()));
    let rules = "[[rules]]\ntable = \"shelf\"\nto_table = \"rack\"\nrename = { id = \"number\" }\n\
                 [[rules]]\ntable = \"book\"\nto_schema = \"stock\"\nrename = { price = \"cost\" }\n";
    it.pipeline = it.pipeline.with(&["--config", &folder.write("rules.toml", rules)]);
    it.full().catch_up();
    let report = ready(&it.cutover().with(&["--reverse"]).in_folder(&folder));
    assert_eq!(indexes(&it.target), indexes(&it.source));
    assert_refuses(&it.target, "UPDATE book SET cost = 1", &["check"]);
    assert_refuses(&it.target, "UPDATE book SET shelf_id = 9", &["foreign key"]);

    write(
        &it.target,
        "INSERT INTO rack (code) VALUES ('C'); INSERT INTO book (shelf_id, cost) VALUES (3, 7)",
    )
    .unwrap();
    way_back(&report).catch_up();
    assert_eq!(
        it.source.rows(
            "SELECT code, price FROM shelf JOIN book ON shelf_id = shelf.id WHERE book.id = 4"
        ),
        rows(&["C|7.00"])
    );
    it.verify();
}

#[test]
fn what_a_rule_changes_loses_its_constraints_by_name() {
    let (folder, mut it) = (Folder::new(), Move::new(library(Store::postgres), Store::sqlite()));
    let rules = "[[rules]]\ntable = \"shelf\"\nmask = { code = \"'x'\" }\n[[rules]]\ntable = \"book\"\ndrop = [\"price\"]\n";
    it.pipeline = it.pipeline.with(&["--config", &folder.write("rules.toml", rules)]);
    it.full()
        .catch_up()
        .says("the index shelf_code_key of")
        .says("the index by_title of")
        .says("the check book_price_check of");
    assert_eq!(indexes(&it.target), ["by_shelf"]);
    it.cutover().with(&["--reverse"]).run().shows_wrong_usage(&["no way back"]);
    ready(&it.cutover());
}

#[test]
fn a_feed_has_no_schema_to_copy() {
    let (folder, target) = (Folder::new(), Store::sqlite());
    let pipeline = Afterimage::replicate(folder.write("feed.xml", ""), target.url());
    pipeline.set("copy.schema=full").run().shows_wrong_usage(&["needs a database as the source"]);
    pipeline.verb("cutover").run().shows_wrong_usage(&["between two databases"]);
}

#[test]
fn zero_dates_become_null_and_a_default_keeps_its_characters() {
    let source = Store::mysql();
    source.execute(
        "SET sql_mode = '';
         CREATE TABLE post (id int PRIMARY KEY, sent datetime NOT NULL DEFAULT '0000-00-00 00:00:00', due date NOT NULL,
                            mood varchar(9) NOT NULL DEFAULT '🚲?') CHARSET utf8mb4;
         INSERT INTO post (id, due) VALUES (1, '0000-00-00')",
    );
    let mut it = Move::new(source, Store::postgres());
    it.full().refuses(&["--set mysql.zero_dates=null"]);
    it.pipeline = it.pipeline.set("mysql.zero_dates=null");
    it.full().catch_up().says("copy.skip=post.due");
    ready(&it.cutover().set("copy.skip=post.due"));
    write(&it.target, "INSERT INTO post (id) VALUES (2)").unwrap();
    assert_eq!(it.target.rows("SELECT mood FROM post WHERE sent IS NULL"), rows(&["🚲?", "🚲?"]));
}
