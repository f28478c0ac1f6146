//! What must be on the machine, how to tell that it is, and the packages that provide it.

use std::path::{Path, PathBuf};
use std::{env, fs};

use afterimage_testbed::host::{command, find_program, mysql_server_in, output_of};
use anyhow::{Context, Result};

pub struct Need {
    pub debian: &'static str,
    pub conda: &'static [&'static str],
    pub is_met: fn() -> bool,
}

pub const FOR_TESTS: &[Need] = &[
    Need { debian: "postgresql", conda: &["postgresql"], is_met: || postgres_binaries().is_ok() },
    // conda-forge has no MariaDB server.
    Need {
        debian: "mariadb-server-core",
        conda: &["mysql-server=8.4"],
        is_met: || mysql_binaries().is_ok(),
    },
    Need {
        debian: "mariadb-client-core",
        conda: &[],
        is_met: || has("my_print_defaults") || mysql_binaries().is_ok_and(|bin| !is_mariadb(&bin)),
    },
    Need { debian: "default-jdk-headless", conda: &["openjdk=21"], is_met: has_jdk_17 },
    Need { debian: "maven", conda: &["maven"], is_met: || has("mvn") },
    Need { debian: "libxml2-utils", conda: &["libxml2"], is_met: || has("xmllint") },
    Need { debian: "gnucobol3", conda: &["gnucobol"], is_met: || has("cobc") },
    Need { debian: "openssl", conda: &["openssl"], is_met: || has("openssl") },
    // conda-forge has no Chromium.
    Need { debian: "chromium", conda: &[], is_met: || has("chromium") || has("chromium-browser") },
    Need { debian: "python3-venv", conda: &["python"], is_met: has_python_with_pip },
    Need {
        debian: "locales",
        conda: &[],
        is_met: || Path::new("/usr/share/i18n/locales/ja_JP").is_file(),
    },
    // conda-forge has no PgBouncer.
    Need {
        debian: "pgbouncer",
        conda: &[],
        is_met: || has("pgbouncer") || Path::new("/usr/sbin/pgbouncer").is_file(),
    },
    Need { debian: "krb5-user", conda: &["krb5"], is_met: || has("kinit") },
];

pub const FOR_BUILD: &[Need] = &[
    Need { debian: "g++", conda: &["gcc", "gxx"], is_met: || has("g++") },
    Need { debian: "make", conda: &["make"], is_met: || has("make") },
    Need { debian: "pkg-config", conda: &["pkg-config"], is_met: || has("pkg-config") },
    Need { debian: "libssl-dev", conda: &["openssl"], is_met: || has_library("openssl") },
    Need { debian: "zlib1g-dev", conda: &["zlib"], is_met: || has_library("zlib") },
    Need { debian: "libcurl4-openssl-dev", conda: &["libcurl"], is_met: || has_library("libcurl") },
    Need { debian: "libsasl2-dev", conda: &["cyrus-sasl"], is_met: || has_library("libsasl2") },
    // Only the tests load it, but it must come from the same place as the library.
    Need {
        debian: "libsasl2-modules-gssapi-mit",
        conda: &["cyrus-sasl"],
        is_met: has_gssapi_module,
    },
];

/// The directory that `AFTERIMAGE_POSTGRES_BIN` names, if it is set.
pub fn chosen_postgres_binaries() -> Result<Option<PathBuf>> {
    let Some(chosen) = env::var_os("AFTERIMAGE_POSTGRES_BIN") else { return Ok(None) };
    let binaries = server_directory(PathBuf::from(&chosen).join("initdb"));
    binaries.map(Some).with_context(|| {
        format!("AFTERIMAGE_POSTGRES_BIN is {}, which lacks initdb or postgres", chosen.display())
    })
}

/// The chosen PostgreSQL, or else the one on the path, or else the newest of Debian's.
pub fn postgres_binaries() -> Result<PathBuf> {
    chosen_postgres_binaries()?
        .or_else(|| server_directory(find_program("initdb")?))
        .or_else(newest_debian_server)
        .context("no PostgreSQL server is installed")
}

fn newest_debian_server() -> Option<PathBuf> {
    let versions = fs::read_dir("/usr/lib/postgresql").ok()?.flatten().filter_map(|entry| {
        let version: u32 = entry.file_name().to_str()?.parse().ok()?;
        Some((version, server_directory(entry.path().join("bin/initdb"))?))
    });
    versions.max().map(|(_, binaries)| binaries)
}

fn server_directory(initdb: PathBuf) -> Option<PathBuf> {
    let directory = initdb.canonicalize().ok()?.parent()?.to_owned();
    directory.join("postgres").is_file().then_some(directory)
}

/// The directory that `AFTERIMAGE_MYSQL_BIN` names, if it is set.
pub fn chosen_mysql_binaries() -> Result<Option<PathBuf>> {
    let Some(chosen) = env::var_os("AFTERIMAGE_MYSQL_BIN") else { return Ok(None) };
    let binaries = fs::canonicalize(&chosen).ok().filter(|bin| mysql_server_in(bin).is_some());
    binaries.map(Some).with_context(|| {
        format!("AFTERIMAGE_MYSQL_BIN is {}, which lacks mariadbd or mysqld", chosen.display())
    })
}

/// The chosen server, or else MariaDB, or else MySQL.
pub fn mysql_binaries() -> Result<PathBuf> {
    let directory_of = |program| Some(find_program(program)?.parent()?.to_owned());
    chosen_mysql_binaries()?
        .or_else(|| directory_of("mariadbd"))
        .or_else(|| Some(PathBuf::from("/usr/sbin")).filter(|bin| mysql_server_in(bin).is_some()))
        .or_else(|| directory_of("mysqld"))
        .context("neither MariaDB nor MySQL is installed")
}

pub fn is_mariadb(binaries: &Path) -> bool {
    binaries.join("mariadbd").is_file()
}

fn has(program: &str) -> bool {
    find_program(program).is_some()
}

fn has_library(name: &str) -> bool {
    pkg_config(&["--exists", name]).is_ok()
}

fn has_gssapi_module() -> bool {
    let libraries = pkg_config(&["--variable=libdir", "libsasl2"]);
    libraries.is_ok_and(|it| Path::new(&it).join("sasl2/libgssapiv2.so").exists())
}

fn pkg_config(arguments: &[&str]) -> Result<String> {
    let mut pkg_config = command("pkg-config");
    super::expose_libraries(&mut pkg_config)?;
    output_of(pkg_config.args(arguments))
}

fn has_python_with_pip() -> bool {
    output_of(command("python3").args(["-c", "import ensurepip, sqlite3"])).is_ok()
}

fn has_jdk_17() -> bool {
    ["java", "javac"].into_iter().all(|program| {
        let banner = output_of(command(program).arg("--version")).unwrap_or_default();
        major_version(&banner).is_some_and(|major| major >= 17)
    })
}

fn major_version(banner: &str) -> Option<u32> {
    banner.split_whitespace().nth(1)?.split(['.', '-']).next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::major_version;

    #[test]
    fn reads_the_major_version_of_a_jdk() {
        assert_eq!(major_version("javac 17.0.15"), Some(17));
        assert_eq!(major_version("openjdk 21 2023-09-19\nOpenJDK Runtime"), Some(21));
        assert_eq!(major_version("openjdk 26-ea 2026-03-17"), Some(26));
        assert_eq!(major_version(""), None);
    }
}
