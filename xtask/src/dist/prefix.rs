//! The files that go under `/usr` or `/usr/local`.

use std::fs;
use std::path::Path;

use afterimage_testbed::host::{command, output_of, paths};
use anyhow::Result;

const DOC: &str = "share/doc/afterimage";
const MAN_PAGE: &str = "share/man/man1/afterimage.1";

/// Files and folders of the checkout, and the folder that each goes into.
const COPIES: [(&str, &str); 9] = [
    ("README.md", DOC),
    ("LICENSE-MIT", DOC),
    ("LICENSE-APACHE", DOC),
    ("docs", DOC),
    ("examples", DOC),
    ("packaging/example.toml", DOC),
    ("packaging/alerts.yml", DOC),
    ("packaging/afterimage@.service", "lib/systemd/system"),
    ("packaging/afterimage.conf", "lib/sysusers.d"),
];

/// zsh looks in one folder for a package's completions, and in another for local ones.
pub fn fill(prefix: &Path, binary: &Path, zsh_folder: &str) -> Result<()> {
    for (source, folder) in COPIES {
        fs::create_dir_all(prefix.join(folder))?;
        let source = paths::workspace().join(source);
        output_of(command("cp").arg("-R").arg(source).arg(prefix.join(folder)))?;
    }
    let printed = [
        ("man", MAN_PAGE),
        ("completions bash", "share/bash-completion/completions/afterimage"),
        ("completions fish", "share/fish/vendor_completions.d/afterimage.fish"),
        ("completions zsh", &format!("share/zsh/{zsh_folder}/_afterimage")),
    ];
    for (arguments, path) in printed {
        let text = output_of(command(binary).args(arguments.split(' ')))?;
        write(&prefix.join(path), &(text + "\n"))?;
    }
    output_of(command("gzip").args(["-9", "--no-name"]).arg(prefix.join(MAN_PAGE)))?;
    fs::create_dir(prefix.join("bin"))?;
    output_of(command("strip").arg(binary).arg("-o").arg(prefix.join("bin/afterimage")))?;
    make_public(prefix)
}

pub fn write(path: &Path, text: &str) -> Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    Ok(fs::write(path, text)?)
}

/// Lets everyone read the files, whatever the umask of the user who builds the package.
pub fn make_public(folder: &Path) -> Result<()> {
    output_of(command("chmod").args(["-R", "u=rwX,go=rX"]).arg(folder)).map(drop)
}
