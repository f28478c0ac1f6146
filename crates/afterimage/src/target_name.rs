//! Refuses a new pipeline whose target would not get what its name or its settings plainly ask for,
//! and chooses CSV for a file that is named so.
//!
//! Any bare path can hold messages, so `out.orc` or `duckdb:wh.duckdb` would otherwise become a
//! file of JSON. A pipeline that already exists goes on, with a warning.

use std::borrow::Cow;
use std::path::Path;

use afterimage_engine::connector::{Endpoint, Framing};
use afterimage_formats::{FORMAT, csv, parquet};
use afterimage_model::{Error, Result};
use afterimage_settings::Settings;

use crate::connectors;
use crate::job::Job;
use crate::settings::TARGET;

const REGISTRY: &str = "sqdata.registry";

const COMPRESSED: &[&str] = &[
    "7z", "br", "bz2", "gz", "gzip", "lz4", "lzma", "snappy", "tar", "tgz", "xz", "zip", "zst",
    "zstd",
];
const DATABASES: &[&str] = &["accdb", "db", "db3", "ddb", "duckdb", "mdb", "sqlite", "sqlite3"];
const UNWRITTEN_FORMATS: &[&str] = &[
    "arrow", "bson", "feather", "msgpack", "ods", "orc", "parq", "pb", "pq", "psv", "sql", "xls",
    "xlsx", "yaml", "yml",
];
/// With the formats that write them.
const WRITTEN_FORMATS: &[(&str, &str)] = &[
    ("avro", "sqdata-avro"),
    ("csv", "csv"),
    ("parquet", "parquet"),
    ("tsv", "csv"),
    ("xml", "unisys or connx"),
];

/// Makes CSV the format of `out.csv`, and puts tabs in `out.tsv`, unless the settings say otherwise.
/// A pipeline that has written another format to such a file goes on with that.
pub fn imply_csv(settings: &mut Settings) -> Result<()> {
    let extension = extension(settings.text(&TARGET));
    if !matches!(&*extension, "csv" | "tsv") {
        return Ok(());
    }
    if extension == "tsv" {
        settings.add_unless_given(csv::OUTPUT_DELIMITER.key, "tab")?;
    }
    // A mistake in the settings, or a file that cannot be read, is reported when it is needed.
    if !settings.is_given(&FORMAT) && takes_csv(settings).unwrap_or(true) {
        settings.add(FORMAT.key, csv::FORMAT.name)?;
    }
    Ok(())
}

/// Whether the target is a file that has no pipeline yet, or one that writes CSV.
fn takes_csv(settings: &Settings) -> Result<bool> {
    let job = Job::of_endpoints(settings.clone())?;
    let target = job.endpoint(&TARGET)?;
    if !is_file(&target) {
        return Ok(false);
    }
    let checkpoint = target.connector.target(&target)?.read_checkpoint()?;
    let state = afterimage_feed::encoder_state(&checkpoint)?;
    Ok(checkpoint.pipeline_id()?.is_none() || state.is_some_and(|it| csv::is_encoder_state(&it)))
}

fn is_file(target: &Endpoint) -> bool {
    target.capabilities.framing == Some(Framing::File) && !target.capabilities.is_stream
}

fn is_folder(target: &Endpoint) -> bool {
    target.capabilities.framing == Some(Framing::Folder)
}

fn file_name(path: &str) -> Cow<'_, str> {
    Path::new(path).file_name().unwrap_or_default().to_string_lossy()
}

fn extension(path: &str) -> String {
    file_name(path).rsplit_once('.').unwrap_or_default().1.to_lowercase()
}

pub fn check(source: &Endpoint, target: &Endpoint, has_registry: bool) -> Result<()> {
    let (is_stream, names_format) =
        (target.capabilities.is_stream, target.settings.is_given(&FORMAT));
    if is_file(target)
        && let Some(error) = misleading_path(target.address, names_format)
    {
        refuse_if_new(target, error)?;
    }
    if is_folder(target)
        && let Some(error) = misleading_folder(target.address, names_format)
    {
        refuse_if_new(target, error)?;
    }
    check_compression(target)?;
    match unused_registry(source, target).filter(|_| has_registry) {
        Some(error) if names_format || is_stream => tracing::warn!("{}", error.on_one_line()),
        Some(error) => refuse_if_new(target, error)?,
        None => {}
    }
    Ok(())
}

fn check_compression(target: &Endpoint) -> Result<()> {
    let (settings, key) = (target.settings, afterimage_file::COMPRESSION.key);
    let is_parquet = settings.text(&FORMAT) == parquet::FORMAT.name;
    if settings.is_given(&parquet::COMPRESSION) && !is_parquet {
        Err(Error::usage(format!(
            "{} is set, but the format is not parquet",
            parquet::COMPRESSION.key
        ))
        .fix(format!("pass --format parquet, or set {key} instead")))
    } else if settings.text(&afterimage_file::COMPRESSION) == "none" {
        Ok(())
    } else if !is_folder(target) {
        Err(Error::usage(format!("{key} is set, but the target is no folder"))
            .fix(format!("name a target that ends in /, or leave out {key}")))
    } else if is_parquet {
        Err(Error::usage(format!("{key} would make Parquet files that no reader opens"))
            .fix(format!("set {} instead", parquet::COMPRESSION.key)))
    } else {
        Ok(())
    }
}

