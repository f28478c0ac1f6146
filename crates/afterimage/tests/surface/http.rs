//! The routes of `--listen`, and the metrics.

use afterimage_testbed::jms::Broker;
use afterimage_testbed::{Database, MysqlDatabase, Topic, unique, wait_until};
use regex_lite::Regex;
use serde_json::Value;
use ureq::Agent;
use ureq::http::{Request, Response};

use crate::facts::Facts;
use crate::sandbox::{Sandbox, Server};

const PAGE: &[&str] = &["/", "/icon.svg", "/style.css", "/main.js"];
const PIPELINE: &[&str] = &["/healthz", "/readyz", "/status.json", "/history.json", "/metrics"];
const TRAIL: &[&str] = &[
    "/trail/tables",
    "/trail/notifications",
    "/trail/notifications?schema=&table=part&before=99",
    "/trail/notifications?before=x",
    "/trail/notifications?side=source",
    "/trail/actions?notification=1",
    "/trail/actions?notification=1&skip=100",
    "/trail/actions",
    "/trail/absent",
];

fn send(server: &Server, method: &str, path: &str, headers: &[(&str, &str)]) -> Response<String> {
    let client = Agent::config_builder().http_status_as_error(false).proxy(None).build();
    let request = Request::builder().method(method).uri(format!("{}{path}", server.url));
    let request = headers.iter().fold(request, |request, it| request.header(it.0, it.1));
    let response = client.new_agent().run(request.body(()).unwrap()).unwrap();
    response.map(|mut body| body.read_to_string().unwrap())
}

fn until_status(server: &Server, what: &str, holds: impl Fn(&Value) -> bool) {
    let status = || serde_json::from_str(send(server, "GET", "/status.json", &[]).body()).unwrap();
    wait_until(what, || holds(&status()));
}

/// Adds the status, the content type, and the shape of a body that a program reads.
fn add_response(facts: &mut Facts, subject: &str, response: &Response<String>) {
    let content_type = response.headers()["content-type"].to_str().unwrap();
    facts.add(subject, format!("{} with {content_type}", response.status()));
    if content_type.starts_with("application/json") {
        facts.add_shape(subject, &serde_json::from_str(response.body()).unwrap());
    } else if subject.ends_with("/metrics") && response.status().is_success() {
        add_metrics(facts, subject, response.body());
    } else if !response.status().is_client_error() && content_type.starts_with("text/plain") {
        facts.add(subject, format!("the body is {:?}", response.body()));
    }
}

fn add_routes(facts: &mut Facts, when: &str, server: &Server, paths: &[&str]) {
    for path in paths {
        add_response(facts, &format!("{when}, GET {path}"), &send(server, "GET", path, &[]));
    }
}

