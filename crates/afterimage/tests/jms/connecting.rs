//! Logins, TLS and addresses.

use afterimage_testbed::free_port;
use afterimage_testbed::host::env_file;
use afterimage_testbed::jms::Broker;

use crate::fixtures::{FeedFile, items};
use crate::support::Afterimage;

on_both_brokers!(tls_checks_the_certificate_and_the_broker_the_password);

fn tls_checks_the_certificate_and_the_broker_the_password(broker: Broker) {
    let [user, password, ca_file] =
        ["JMS_USER", "JMS_PASSWORD", "CA_FILE"].map(|key| env_file::get(key).unwrap());
    let (feed, queue) = (FeedFile::holding(&items(1..2)), broker.unique_queue());
    let url = |password| queue.tls_url().replace("://", &format!("://{user}:{password}@"));
    let untrusting = |url| Afterimage::replicate(feed.path(), url);
    let trusting = |url| untrusting(url).set(&format!("jms.ca_file={ca_file}"));

    untrusting(url(&*password)).refuses(&["TLS failed", "jms.ca_file"]);
    trusting(url(&*password).replace("localhost", "127.0.0.1")).refuses(&["TLS failed"]);
    let refusal = trusting(url("mistaken")).refuses(&["refused the login"]);
    assert!(!refusal.stderr.contains("mistaken"));

    assert!(!trusting(url(&*password)).catch_up().stderr.contains(&password));
    assert_eq!(queue.receive_all().len(), 1);
}

#[test]
fn a_broker_that_is_down_is_named() {
    let url = format!("jms://127.0.0.1:{}/queue/orders", free_port());
    Afterimage::replicate(&url, FeedFile::new().path()).refuses(&["cannot reach", &url]);
}

#[test]
fn a_malformed_url_is_wrong_usage() {
    let server = format!("jms://127.0.0.1:{}", free_port());
    for path in ["", "/orders", "/queue/", "/queue/a,b", "/topic/*", "x/queue/orders"] {
        let pipeline = Afterimage::replicate(format!("{server}{path}"), FeedFile::new().path());
        pipeline.run().shows_wrong_usage(&["cannot read the JMS URL"]);
    }
}
