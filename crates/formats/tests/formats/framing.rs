//! Finding the messages in a file.

use afterimage_formats::frame;

/// The frames of `text` when it arrives `step` bytes at a time, then what is left over.
fn frames(text: &str, step: usize) -> Vec<&str> {
    let (mut found, mut start) = (Vec::new(), 0);
    for end in (0..text.len()).step_by(step).chain([text.len()]) {
        while let Some(range) = frame(&text.as_bytes()[start..end]) {
            found.push(text[start + range.start..start + range.end].trim_end());
            start += range.end;
        }
    }
    found.push(text[start..].trim());
    found
}

const WHOLE: &str = "<DEKafkaMessage><MessageUnit><![CDATA[a]]></MessageUnit></DEKafkaMessage>";

#[test]
fn messages_are_found_whatever_lies_between_them() {
    let messages = [
        WHOLE,
        "<MessageUnit>\r\n  <MessageUnits/>\r\n</MessageUnit >",
        "<de:DEKafkaMessage xmlns:de='a>b'></de:DEKafkaMessage>",
        "<MessageUnit><!-- </MessageUnit> --><![CDATA[</MessageUnit>]]></MessageUnit>",
        r#"<MessageUnit><AfterImage>{"V":"<= & <? </"}</AfterImage></MessageUnit>"#,
        "<DEKafkaMessage />",
    ];
    for between in ["", "\n", "\r\n\r\n", "\u{feff}<?xml version=\"1.0\"?>\n", "<!-- <a> -->"] {
        let text = format!("{between}{}\n", messages.join(between));
        for step in [1, text.len()] {
            assert_eq!(frames(&text, step), [&messages[..], &[""]].concat(), "{between:?}");
        }
    }
}

#[test]
fn a_message_cut_short_is_framed_alone() {
    let cuts = (1..WHOLE.len()).map(|length| &WHOLE[..length]);
    for cut in cuts.chain(["<MessageUnit><AfterImage>{", "<?xml vers", "<MessageUnit><!-- a"]) {
        for declaration in ["", "<?xml version='1.0'?>"] {
            let text = format!("{cut}\n{declaration}{WHOLE}\n{cut}");
            assert_eq!(frames(&text, text.len()), [cut, WHOLE, cut]);
        }
    }
    let bare = "<MessageUnit><a><MessageUnit></MessageUnit>";
    assert_eq!(frames(bare, 1), ["<MessageUnit><a>", "<MessageUnit></MessageUnit>", ""]);
}

#[test]
fn text_that_is_not_xml_is_framed_at_once() {
    let cases = [("\n{\"a\":1}\n{", 1..8), ("id,name", 0..7), ("<!DOCTYPE a>\n<a>", 0..12)];
    for (text, expected) in cases {
        assert_eq!(frame(text.as_bytes()), Some(expected));
    }
}
