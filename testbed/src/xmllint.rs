//! XML checks by libxml2. Each returns xmllint's complaint as its error.

use std::fs;

use anyhow::{Context, Result, bail};

use crate::host::{SERVICES_FIX, command};
use crate::or_panic;

const NOT_WELL_FORMED: [i32; 2] = [1, 4];
const INVALID: i32 = 3;
const SCHEMA_DOES_NOT_COMPILE: i32 = 5;

/// Checks that `document` is well-formed, its use of namespaces included.
#[track_caller]
pub fn well_formed(document: impl AsRef<[u8]>) -> Result<(), String> {
    or_panic(xmllint(document.as_ref(), None)).map_err(|complaint| complaint.text)
}

/// Checks that `xsd` compiles as an XML Schema.
#[track_caller]
pub fn schema_compiles(xsd: impl AsRef<[u8]>) -> Result<(), String> {
    // xmllint compiles a schema only on the way to validating something.
    match or_panic(xmllint(b"<probe/>", Some(xsd.as_ref()))) {
        Err(Complaint { code: SCHEMA_DOES_NOT_COMPILE, text }) => Err(text),
        _ => Ok(()),
    }
}

/// Checks `document` against `xsd`. Panics if `xsd` does not compile, so that a broken schema
/// cannot pass for a rejected document.
#[track_caller]
pub fn validate(document: impl AsRef<[u8]>, xsd: impl AsRef<[u8]>) -> Result<(), String> {
    match or_panic(xmllint(document.as_ref(), Some(xsd.as_ref()))) {
        Err(Complaint { code: SCHEMA_DOES_NOT_COMPILE, text }) => {
            panic!("the schema does not compile:\n{text}")
        }
        verdict => verdict.map_err(|complaint| complaint.text),
    }
}

struct Complaint {
    code: i32,
    text: String,
}

fn xmllint(document: &[u8], xsd: Option<&[u8]>) -> Result<Result<(), Complaint>> {
    let directory = tempfile::tempdir()?;
    let mut xmllint = command("xmllint");
    xmllint.current_dir(&directory).args(["--noout", "--nonet", "--huge"]);
    if let Some(xsd) = xsd {
        fs::write(directory.path().join("schema.xsd"), xsd)?;
        xmllint.args(["--schema", "schema.xsd"]);
    }
    fs::write(directory.path().join("document.xml"), document)?;
    let output = xmllint.arg("document.xml").output();
    let output = output.with_context(|| format!("cannot run xmllint ({SERVICES_FIX})"))?;
    let text = String::from_utf8_lossy(&output.stderr).into_owned();
    match output.status.code() {
        // An undeclared prefix is reported but leaves the exit code at 0.
        Some(0) if !text.contains("namespace error") => Ok(Ok(())),
        Some(code @ (0 | INVALID | SCHEMA_DOES_NOT_COMPILE)) => Ok(Err(Complaint { code, text })),
        Some(code) if NOT_WELL_FORMED.contains(&code) => Ok(Err(Complaint { code, text })),
        _ => bail!("xmllint ended with {}:\n{text}", output.status),
    }
}
