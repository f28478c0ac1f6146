//! Input that cannot be read is refused at its place, and what came before it is applied.

use afterimage_testbed::Topic;

use crate::feeds::*;

#[track_caller]
fn assert_stops(content: impl AsRef<[u8]>, phrases: &[&str]) {
    let desk = Desk::new();
    desk.assert_holds(&["1|Zoë"], &desk.file(content).refuses(phrases));
}

#[test]
fn a_message_cut_short_is_named_by_its_line() {
    for [a, b] in all_feeds().map(messages) {
        let text = format!("{a}\r\n\r\n{}\r\n{b}\r\n", &b[..40]);
        assert_stops(&text, &["feed, line 3", "cut short"]);
        assert_stops(utf16(&text, u16::to_le_bytes), &["feed, line 3", "cut short"]);
        let odd = utf16(&format!("{a}\n{b}"), u16::to_le_bytes);
        assert_stops(&odd[..odd.len() - 1], &["feed, line 2", "UTF-16"]);
    }
}

#[test]
fn an_array_must_be_closed() {
    for [a, _] in all_feeds().map(messages) {
        let object = serde_json::json!({"topic": "t", "payload": a});
        assert_stops(format!("[\n{object},\n"), &["feed, line 3", "no closing ]"]);
    }
}

#[test]
fn an_unknown_format_asks_for_its_name() {
    for content in ["id,name\n1,a\n", "{\"id\":1}", "<html></html>"] {
        Desk::new().file(content).refuses(&["feed, line 1", "--from-format"]);
    }
}

#[test]
fn a_dtd_and_deep_nesting_are_refused() {
    for [a, b] in all_feeds().map(messages) {
        let dtd = "<!DOCTYPE a [\n<!ENTITY b 'c'>\n]>";
        assert_stops(format!("{a}\n{dtd}{b}"), &["feed, line 2", "DTD"]);
        let deep = format!("{{\"a\":{}{}}}", "[".repeat(100_000), "]".repeat(100_000));
        assert_stops(format!("{a}\n{deep}"), &["feed, line 2", "100 levels"]);
    }
    let [a, b] = messages(XML_FEEDS[0]);
    let deep = b.replace("<Schema />", &format!("<Schema>{}", "<a>".repeat(100_000)));
    assert_stops(format!("{a}\n{deep}"), &["feed, line 2", "100 levels"]);
}

#[test]
fn the_size_limit_is_exact_on_files_and_topics() {
    for feed in all_feeds() {
        let messages = [feed(1, "a"), feed(2, "ab")];
        let [tight, roomy] = messages.each_ref().map(|message| message.len().to_string());
        let (desks, topic) = ([Desk::new(), Desk::new()], Topic::unique());
        let readers = [
            (desks[0].file(messages.join("\n")), "feed, line 2"),
            (desks[1].topic(&topic, &messages), "partition 0, offset 1"),
        ];
        for (desk, (reader, place)) in desks.iter().zip(readers) {
            let limited = |limit| reader.with(&["--max-message-bytes", limit]);
            desk.assert_holds(&["1|a"], &limited(&tight).refuses(&[place, "--max-message-bytes"]));
            desk.assert_holds(&["1|a", "2|ab"], &limited(&roomy).catch_up());
        }
    }
}

#[test]
fn a_message_without_end_is_refused_before_its_input_ends() {
    use std::io::Write;

    let (reader, mut writer) = std::io::pipe().unwrap();
    let pipeline = crate::support::Afterimage::replicate("-", "-");
    let running = pipeline.with(&["--max-message-bytes", "1000"]).start_with_input(reader);
    write!(writer, "\n{{\"a\":\"{}", "x".repeat(2000)).unwrap();
    running.wait().fails_with(&["standard input, line 2", "limit of 1000 bytes"]);
}