fn refuse_if_new(target: &Endpoint, error: Error) -> Result<()> {
    if target.connector.target(target)?.read_checkpoint()?.pipeline_id()?.is_none() {
        return Err(error);
    }
    tracing::warn!("{}; the pipeline exists, so it goes on as before", error.message());
    Ok(())
}

fn misleading_path(path: &str, names_format: bool) -> Option<Error> {
    let refusal = |why: &str, fix: String| Some(Error::usage(format!("{path} {why}")).fix(fix));
    let (name, extension) = (file_name(path), extension(path));
    if looks_like_address(path) {
        Some(unknown_address(path))
    } else if has_placeholder(&name) {
        let why = "has a placeholder, but messages go to one file, whose name is taken as it is";
        refusal(why, "name a plain file, or a folder such as out/ for rolling files".to_owned())
    } else if COMPRESSED.contains(&&*extension) {
        let fix = "name a plain file, or a folder such as out/ with folder.compression";
        refusal("looks compressed, but a single file is written uncompressed", fix.to_owned())
    } else if DATABASES.contains(&&*extension) {
        let fix = format!("for a SQLite database, write sqlite:{path}");
        refusal("looks like a database, but a bare path holds messages", fix)
    } else if names_format {
        None
    } else if extension == parquet::FORMAT.file_ending {
        let fix = "name a folder such as out/, and pass --format parquet";
        refusal("looks like parquet, which is written only to a folder", fix.to_owned())
    } else if let Some(error) = other_format(path) {
        Some(error)
    } else if UNWRITTEN_FORMATS.contains(&&*extension) {
        let fix = "name a .json file for Debezium's JSON, or say with --format what this one holds";
        refusal(&format!("looks like {extension}, which this version cannot write"), fix.to_owned())
    } else {
        None
    }
}

fn misleading_folder(path: &str, names_format: bool) -> Option<Error> {
    if looks_like_address(path) {
        Some(unknown_address(path))
    } else if has_placeholder(path) {
        let why = "has a placeholder, but a folder's name is taken as it is";
        Some(Error::usage(format!("{path} {why}")).fix("leave it out: each table gets a subfolder"))
    } else {
        other_format(path).filter(|_| !names_format)
    }
}

fn unknown_address(path: &str) -> Error {
    Error::usage(format!("{path} looks like an address, but this version has no such endpoint"))
        .fix(format!("use {}; for a file of that name, write ./{path}", connectors::usages()))
}

fn other_format(path: &str) -> Option<Error> {
    let (extension, formats) =
        WRITTEN_FORMATS.iter().find(|(known, _)| *known == extension(path))?;
    let why = format!("{path} looks like {extension}, but the default format is Debezium's JSON");
    Some(Error::usage(why).fix(format!("pass --format {formats}")))
}

/// `SCHEME:…` or `HOST:PORT`, but not a name with a time of day in it.
fn looks_like_address(path: &str) -> bool {
    let Some((head, rest)) = path.split_once(':').filter(|(head, _)| !head.contains('/')) else {
        return false;
    };
    let is_digit = |c: char| c.is_ascii_digit();
    let port = rest.split('/').next().unwrap_or_default();
    let is_scheme = head.starts_with(|c: char| c.is_ascii_alphabetic())
        && head.chars().all(|c| c.is_ascii_alphanumeric() || c == '+')
        && !(head.ends_with(is_digit) && rest.starts_with(is_digit));
    is_scheme || (port.len() >= 4 && port.parse::<u16>().is_ok())
}

/// A `strftime` code such as `%Y`, a name in braces or a star, but not `50%done` or `a%20b`.
fn has_placeholder(name: &str) -> bool {
    let is_code = |after: &str| {
        let rest = after.strip_prefix(|c| "YyCGmbBdejaAHIMSsFTUVW".contains(c));
        rest.is_some_and(|rest| !rest.starts_with(|c: char| c.is_lowercase() || c.is_numeric()))
    };
    name.split('%').skip(1).any(is_code)
        || name.split_once('{').is_some_and(|(_, rest)| rest.contains('}'))
        || name.contains('*')
}

/// The error for a registry, if messages are written and neither end would use one.
fn unused_registry(source: &Endpoint, target: &Endpoint) -> Option<Error> {
    let settings = target.settings;
    let is_used = afterimage_formats::needs_registry(settings)
        || (source.capabilities.framing.is_some()
            && afterimage_formats::may_read_with_registry(settings));
    let is_unused = target.capabilities.framing.is_some() && !is_used;
    is_unused.then(|| {
        let format = settings.text(&FORMAT);
        Error::usage(format!("{REGISTRY} is set, but the format {format} uses no schema registry"))
            .fix(format!(
                "pass --format sqdata-avro or debezium-avro for Avro, or leave out {REGISTRY}"
            ))
    })
}