/// A sample's type is the one declared under its exact name, as version 0.0.4 of the format has it.
/// A new label makes a new series, so a sample's labels are one fact.
fn add_metrics(facts: &mut Facts, subject: &str, text: &str) {
    let varying = Regex::new(r#"\b(pipeline|version)="[^"]*""#).unwrap();
    for line in text.lines().filter(|line| !line.starts_with('#')) {
        let (name, rest) = line.split_once('{').unwrap();
        let (labels, value) = rest.rsplit_once("} ").unwrap();
        assert!(value.parse::<f64>().is_ok(), "{line}");
        let kind = text.lines().find_map(|it| it.strip_prefix(&format!("# TYPE {name} ")));
        let labels = varying.replace_all(labels, "$1");
        let mut labels = Vec::from_iter(labels.split(','));
        labels.sort();
        let labels = labels.join(",");
        facts.add(subject, format!("{name}{{{labels}}} is a {}", kind.unwrap_or("untyped")));
    }
}

#[test]
fn a_running_or_retrying_pipeline_keeps_its_routes_and_metrics() {
    let (source, copy) = (Database::create(), Database::create());
    let (sandbox, mut facts) = (Sandbox::new(), Facts::default());
    source.execute("CREATE TABLE part (id int PRIMARY KEY)");
    let pipeline = format!("replicate {} {} --name {}", source.url(), copy.url(), unique("test"));
    sandbox.stdout(&format!("{pipeline} --once"));
    source.execute("INSERT INTO part VALUES (1)");
    let server = sandbox.serve(&format!("{pipeline} --listen 0"));
    until_status(&server, "every figure is known", |it| {
        it["transactions"] == 1 && it["retained_bytes"].is_u64() && it["lag_seconds"].is_number()
    });
    wait_until("the history has a lag", || {
        send(&server, "GET", "/history.json", &[]).body().contains(r#""lag_seconds":0"#)
    });
    add_routes(&mut facts, "running", &server, &[PAGE, PIPELINE].concat());
    add_routes(&mut facts, "running", &server, &["/trail/tables", "/absent"]);
    // The first sample may or may not come before the pipeline knows its lag.
    facts.retain(|fact| !fact.ends_with("$[].lag_seconds is null"));

    // The target reports a serialization failure, which is transient.
    copy.execute(
        "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS
         $$ BEGIN RAISE 'refused' USING ERRCODE = '40001'; END $$;
         CREATE TRIGGER refuse BEFORE INSERT ON part FOR EACH ROW EXECUTE FUNCTION refuse();
         ALTER TABLE part ENABLE ALWAYS TRIGGER refuse",
    );
    source.execute("INSERT INTO part VALUES (2)");
    // Between two attempts it is briefly in another state, so a response is kept once it fits.
    for path in ["/readyz", "/status.json"] {
        wait_until("it is retrying", || {
            let response = send(&server, "GET", path, &[]);
            let fits = response.body().contains("retrying");
            if fits {
                add_response(&mut facts, &format!("retrying, GET {path}"), &response);
            }
            fits
        });
    }
    facts.assert_keeps("http/running.txt");
}

#[test]
fn a_loading_pipeline_keeps_its_routes_and_metrics() {
    let (copy, sandbox, mut facts) = (Database::create(), Sandbox::new(), Facts::default());
    // The table is larger than the pipeline's queue, so a locked target halts the load midway.
    let table = "CREATE TABLE wide (id integer PRIMARY KEY, filler text)";
    let rows = "WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 2000)
                INSERT INTO wide SELECT i, printf('%20000s', '') FROM n";
    sandbox.sqlite("shop.db", &format!("{table}; {rows}"));
    copy.execute(table);
    let mut blocker = copy.client();
    blocker.batch_execute("BEGIN; LOCK wide IN SHARE MODE").unwrap();
    let server = sandbox.serve(&format!("replicate sqlite:shop.db {} --listen 0", copy.url()));
    until_status(&server, "it is loading", |it| it["state"] == "loading");
    add_routes(&mut facts, "loading", &server, &["/readyz", "/status.json", "/metrics"]);
    // The other figures depend on how far the first poll and the first commit have got.
    facts.retain(|fact| {
        ["/readyz", "_load_", "$.load", "$.state"].iter().any(|it| fact.contains(it))
    });
    facts.assert_keeps("http/loading.txt");
}

#[test]
fn each_kind_of_endpoint_keeps_its_name() {
    let (mysql, sandbox, mut facts) = (MysqlDatabase::create(), Sandbox::new(), Facts::default());
    let table = "CREATE TABLE part (id integer PRIMARY KEY)";
    mysql.execute(table);
    sandbox.sqlite("shop.db", table);
    for (subject, source, target) in [
        ("from MySQL to a file", mysql.url(), "messages".to_owned()),
        ("from JMS to a trail", Broker::Artemis.unique_queue().url(), "trail:audit".to_owned()),
        ("from SQLite to Kafka", "sqlite:shop.db".to_owned(), Topic::unique().url()),
    ] {
        let line = format!("replicate {source} {target} --name {} --listen 0", unique("test"));
        add_routes(&mut facts, subject, &sandbox.serve(&line), &["/status.json"]);
    }
    facts.retain(|fact| ["$.source", "$.target", "$.trails"].iter().any(|it| fact.contains(it)));
    facts.assert_keeps("http/endpoints.txt");
}

#[test]
fn a_trail_keeps_its_routes_and_guards() {
    let (sandbox, mut facts) = (Sandbox::new(), Facts::default());
    sandbox.sqlite("app.db", "CREATE TABLE part (id integer PRIMARY KEY)");
    let singles: String = (1..=30).map(|id| format!("DELETE FROM part WHERE id = {id};")).collect();
    let sql = format!(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 150)
         INSERT INTO part SELECT i FROM n; {singles}"
    );
    let audited = sandbox.command("sql sqlite:app.db --trail audit").arg(sql).output().unwrap();
    assert!(audited.status.success(), "{audited:?}");

    let server = sandbox.serve("trail serve audit --listen 0");
    add_routes(&mut facts, "a trail", &server, &[PAGE, PIPELINE, TRAIL].concat());
    let server = sandbox.serve("trail serve audit --listen 0.0.0.0:0");
    add_routes(&mut facts, "beyond loopback", &server, &["/status.json", "/trail/tables"]);

    let server = sandbox.serve("trail serve audit --listen 0 --set listen.token=sesame");
    add_routes(&mut facts, "no token", &server, &["/status.json", "/trail/absent"]);
    for (when, method, path, header) in [
        ("a wrong token", "GET", "/trail/tables", ("authorization", "Bearer wrong")),
        ("the token", "GET", "/trail/tables", ("authorization", "bearer sesame")),
        ("a foreign host", "GET", "/healthz", ("host", "example.test")),
        ("any client", "GET", "/absent", ("accept", "*/*")),
        ("any client", "HEAD", "/healthz", ("accept", "*/*")),
        ("any client", "DELETE", "/healthz", ("accept", "*/*")),
        ("any client", "DELETE", "/absent", ("accept", "*/*")),
    ] {
        let subject = format!("{when}, {method} {path}");
        let response = send(&server, method, path, &[header]);
        add_response(&mut facts, &subject, &response);
        for (name, value) in response.headers().iter().filter(|it| it.0 != "content-length") {
            facts.add(&subject, format!("the header {name} is {value:?}"));
        }
    }
    facts.assert_keeps("http/trail.txt");
}
