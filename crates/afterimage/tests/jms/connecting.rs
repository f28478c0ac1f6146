//! Logins, TLS and addresses.

use afterimage_testbed::host::env_file;
use afterimage_testbed::jms::Broker;
use afterimage_testbed::{free_port, unique};

use crate::fixtures::{FeedFile, assert_check_and_run_refuse, items, run_until};
use crate::support::Afterimage;

on_both_brokers!(
    tls_checks_the_certificate_and_the_broker_the_password,
    only_a_list_needs_the_right_to_leave_a_marker,
    a_pipeline_goes_on_with_any_list_that_leads_to_its_broker,
);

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

#[test]
fn a_list_with_no_live_broker_names_each() {
    let servers = [free_port(), free_port()].map(|port| format!("127.0.0.1:{port}"));
    let url = format!("jms://{}/queue/orders", servers.join(","));
    Afterimage::replicate(url, FeedFile::new().path()).refuses(&[
        "no broker of the list",
        &servers[0],
        &servers[1],
    ]);
}

fn a_pipeline_goes_on_with_any_list_that_leads_to_its_broker(broker: Broker) {
    let (feed, queue, copy) = (FeedFile::new(), broker.unique_queue(), FeedFile::new());
    let (live, down) = (queue.server(), format!("127.0.0.1:{}", free_port()));
    let (alias, name) = (live.replace("127.0.0.1", "localhost"), unique("test"));
    let spellings = [
        format!("jms://{live}"),
        format!("jms://{down},{live}"),
        format!("failover:(amqp://{live},amqp://{alias},amqp://{down})"),
    ];
    for (count, brokers) in (1..).zip(spellings) {
        let url = format!("{brokers}/queue/{}", queue.name());
        std::fs::write(feed.path(), items(1..count + 1).join("\n")).unwrap();
        let sender = Afterimage::replicate(feed.path(), &url).named(&name);
        assert!(!sender.verb("check").run().succeeds().stdout.contains("warning"));
        assert!(!sender.catch_up().stderr.contains("warning"));
        let receiver = Afterimage::replicate(&url, copy.path()).named(&name);
        run_until(&receiver, || copy.numbers().last() == Some(&count));
    }
    assert_eq!(copy.numbers(), [1, 2, 3]);
}

fn only_a_list_needs_the_right_to_leave_a_marker(broker: Broker) {
    let (feed, topic, copy) =
        (FeedFile::holding(&items(1..2)), broker.unique_topic(), FeedFile::new());
    let login = format!("://limited:{}@", env_file::get("JMS_PASSWORD").unwrap());
    let url = topic.url().replace("://", &login);
    let receiver = Afterimage::replicate(&url, copy.path());
    receiver.catch_up().says("cannot leave a marker");
    let sender = Afterimage::replicate(feed.path(), &url);
    let report = sender.verb("check").run().succeeds().stdout;
    assert_eq!(report.contains("not checked"), matches!(broker, Broker::Artemis), "{report}");
    let is_warned = sender.catch_up().stderr.contains("whether it drops messages");
    assert_eq!(is_warned, matches!(broker, Broker::Artemis));
    receiver.verb("check").run().succeeds();
    run_until(&receiver, || copy.numbers() == [1]);

    let list = url.replace("/topic/", &format!(",127.0.0.1:{}/topic/", free_port()));
    let with_list = Afterimage::replicate(list, copy.path()).named(&receiver.name);
    assert_check_and_run_refuse(&with_list, &["afterimage.source.", "refused"]);
    receiver.removal().run().succeeds().says("removed the subscription");
}
