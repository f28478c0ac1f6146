//! OAuth and Kerberos.

use std::thread::sleep;
use std::time::Duration;

use afterimage_testbed::free_port;
use afterimage_testbed::host::{command, find_program, output_of};
use tempfile::TempDir;

use crate::fixtures::{check_says, items, landed, published};
use crate::secured::{Writer, over_tls, secure_url, server};
use crate::support::{Afterimage, SqliteFile};

const HOUR: u32 = 3600;

fn with_oauth(pipeline: &Afterimage, end: &str, endpoint: &str) -> Afterimage {
    over_tls(pipeline, end, "OAUTHBEARER")
        .set(&format!("{end}.kafka.sasl.oauthbearer.token.endpoint.url={endpoint}"))
        .set(&format!("{end}.kafka.sasl.oauthbearer.client.id=kafka"))
        .set(&format!("{end}.kafka.sasl.oauthbearer.client.secret={}", server().login().password))
}

/// The tickets are kept in `cache`.
fn with_kerberos(pipeline: &Afterimage, end: &str, cache: &TempDir) -> Afterimage {
    let kinit = find_program("kinit").expect("run `cargo xtask services up`");
    over_tls(pipeline, end, "GSSAPI")
        .variable("PATH", kinit.parent().unwrap().to_str().unwrap())
        .variable("KRB5_CONFIG", server().kerberos_config().to_str().unwrap())
        .variable("KRB5CCNAME", cache.path().join("tickets").to_str().unwrap())
}

fn with_keytab(pipeline: &Afterimage) -> Afterimage {
    pipeline
        .set(&format!("kafka.sasl.kerberos.keytab={}", server().keytab().display()))
        .set(&format!("kafka.sasl.kerberos.principal={}", server().login().user))
}

/// Writes two items with this login, and reads them back with it.
fn assert_round_trip(log_in: impl Fn(&Afterimage, &str) -> Afterimage) {
    let (Writer { pipeline, target, .. }, copy) =
        (Writer::new("orders", "test"), SqliteFile::new());
    check_says(&log_in(&pipeline, "target"), 0, &["no problems"]);
    log_in(&pipeline, "target").catch_up();
    let reader = Afterimage::replicate(secure_url(&target), copy.url()).named(&pipeline.name);
    log_in(&reader, "source").catch_up();
    assert_eq!(landed(&copy), [1, 2]);
}

/// It is final, since it ends a run that has no `--once`.
#[track_caller]
fn assert_denied(pipeline: &Afterimage, phrases: &[&str]) {
    let said = pipeline.run().fails_with(phrases).stderr + &check_says(pipeline, 1, phrases);
    for absent in ["start the broker", "open-sesame", &server().login().password] {
        assert!(!said.contains(absent), "{said}");
    }
}

#[test]
fn oauth_logs_in_at_either_end() {
    assert_round_trip(|pipeline, end| with_oauth(pipeline, end, &server().token_endpoint(HOUR)));
}

#[test]
fn a_pipeline_outlives_its_tokens() {
    const SECONDS: u32 = 15;
    let Writer { pipeline, source, target } = Writer::new("orders", "test");
    let pipeline = with_oauth(&pipeline, "target", &server().token_endpoint(SECONDS));
    let mut running = pipeline.set("target.kafka.sasl.oauthbearer.method=oidc").start();
    running.until("the first items", || published(&target) == [1, 2]);
    sleep(Duration::from_secs((SECONDS + 1).into()));
    source.produce(0, &items(3..=3));
    running.until("the last item", || published(&target) == [1, 2, 3]);
    running.stop();
}

#[test]
fn a_failed_oauth_login_gives_its_cause() {
    let pipeline = Writer::new("orders", "test").pipeline;
    let good = with_oauth(&pipeline, "target", &server().token_endpoint(HOUR));
    let wrong_secret = good.set("target.kafka.sasl.oauthbearer.client.secret=open-sesame");
    assert_denied(&wrong_secret, &["invalid_client", ".client.secret"]);
    let wrong_audience = good.set("target.kafka.sasl.oauthbearer.client.id=another");
    assert_denied(&wrong_audience, &["invalid_token", "audience"]);
    let port = free_port();
    let down = with_oauth(&pipeline, "target", &format!("http://127.0.0.1:{port}/token"));
    assert_denied(&down, &[&format!("port {port}"), "token.endpoint.url"]);
}

#[test]
fn kerberos_logs_in_at_either_end_with_a_keytab() {
    let cache = TempDir::new().unwrap();
    assert_round_trip(|pipeline, end| with_keytab(&with_kerberos(pipeline, end, &cache)));
}

#[test]
fn kerberos_without_a_keytab_needs_the_users_own_ticket() {
    let (Writer { pipeline, target, .. }, cache) = (Writer::new("orders", "test"), TempDir::new());
    let cache = cache.unwrap();
    let pipeline = with_kerberos(&pipeline, "target", &cache);
    assert_denied(&pipeline, &["No Kerberos credentials", "kafka.sasl.kerberos.keytab"]);

    let mut kinit = command("kinit");
    kinit.env("KRB5_CONFIG", server().kerberos_config());
    kinit.arg("-c").arg(cache.path().join("tickets")).arg("-kt").arg(server().keytab());
    output_of(kinit.arg(server().login().user)).unwrap();
    assert!(!pipeline.catch_up().stderr.contains("kinit"));
    assert_eq!(published(&target), [1, 2]);
}

#[test]
fn a_kerberos_service_that_the_kdc_lacks_is_named() {
    let cache = TempDir::new().unwrap();
    let pipeline = with_kerberos(&Writer::new("orders", "test").pipeline, "target", &cache);
    let pipeline = with_keytab(&pipeline).set("kafka.sasl.kerberos.service.name=another");
    assert_denied(&pipeline, &["not found in Kerberos database", ".service.name"]);
}
