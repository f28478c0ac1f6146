//! Reaching the server: TLS, passwords, privileges, and servers that cannot serve.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use afterimage_testbed::{Database, PostgresServer};
use tempfile::TempDir;

use crate::fixtures::{ENTRIES, Pair, footprint};
use crate::support::Afterimage;

fn printing(url: &str) -> Afterimage {
    Afterimage::replicate(url, "-")
}

#[track_caller]
fn assert_reads(pipeline: &Afterimage) {
    assert!(pipeline.catch_up().stdout.contains(r#""note":"two""#));
}

fn filled(database: Database) -> Database {
    database.execute(ENTRIES);
    database
}

#[test]
fn tls_is_used_and_verified_as_sslmode_says() {
    let server = PostgresServer::start(&[]);
    server.replace_hba("hostssl all all 127.0.0.1/32 scram-sha-256");
    let source = filled(server.database());
    let (by_address, by_name) = (source.url(), source.url().replace(source.host(), "localhost"));
    let authority = format!("sslrootcert={}", source.ca_file().display());
    for url in [
        by_address.clone(),
        format!("{by_address}?sslmode=require&channel_binding=require"),
        format!("{by_address}?sslmode=verify-ca&{authority}"),
        format!("{by_name}?sslmode=verify-full&{authority}"),
    ] {
        assert_reads(&printing(&url));
    }
    for (url, why) in [
        (format!("{by_address}?sslmode=disable"), "pg_hba.conf"),
        (format!("{by_address}?sslmode=verify-full&{authority}"), "not trusted"),
        (format!("{by_name}?sslmode=verify-ca"), "not trusted"),
        (format!("{by_name}?sslmode=verify-full"), "not trusted"),
        (format!("{by_name}?sslmode=verify-full&{authority}.absent"), "sslrootcert"),
    ] {
        printing(&url).refuses(&[why]);
    }
}

#[test]
fn the_systems_authorities_vouch_for_a_name_and_yield_to_sslrootcert() {
    let source = filled(Database::create());
    let (by_address, by_name) = (source.url(), source.url().replace(source.host(), "localhost"));
    let authority = source.ca_file();
    let trusting =
        |url: String| printing(&url).variable("SSL_CERT_FILE", authority.to_str().unwrap());
    for mode in ["verify-ca", "verify-full"] {
        assert_reads(&trusting(format!("{by_name}?sslmode={mode}")).with(&["--load", "only"]));
        trusting(format!("{by_address}?sslmode={mode}")).refuses(&["not trusted"]);
    }
    for mode in ["", "&sslmode=prefer", "&sslmode=require", "&sslmode=verify-ca"] {
        let [by_address, by_name] =
            [&by_address, &by_name].map(|url| format!("{url}?sslrootcert=system{mode}"));
        printing(&by_name).refuses(&["not trusted"]);
        trusting(by_address).refuses(&["not trusted"]);
        assert_reads(&trusting(by_name).with(&["--load", "only"]));
    }

    let folder = TempDir::new().unwrap();
    let stranger = folder.path().join("stranger.crt");
    let mut openssl = Command::new("openssl");
    openssl.args("req -x509 -newkey ed25519 -nodes -subj /CN=stranger -out".split(' '));
    openssl.arg(&stranger).arg("-keyout").arg(folder.path().join("stranger.key"));
    assert!(openssl.output().unwrap().status.success());
    for mode in ["prefer", "require", "verify-ca", "verify-full"] {
        let url = format!("{by_name}?sslmode={mode}&sslrootcert={}", stranger.display());
        trusting(url).refuses(&["not trusted"]);
    }
}

#[test]
fn a_server_without_tls_or_logical_logging_is_refused_with_the_remedy() {
    let mut server = PostgresServer::start(&[("ssl", "off"), ("wal_level", "replica")]);
    let pair = Pair::on(&server, ENTRIES);
    let url = pair.source.url();
    printing(&format!("{url}?sslmode=require")).refuses(&["does not offer TLS"]);
    printing(&format!("{url}?channel_binding=require")).refuses(&["channel_binding"]);
    assert_reads(&printing(&url).with(&["--load", "only"]));

    let remedy = "ALTER SYSTEM SET wal_level = logical;";
    pair.pipeline.refuses(&["wal_level = replica", remedy]);
    assert_eq!(footprint(&pair.source), 0);
    pair.source.execute(remedy);
    server.stop();
    let down = pair.pipeline.refuses(&["cannot connect", "start the server"]);
    assert!(!down.stderr.contains(pair.source.password()));
    server.start_again();
    pair.assert_catches_up(&["entry"]);
}

#[test]
fn a_wrong_password_is_never_echoed_and_a_right_one_never_stored() {
    let pair = Pair::new(ENTRIES);
    let (source, target, password) = (pair.source.url(), pair.target.url(), pair.source.password());
    let wrong = |url: &str| url.replace(password, "mistaken");
    for (source, target) in [(wrong(&source), target.clone()), (source.clone(), wrong(&target))] {
        let said =
            Afterimage::replicate(source, target).refuses(&["password", "PGPASSWORD"]).stderr;
        assert!(!said.contains("mistaken") && !said.contains(password), "{said}");
    }
    let said = pair.pipeline.catch_up().stderr;
    let checkpoint = pair.target.rows("SELECT * FROM afterimage_checkpoint");
    let comment = pair.source.value("SELECT obj_description(oid) FROM pg_publication");
    assert!(!format!("{said} {checkpoint:?} {comment}").contains(password));
}

#[test]
fn variables_a_socket_and_a_password_file_stand_in_for_the_url() {
    let (source, home) = (filled(Database::create()), TempDir::new().unwrap());
    let (port, folder) = (source.port().to_string(), source.socket_dir().to_str().unwrap());
    let at = |host| {
        printing("postgres://")
            .variable("PGHOST", host)
            .variable("PGPORT", &port)
            .variable("PGUSER", source.user())
            .variable("PGDATABASE", source.name())
            .variable("HOME", home.path().to_str().unwrap())
    };
    assert_reads(&at(folder).variable("PGPASSWORD", source.password()));

    let file = home.path().join(".pgpass");
    for host in [source.host(), folder] {
        fs::write(&file, format!("{host}:{port}:*:*:{}\n", source.password())).unwrap();
        fs::set_permissions(&file, fs::Permissions::from_mode(0o644)).unwrap();
        at(host).refuses(&["asks for a password"]).says("chmod 600");
        fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
        assert_reads(&at(host));
    }
}

#[test]
fn each_missing_privilege_is_named_and_no_superuser_is_needed() {
    let server = PostgresServer::start(&[]);
    let pair = Pair::on(&server, &format!("{ENTRIES} CREATE ROLE carrier LOGIN PASSWORD 'carry'"));
    let login = format!("{}:{}", pair.source.user(), pair.source.password());
    let url = pair.source.url().replace(&login, "carrier:carry");
    let pipeline = Afterimage::replicate(&url, pair.target.url());
    let may_create = format!("GRANT CREATE ON DATABASE {} TO carrier", pair.source.name());
    for (remedy, grant) in [
        ("REPLICATION;", "ALTER ROLE carrier REPLICATION"),
        ("CREATE on the database", &may_create),
        (
            "owner",
            "ALTER TABLE entry OWNER TO carrier, ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY",
        ),
        ("BYPASSRLS", "ALTER ROLE carrier BYPASSRLS"),
    ] {
        pipeline.refuses(&[remedy]);
        pair.source.execute(grant);
    }
    pipeline.catch_up();
    pair.source.execute("UPDATE entry SET note = 'changed'");
    pipeline.catch_up();
    pair.assert_equal(&["entry"]);
    let removal = Afterimage::command(&["remove", &url, &pair.target.url()]);
    removal.named(&pipeline.name).run().succeeds();
    assert_eq!(footprint(&pair.source), 0);
}
