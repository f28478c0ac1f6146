//! Reading nested records that no copybook describes.

use serde_json::{Value, json};

use crate::python;
use crate::records::{Feed, delete, insert, order, record};
use crate::support::{SqliteFile, rows};

const KEY: [&str; 2] = ["--key", "SHOP=order-key"];

#[test]
fn the_tables_are_those_that_a_copybook_would_give_and_outlast_a_restart() {
    let (feed, copy) = (Feed::new(), SqliteFile::new());
    let reader = feed.to(&copy.url()).with(&KEY);
    feed.add(&[insert("ORDERS", order(1, &[1.5, 2.5])), insert("ORDERS", order(2, &[3.5]))]);
    reader.catch_up();
    let key = |number: u32| json!({"BRANCH": "N", "ORDER_NO": number});
    let moved =
        json!({"order_key": key(1), "ship_to": {"city": "Bodø"}, "ORDER-LINE": [{"PRICE": 9}]});
    feed.add(&[record("ORDERS", "U", Value::Null, moved)]);
    feed.add(&[delete("ORDERS", json!({"order_key": key(2)}))]);
    reader.catch_up();
    assert_eq!(
        copy.rows("SELECT order_no, bill_to_city, ship_to_city FROM SHOP"),
        rows(&["1|Oslo|Bodø"])
    );
    let lines = "SELECT branch, order_no, order_line_index, price FROM SHOP_order_line";
    assert_eq!(copy.rows(lines), rows(&["N|1|1|9"]));
    assert_eq!(copy.rows("SELECT * FROM SHOP_order_line_tag"), rows(&[]));
}

#[test]
fn a_flat_delete_removes_the_child_rows() {
    let (feed, copy) = (Feed::new(), SqliteFile::new());
    let reader = feed.to(&copy.url()).with(&["--key", "SHOP=ITEM-ID"]);
    feed.add(&[1, 2].map(|id| insert("", json!({"ITEM-ID": id, "GRID": [[1, 2], [3]]}))));
    reader.catch_up();
    feed.add(&[delete("", json!({"ITEM-ID": 1}))]);
    reader.catch_up();
    assert_eq!(copy.rows("SELECT * FROM SHOP_GRID_GRID"), rows(&["2|1|1|1", "2|1|2|2", "2|2|1|3"]));
}

#[test]
fn no_value_is_lost_in_an_array_of_several_kinds() {
    let (feed, copy) = (Feed::new(), SqliteFile::new());
    feed.add(&[insert(
        "",
        json!({"id": 1, "a": [null, 5, {"id": 6}, [7]], "b": [null, {"c": 8}]}),
    )]);
    feed.to(&copy.url()).with(&["--key", "SHOP=id"]).catch_up();
    let values = "SELECT a_index, coalesce(a, a_id, '-') FROM SHOP_a ORDER BY 1";
    assert_eq!(copy.rows(values), rows(&["1|-", "2|5", "3|6", "4|-"]));
    assert_eq!(copy.rows("SELECT * FROM SHOP_a_a"), rows(&["1|4|1|7"]));
    assert_eq!(copy.rows("SELECT * FROM SHOP_b WHERE b_index = 2"), rows(&["1|2|8"]));
}

#[test]
fn a_record_past_a_limit_is_refused() {
    let refuses = |image, phrase| {
        let feed = Feed::new();
        feed.add(&[insert("", image)]);
        feed.to(&SqliteFile::new().url()).with(&["--key", "SHOP=id"]).refuses(&[phrase]);
    };
    refuses(json!({"id": 1, "a": vec![0; 1_000_001]}), "more than 1000000 occurrences");
    refuses(json!({"id": "k".repeat(1 << 20), "a": vec![0; 300]}), "more than 256 MiB");
    let arrays = Value::from_iter((0..1001).map(|it| (format!("a{it}"), json!([]))));
    refuses(json!({"id": 1, "g": arrays}), "more than 1000 different arrays");
}

