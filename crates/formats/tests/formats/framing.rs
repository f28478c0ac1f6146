//! Finding the messages in a file.

use crate::support::settings;

/// The frames of `text` when it arrives `step` bytes at a time.
pub fn frames(text: &[u8], step: usize) -> Vec<String> {
    let mut framer = afterimage_formats::framers(&settings(&[]), &Default::default())();
    let (mut found, mut rest) = (Vec::new(), Vec::new());
    for block in text.chunks(step).chain([&[][..]]) {
        if framer.append(block, &mut rest).is_err() {
            break;
        }
        while let Some(range) = framer.find(&rest, block.is_empty()).unwrap() {
            found.push(String::from_utf8_lossy(rest[range.clone()].trim_ascii_end()).into_owned());
            rest.drain(..range.end);
        }
    }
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
            assert_eq!(frames(text.as_bytes(), step), messages, "{between:?}");
        }
    }
}

#[test]
fn a_message_cut_short_is_framed_alone() {
    let cuts = (1..WHOLE.len()).map(|length| &WHOLE[..length]);
    for cut in cuts.chain(["<MessageUnit><AfterImage>{", "<?xml vers", "<MessageUnit><!-- a"]) {
        for declaration in ["", "<?xml version='1.0'?>"] {
            let text = format!("{cut}\n{declaration}{WHOLE}\n{cut}");
            assert_eq!(frames(text.as_bytes(), text.len()), [cut, WHOLE, cut]);
        }
    }
    let bare = "<MessageUnit><a><MessageUnit></MessageUnit>";
    assert_eq!(frames(bare.as_bytes(), 1), ["<MessageUnit><a>", "<MessageUnit></MessageUnit>"]);
}

const OBJECT: &str = r#"{"a":[{"b":"}\"{\\"},{}],"c":{"d":null},"e":"]"}"#;

#[test]
fn json_is_found_however_it_is_laid_out() {
    let messages = [OBJECT, "{\r\n\t\"a\":\r\n{\r\n}\r\n}", "{\"a\":\"\u{2028}\u{85}\"}"];
    let layouts =
        [("", "", ""), ("\u{feff}", "\r\n\n", "\n"), ("[", ",", "]"), ("[\n", "]\n[", "]")];
    for (before, between, after) in layouts {
        let text = format!("{before}{}{after}", messages.join(between));
        for step in [1, text.len()] {
            assert_eq!(frames(text.as_bytes(), step), messages, "{text}");
        }
    }
}

#[test]
fn json_cut_short_is_framed_alone() {
    for cut in (1..OBJECT.len()).map(|length| &OBJECT[..length]) {
        let text = format!("{cut}\n{OBJECT}\n{OBJECT}\n{cut}");
        for step in [1, text.len()] {
            assert_eq!(frames(text.as_bytes(), step), [cut, OBJECT, OBJECT, cut]);
        }
    }
}

#[test]
fn other_text_is_framed_by_the_line() {
    assert_eq!(frames(b"id,name\r\n1,a", 1), ["id,name", "1,a"]);
}
