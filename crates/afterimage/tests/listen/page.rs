//! The page, in a browser.

use afterimage_testbed::Database;

use crate::browser::{assert_shows, document};
use crate::fixtures::{MARKUP, Server, TOKEN, audited};
use crate::support::Afterimage;

/// Its trigger raises a serialization failure, which is transient, so the pipeline keeps retrying.
fn refuse_with_markup(copy: &Database, table: &str) {
    copy.execute(&format!(
        "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS
         $$ BEGIN RAISE 'refused {MARKUP}' USING ERRCODE = '40001'; END $$;
         CREATE TRIGGER refuse BEFORE INSERT ON {table} FOR EACH ROW EXECUTE FUNCTION refuse();
         ALTER TABLE {table} ENABLE ALWAYS TRIGGER refuse"
    ));
}

#[test]
fn a_failing_pipeline_shows_markup_as_text_and_its_password_nowhere() {
    let (source, copy, table) = (Database::create(), Database::create(), format!("\"{MARKUP}\""));
    source.execute(&format!("CREATE TABLE {table} (id int PRIMARY KEY)"));
    source.execute(&format!("INSERT INTO {table} SELECT generate_series(1, 1234)"));
    let pipeline = Afterimage::replicate(source.url(), copy.url());
    let server = Server::start(&pipeline.set("hash.key=hunter2"), "0");
    server.until("the load", |it| it["tables"][0]["loaded"] == 1234);
    refuse_with_markup(&copy, &table);
    source.execute(&format!("INSERT INTO {table} VALUES (0)"));

    let first = server.until("a failure", |it| it["state"] == "retrying");
    let status = server.until("the lag grows", |it| {
        assert!(it["lag_seconds"].as_f64() >= first["lag_seconds"].as_f64(), "it fell: {it}");
        it["retries"].as_u64() > Some(2) && it["lag_seconds"].as_f64() > Some(2.0)
    });
    let page = document(&server, "");
    let refusal = format!("refused {MARKUP}");
    assert_shows(&page, &[&pipeline.name, "1,234", &refusal, "behind the source", "\"curve\""]);
    assert_eq!(
        page.matches("&lt;img").count(),
        1 + status["last_error"].to_string().matches("<img").count()
    );

    let served = ["/status.json", "/history.json", "/metrics"].map(|path| server.get(path).body);
    for text in served.iter().chain([&page, &server.process.stderr()]) {
        assert!(!text.contains(source.password()) && !text.contains("hunter2"), "{text}");
    }
    drop(server);

    let guarded = Server::start(&pipeline.set(&format!("listen.token={TOKEN}")), "0");
    let status = guarded.until("a failure", |it| it["state"] == "retrying");
    assert!(status["last_error"]["time"].is_string() && !status.to_string().contains("refused"));
    assert!(guarded.get_with_token("/status.json", TOKEN).body.contains(&refusal));
    guarded.until("it is not ready", |_| guarded.get("/readyz").status == 503);
    assert_eq!(guarded.get("/healthz").status, 200);
    copy.execute(&format!("DROP TRIGGER refuse ON {table}"));
    guarded.until_caught_up(1);
}

#[test]
fn a_load_shows_its_progress() {
    let (source, copy) = (Database::create(), Database::create());
    let table = "CREATE TABLE wide (id int PRIMARY KEY, filler text)";
    source.execute(table);
    source.execute(
        "INSERT INTO wide SELECT generate_series(1, 2000), repeat('x', 20000); ANALYZE wide",
    );
    copy.execute(table);
    let mut blocker = copy.client();
    blocker.batch_execute("BEGIN; LOCK wide IN SHARE MODE").unwrap();
    let server = Server::start(&Afterimage::replicate(source.url(), copy.url()), "0");
    let status = server.until("the load", |it| it["state"] == "loading");
    assert!(status["load"]["table"] == "wide" && status["lag_seconds"] != 0.0, "{status}");
    assert_shows(&document(&server, ""), &["Loading ", "of about 2,000 rows"]);
}

#[test]
fn a_trail_is_browsed_down_to_its_values() {
    let (serve, _folder) = audited(&format!(
        "CREATE TABLE \"{MARKUP}\" (id INTEGER PRIMARY KEY, note TEXT);
         INSERT INTO \"{MARKUP}\" VALUES (1, 'plain');
         UPDATE \"{MARKUP}\" SET note = '<b>bold</b>'"
    ));
    let server = Server::start(&serve, "0");
    let newest = &server.json("/trail/notifications")["notifications"][0];
    let fragment = format!("notification={}", newest["number"]);
    let time = newest["commit_time"].as_str().unwrap();
    assert_shows(&document(&server, ""), &[MARKUP, "ada", time, &fragment]);
    assert_shows(&document(&server, &fragment), &[MARKUP, "update", "plain", "<b>bold</b>"]);
}

#[test]
fn the_page_asks_for_the_token() {
    let (serve, _folder) = audited("CREATE TABLE secrets (id INTEGER PRIMARY KEY)");
    let server = Server::start(&serve.set(&format!("listen.token={TOKEN}")), "0");
    let page = document(&server, "");
    assert_shows(&page, &["Enter the token"]);
    assert!(page.contains(r#"<form id="unlock" class="card bar">"#), "{page}");
    assert!(!page.contains("secrets") && !page.contains(TOKEN), "{page}");
}