#[test]
fn arrays_can_be_columns_or_json_and_only_tables_need_a_key() {
    let feed = Feed::new();
    feed.add(&[insert("", order(1, &[1.5, 2.5])), record("", "U", Value::Null, order(1, &[3.5]))]);
    let read = |nesting, columns: &str| {
        let copy = SqliteFile::new();
        feed.to(&copy.url()).with(&KEY).with(&["--nested", nesting]).catch_up();
        copy.rows(&format!("SELECT {columns} FROM SHOP"))
    };
    assert_eq!(read("columns", "price_1, tag_1_2, price_2 IS NULL"), rows(&["3.5|bb|1"]));
    assert_eq!(read("json", "order_line"), rows(&[r#"[{"price":3.5,"tag":["a","bb"]}]"#]));
    let keyless = feed.to(&SqliteFile::new().url()).with(&["--once"]).run();
    keyless.shows_wrong_usage(&["SHOP needs a key", "--nested json"]);
}

#[test]
fn a_flat_record_goes_by_its_alias_only_on_request() {
    let (feed, usual, by_alias) = (Feed::new(), SqliteFile::new(), SqliteFile::new());
    feed.add(&[insert("ITEMS", json!({"ITEM-ID": "{[1"}))]);
    feed.to(&usual.url()).catch_up();
    assert_eq!(usual.rows(r#"SELECT "ITEM-ID" FROM SHOP"#), rows(&["{[1"]));
    feed.to(&by_alias.url()).set("sqdata.table=alias").catch_up();
    assert_eq!(by_alias.rows("SELECT ITEM_ID FROM ITEMS"), rows(&["{[1"]));
}

/// Two orders, and the delete of the first by its key alone. One named type serves both addresses.
const FASTAVRO_ORDERS: &str = r#"
import decimal, fastavro, sys
def record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": k, "type": v} for k, v in fields.items()]}
def array(items):
    return {"type": "array", "items": items}
price = {"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 2}
image = record("Image", order_key=record("Key", branch="string", order_no="int"),
               bill_to=["null", record("Address", city="string")], ship_to=["null", "Address"],
               line_count=["null", "int"],
               order_line=["null", array(record("Line", price=price, tag=array("string")))])
schema = record("shop.Change", object_name="string", alias="string", change_op="string",
                after_image=["null", image], before_image=["null", "Image"])
def key(number):
    return {"order_key": {"branch": "N", "order_no": number}}
whole = {"bill_to": {"city": "Oslo"}, "ship_to": {"city": "Bergen"}, "line_count": 1,
         "order_line": [{"price": decimal.Decimal("1.50"), "tag": ["a", "bb"]}]}
head = {"object_name": "SHOP", "alias": "ORDER_REC"}
records = [head | {"change_op": "I", "after_image": key(n) | whole} for n in (1, 2)]
records.append(head | {"change_op": "D", "before_image": key(1)})
with open(sys.argv[1], "wb") as out:
    fastavro.writer(out, schema, records)
print([])"#;

#[test]
fn nested_avro_is_read_with_or_without_a_copybook() {
    let (feed, described, inferred) = (Feed::new(), SqliteFile::new(), SqliteFile::new());
    let file = feed.folder.path("orders.avro");
    python::run(FASTAVRO_ORDERS, [file.clone()]);
    feed.with_orders(&crate::fixtures::reader(&file, &described.url())).catch_up();
    assert_eq!(described.rows("SELECT * FROM ORDER_REC_ORDER_LINE"), rows(&["N   |2|1|1.50"]));
    crate::fixtures::reader(&file, &inferred.url()).with(&KEY).catch_up();
    assert_eq!(
        inferred.rows("SELECT *, typeof(order_no) FROM SHOP_order_line"),
        rows(&["N|2|1|1.50|integer"])
    );
    assert_eq!(inferred.rows("SELECT ship_to_city FROM SHOP"), rows(&["Bergen"]));
}

#[test]
fn an_avro_array_gives_its_types_to_the_columns_of_every_occurrence() {
    let (feed, copy) = (Feed::new(), SqliteFile::new());
    let file = feed.folder.path("orders.avro");
    feed.add(&[insert("ORDER_REC", order(1, &[1.5, 2.5]))]);
    feed.with_orders(&feed.to(&file)).with(&["--format", "sqdata-avro"]).catch_up();
    crate::fixtures::reader(&file, &copy.url()).with(&["--nested", "columns"]).catch_up();
    let types = "SELECT count(*), count(DISTINCT type) FROM pragma_table_info('ORDER_REC')
                 WHERE name LIKE 'PRICE%'";
    assert_eq!(copy.rows(types), rows(&["2|1"]));
}
