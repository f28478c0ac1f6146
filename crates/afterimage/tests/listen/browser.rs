//! Headless Chromium.

use afterimage_testbed::host::{command, find_program, output_of};
use tempfile::TempDir;

use crate::fixtures::Server;

const FLAGS: &[&str] = &[
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--virtual-time-budget=1500",
    "--dump-dom",
];

/// The document once its scripts have run.
pub fn document(server: &Server, fragment: &str) -> String {
    let program = find_program("chromium").or_else(|| find_program("chromium-browser"));
    let mut chromium = command(program.expect("chromium is not on PATH"));
    let profile = TempDir::new().unwrap();
    chromium.args(FLAGS).arg(format!("--user-data-dir={}", profile.path().display()));
    if rustix::process::geteuid().is_root() {
        chromium.arg("--no-sandbox");
    }
    output_of(chromium.arg(format!("http://127.0.0.1:{}/#{fragment}", server.port))).unwrap()
}

#[track_caller]
pub fn assert_shows(document: &str, phrases: &[&str]) {
    for phrase in phrases {
        let escaped = phrase.replace('<', "&lt;").replace('>', "&gt;");
        assert!(document.contains(&escaped), "no {phrase:?} in:\n{document}");
    }
    assert!(!document.contains("<img src=\"x\""), "text became markup in:\n{document}");
}
