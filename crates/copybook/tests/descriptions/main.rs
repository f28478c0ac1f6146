//! Copybooks and DBDs, as shops have them and as they should not be.

mod copying;
mod dbds;
mod errors;
mod forms;
mod layouts;
mod limits;
mod mutations;

use afterimage_copybook::{Item, read_copybook};
use afterimage_model::{Error, Result};

/// Reads `main.cpy`, which may copy these members.
fn read_with(text: &str, members: &[(&str, &str)]) -> Result<Vec<Item>> {
    read_copybook("main.cpy", text, &|name| {
        let member = members.iter().find(|it| it.0 == name);
        let member = member.ok_or_else(|| Error::usage(format!("there is no {name}")))?;
        Ok((format!("{name}.cpy"), member.1.to_owned()))
    })
}

fn read(text: &str) -> Result<Vec<Item>> {
    read_with(text, &[])
}

/// Each item as `NAME@offset+length`, with `*occurrences`.
#[track_caller]
fn outline(records: Result<Vec<Item>>) -> String {
    fn show(item: &Item) -> String {
        let name = item.name.as_deref().unwrap_or("_");
        let occurs = item.occurs.as_ref().map(|it| format!("*{}", it.max)).unwrap_or_default();
        let members = String::from_iter(item.members().iter().map(|it| format!(" {}", show(it))));
        format!("{name}@{}+{}{occurs}{members}", item.offset, item.length)
    }
    match records {
        Ok(records) => Vec::from_iter(records.iter().map(show)).join(" "),
        Err(error) => panic!("{error}"),
    }
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T>, phrase: &str) {
    let error = outcome.expect_err(phrase);
    assert!(error.to_string().contains(phrase), "expected {phrase:?} in\n{error}");
    assert!(error.remedy().is_some(), "{error}");
}
