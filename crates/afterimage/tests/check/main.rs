//! `afterimage check`: each mistake is named, and its remedy works as printed.

#[path = "../support/mod.rs"]
mod support;

mod checked;
mod harmless;
mod messages;
mod mysql;
mod options;
mod postgres;
mod privileges;
