//! An extract and a nested feed fill the same rows.

use serde_json::{Value, json};

use crate::fixtures::reader;
use crate::records::{Feed, as_text_records, delete, insert, order, record};
use crate::support::Store;

const FIRST: &str = "\
N   001Oslo  Bergen 20150a bb0250a bb
N   002Oslo  Bergen 10100a bb
";
const LATER: &str = "\
N   001Oslo  Bergen 10300a bb
N   003Oslo  Bergen 20100a bb0200a bb
";

#[test]
fn trimmed_values_find_and_equal_the_padded_ones_of_an_extract() {
    let stores = [Store::sqlite, Store::postgres, Store::mysql];
    let options: [&[&str]; 3] =
        [&[], &["--nested", "json"], &["--nested", "columns", "--set", "char.padding=trim"]];
    for (store, options) in stores.into_iter().flat_map(|store| options.map(|it| (store, it))) {
        let (feed, followed, reloaded) = (Feed::new(), store(), store());
        let extract = |name, content, store: &Store| {
            let reader = reader(&feed.folder.write(name, content), &store.url());
            as_text_records(&feed.with_orders(&reader), "--from-format").with(options)
        };
        let first = extract("FIRST.PS", FIRST, &followed);
        first.catch_up();
        feed.add(&[
            record("ORDER_REC", "U", Value::Null, order(1, &[3.0])),
            delete("ORDER_REC", json!({"branch": "N", "order_no": 2})),
            insert("ORDER_REC", order(3, &[1.0, 2.0])),
        ]);
        let follower =
            feed.with_orders(&feed.to(&followed.url())).named(first.name()).with(options);
        let outcome = follower.catch_up();
        assert!(!outcome.stderr.contains("warning"), "{}", outcome.stderr);
        extract("LATER.PS", LATER, &reloaded).catch_up();
        followed.assert_equals(&reloaded);
        extract("LATER.PS", LATER, &followed).named(first.name()).verb("verify").run().succeeds();
    }
}
