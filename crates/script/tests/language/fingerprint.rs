//! A checkpoint's fingerprint must outlast an upgrade, or an unchanged script would look edited.

use std::sync::Arc;

use afterimage_formats::Schemas;
use afterimage_script::{Recipe, Rules, Script};
use afterimage_settings::Settings;

const TABLE: &[u8] =
    br#"CREATE TABLE item (id int PRIMARY KEY, "pri""ce" numeric(9, 2), note jsonb, at timestamp(3))"#;

#[test]
fn it_is_the_one_that_the_first_release_stored() {
    let known = [afterimage_script::settings::SETTINGS, afterimage_formats::SETTINGS].concat();
    let mut settings = Settings::from_pairs(&known, &[("output.schema", "t.sql")]).unwrap();
    let (text, read) = (b"DESCRIPTION SQLDDL t.sql AS ITEM;", |_: &str| Ok(TABLE.into()));
    let script = Script::load("s.sqd", text, &mut settings, &mut None, &read).unwrap();
    let mut output_schema = Schemas::default();
    output_schema.add("t.sql", TABLE).unwrap();

    let recipe = Recipe::new(&settings, Rules::default(), Some(script), &output_schema);
    let mut transform = Arc::new(recipe.unwrap().unwrap()).start(None, None, false).unwrap();
    assert_eq!(
        transform.changed_state().unwrap(),
        r#"{"fingerprint":"a2d95a3ec157e9ea","script":{"variables":{},"user_data":null},"feeders":{},"concealed":[]}"#
    );
}
