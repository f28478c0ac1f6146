//! Every setting, as flags and as values: `--config` first, then `--set`, then flags.

use std::sync::LazyLock;

use afterimage_model::{Error, Result};
use afterimage_settings::{Kind, Setting, Settings};
use clap::{Arg, ArgAction, ArgMatches};

use crate::{connectors, file_mode};

pub static SOURCE: LazyLock<Setting> = LazyLock::new(|| {
    address(
        "source.url",
        "SOURCE",
        "a file or folder of messages or extracts, or - for standard input",
    )
});
pub static TARGET: LazyLock<Setting> = LazyLock::new(|| {
    address("target.url", "TARGET", "a file, a folder ending in /, or - for standard output")
});
pub const LISTEN: Setting = Setting {
    key: "listen",
    kind: Kind::Text("ADDR"),
    default: "",
    help: "Serve metrics, health and a status page: on loopback for a PORT, or at HOST:PORT.",
};
pub const TOKEN: Setting = Setting {
    key: "listen.token",
    kind: Kind::Text("SECRET"),
    default: "",
    help: "What a client must show to see row data and errors. Without it, only loopback serves them.",
};
pub const JSON: Setting =
    Setting { key: "json", kind: Kind::Switch, default: "false", help: "Report in JSON." };

fn address(key: &'static str, placeholder: &'static str, paths: &str) -> Setting {
    let help = format!("{}, {paths}.", connectors::usages()).leak();
    Setting { key, kind: Kind::Text(placeholder), default: "", help }
}

pub fn all() -> Vec<Setting> {
    let shared: &[&[Setting]] = &[
        &[*SOURCE, *TARGET],
        afterimage_engine::SETTINGS,
        afterimage_script::settings::SETTINGS,
        afterimage_formats::SETTINGS,
        afterimage_extract::SETTINGS,
        #[cfg(feature = "registry")]
        afterimage_registry::SETTINGS,
        afterimage_sql::SETTINGS,
        afterimage_rows::SETTINGS,
        &[file_mode::MODE],
    ];
    let of_connectors = connectors::descriptors().flat_map(|it| it.settings).copied();
    shared.concat().into_iter().chain(of_connectors).chain([LISTEN, TOKEN, JSON]).collect()
}

/// An endpoint, which the settings may give instead.
pub fn positional(setting: &Setting) -> Arg {
    Arg::new(setting.key).value_name(setting.placeholder()).help(setting.help)
}

pub fn flag(setting: &Setting) -> Option<Arg> {
    let help = match (setting.default, setting.kind) {
        ("", _) | (_, Kind::Switch) => setting.help.to_owned(),
        (default, _) => format!("{} [default: {default}]", setting.help),
    };
    let arg = Arg::new(setting.key).long(setting.flag()?).help(help).action(ArgAction::Append);
    Some(match setting.kind {
        Kind::Switch => arg.num_args(0).default_missing_value("true"),
        _ if setting.key == afterimage_engine::RELOAD.key => {
            arg.value_name(setting.placeholder()).num_args(0..=1).default_missing_value("")
        }
        _ => arg.value_name(setting.placeholder()),
    })
}

/// Flags for the settings that `is_shown`, and hidden ones for the rest, so that one line of
/// options serves each command on the same pipeline.
pub fn flags(is_shown: impl Fn(&str) -> bool) -> Vec<Arg> {
    let set = Arg::new("set").long("set").value_name("KEY=VALUE").action(ArgAction::Append);
    let config = Arg::new("config").long("config").value_name("FILE");
    let general = [
        set.help("Any setting, such as unisys.images=dmsii; docs/settings.md lists them."),
        config.help(
            "The same settings as TOML, and table rules, with ${VAR} for secrets. Flags win.",
        ),
    ];
    let own =
        all().into_iter().filter_map(|setting| Some(flag(&setting)?.hide(!is_shown(setting.key))));
    own.chain(general).collect()
}

/// The path and text of each `--config`.
pub fn config_files(matches: &ArgMatches) -> Result<Vec<(&str, String)>> {
    let paths = matches.try_get_many::<String>("config").ok().flatten().into_iter().flatten();
    let read = paths.map(|path| match std::fs::read_to_string(path) {
        Ok(text) => Ok((path.as_str(), text)),
        Err(error) => Err(Error::usage(format!("cannot read {path}: {error}"))),
    });
    read.collect()
}

pub fn unpaired() -> Error {
    Error::usage("--set needs KEY=VALUE").fix("for example --set unisys.images=dmsii")
}

/// It also puts `files.mode` into effect, so that no command can create a file without it.
pub fn gather(matches: &ArgMatches) -> Result<Settings> {
    let known = all();
    let values = |id| matches.try_get_many::<String>(id).ok().flatten().into_iter().flatten();
    let mut settings = Settings::new(&known);
    for (path, text) in config_files(matches)? {
        settings
            .add_toml(&text, &|name| std::env::var(name).ok())
            .map_err(|error| error.at(path))?;
    }

    let mut by_set = Settings::new(&known);
    for pair in values("set") {
        let (key, value) = pair.split_once('=').ok_or_else(unpaired)?;
        by_set.add(key.trim(), value)?;
    }
    settings.override_with(by_set);

    let mut by_flag = Settings::new(&known);
    for setting in &known {
        values(setting.key).try_for_each(|value| by_flag.add(setting.key, value))?;
    }
    settings.override_with(by_flag);
    crate::implied::add(&mut settings)?;
    file_mode::apply(&settings)?;
    Ok(settings)
}

#[cfg(all(test, feature = "postgres", feature = "kafka", feature = "jms"))]
#[test]
fn the_reference_lists_every_setting_as_defined() {
    let row = |setting: &Setting| {
        let code = |text: &str| if text.is_empty() { String::new() } else { format!("`{text}`") };
        let key = if setting.kind == Kind::Family {
            format!("{}.*", setting.key)
        } else {
            setting.key.into()
        };
        let flag = setting.flag().map_or(String::new(), |flag| format!("--{flag}"));
        let cells = [
            code(&key),
            code(&flag),
            code(&setting.placeholder()),
            code(setting.default),
            setting.help.into(),
        ];
        format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|")).join(" | "))
    };
    let table: String = all().iter().map(row).collect();
    let reference = include_str!("../../../docs/settings.md");
    assert!(reference.ends_with(&format!("---|\n{table}")), "end docs/settings.md with:\n{table}");
}
