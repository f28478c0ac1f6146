//! Each way of saving a feed gives the same rows.

use afterimage_testbed::Topic;
use serde_json::{Value, json};

use crate::feeds::*;

fn pretty(message: &str) -> String {
    match serde_json::from_str::<Value>(message) {
        Ok(value) => format!("{value:#}"),
        Err(_) => message.replace("><", ">\n  <"),
    }
}

fn kcat(payload: Option<&str>) -> String {
    format!(
        r#"{{"topic":"t","offset":0,"headers":["a",null],"key":null,"payload":{}}}"#,
        json!(payload)
    )
}

/// In windows-1252.
fn declared(message: &str) -> Vec<u8> {
    let text = format!("<?xml version='1.0' encoding='windows-1252'?>{message}");
    text.chars().map(|character| u8::try_from(character).unwrap_or(0x80)).collect()
}

#[test]
fn layout_does_not_matter() {
    for [a, b] in all_feeds().map(messages) {
        assert_reads(format!("{a}{b}"));
        assert_reads(format!("{a}\t{b}\t\n"));
        assert_reads(format!("\u{feff}\r\n{a}\r\n\r\n\u{feff}{b}\r\n"));
        assert_reads(format!("{}\n{}\n", pretty(&a), pretty(&b)).replace('\n', "\r\n"));
    }
    for [a, b] in JSON_FEEDS.iter().copied().map(messages) {
        assert_reads(format!("[null,{a},\n{}\n]\n", pretty(&b)));
    }
}

#[test]
fn what_kafkas_tools_print_is_unwrapped() {
    for [a, b] in all_feeds().map(messages) {
        let objects = [None, Some(&*a), Some(&*pretty(&b))].map(kcat);
        assert_reads(objects.join("\n"));
        assert_reads(pretty(&format!("[{}]", objects.join(","))));
        assert_reads(format!(
            "{{\"ID\":9}}\tnull\r\n{{\"ID\":1}}\t{a}\r\nnull\t{}\r\n",
            pretty(&b)
        ));
        assert_reads(format!("CreateTime:1\tOffset:0\tNO_HEADERS\tnull\t{a}\nOffset:1\t{b}\n"));
    }
}

#[test]
fn a_file_may_be_utf16() {
    for [a, b] in all_feeds().map(messages) {
        for (mark, order) in [("\u{feff}", u16::to_le_bytes as fn(_) -> _), ("", u16::to_be_bytes)]
        {
            assert_reads(utf16(&format!("{mark}{a}\r\n{b}\r\n"), order));
        }
    }
}

#[test]
fn a_declared_encoding_holds_unless_the_bytes_overrule_it() {
    for [a, b] in XML_FEEDS.iter().copied().map(messages) {
        assert_reads(declared(&format!("{a}\n<!-- next -->\n{b}")));
        assert_reads([declared(&a), format!("<?xml version='1.0'?>{b}").into()].concat());
        assert_reads([b"null\t", &*declared(&a), b"\nnull\t", &declared(&b)].concat());
        assert_reads(format!("<?xml version='1.0' encoding='utf-16'?>{a}{b}"));
        let stale = format!("\u{feff}<?xml version='1.0' encoding='ISO-8859-1'?>{a}{b}");
        assert_reads(utf16(&stale, u16::to_le_bytes));
        assert_reads(stale);
    }
}

#[test]
fn each_message_of_a_topic_has_its_own_encoding() {
    for &feed in XML_FEEDS {
        let (desk, topic) = (Desk::new(), Topic::unique());
        let messages = [
            " \n".into(),
            "<!-- nothing yet -->".into(),
            utf16(&feed(1, "🚲"), u16::to_le_bytes),
            declared(&feed(2, "5 €")),
            format!("\u{feff}{}", feed(3, "Zoë")).into(),
        ];
        desk.assert_holds(&["1|🚲", "2|5 €", "3|Zoë"], &desk.topic(&topic, &messages).catch_up());
    }
}
