//! PostgreSQL's `money`, whose stored number depends on the server's locale.

use afterimage_testbed::{Database, PostgresServer};

use crate::support::{Afterimage, SqliteFile, rows};

const AMOUNTS: &str = "SELECT amount::numeric FROM price ORDER BY 1";

#[test]
fn an_amount_is_the_same_in_any_locale() {
    let mut server = PostgresServer::start(&[]);
    server.add_locales(&["ja_JP", "ar_KW", "de_DE"]);
    let database = |locale: &str| {
        let database = server.database();
        let name = database.name();
        database.execute(&format!("ALTER DATABASE {name} SET lc_monetary = '{locale}'"));
        // This session has the new default.
        server.reach(name).execute("CREATE TABLE price (amount money PRIMARY KEY)");
        database
    };
    let amounts = |database: &Database| server.reach(database.name()).rows(AMOUNTS);
    for (locale, [loaded, streamed], in_c_locale) in [
        ("ja_JP.UTF-8", ["-1234567", "1000"], Some(["-1234567.00", "1000.00"])),
        ("ar_KW.UTF-8", ["-0.005", "1234.567"], None),
    ] {
        let (source, alike, plain) = (database(locale), database(locale), database("C"));
        let (new, sqlite) = (server.database(), SqliteFile::new());
        let insert = |amount| {
            server
                .reach(source.name())
                .execute(&format!("INSERT INTO price VALUES (({amount})::numeric)"));
        };
        let pipelines = [alike.url(), new.url(), sqlite.url()]
            .map(|to| Afterimage::replicate(source.url(), to));
        for amount in [loaded, streamed] {
            insert(amount);
            pipelines.iter().for_each(|pipeline| _ = pipeline.catch_up());
        }
        pipelines.iter().for_each(|pipeline| _ = pipeline.verb("verify").run().succeeds());
        let expected = rows(&[loaded, streamed]);
        assert_eq!([amounts(&alike), amounts(&new)], [expected.clone(), expected.clone()]);
        assert_eq!(sqlite.rows("SELECT amount FROM price ORDER BY amount + 0"), expected);

        let to_cents = Afterimage::replicate(source.url(), plain.url());
        match in_c_locale {
            Some(expected) => {
                to_cents.catch_up();
                assert_eq!(amounts(&plain), rows(&expected));
            }
            None => _ = to_cents.refuses(&["column amount"]),
        }
    }

    let (source, copy) = (database("de_DE.UTF-8"), SqliteFile::new());
    server.reach(source.name()).execute("INSERT INTO price VALUES (1234.5::numeric)");
    Afterimage::replicate(source.url(), copy.url()).catch_up();
    assert_eq!(copy.rows("SELECT amount FROM price"), rows(&["$1,234.50"]));
}
