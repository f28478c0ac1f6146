//! Mistakes in setting up MySQL and MariaDB.

use afterimage_testbed::{Database, MysqlDatabase, MysqlServer, unique};

use crate::checked::{CheckedPipeline, PASSWORD, as_user};

fn account(database: &MysqlDatabase) -> String {
    let user = unique("user");
    database.execute(&format!("CREATE USER {user} IDENTIFIED BY '{PASSWORD}'"));
    user
}

#[test]
fn a_source_with_the_wrong_log_no_rights_and_awkward_tables() {
    let server = MysqlServer::start(&[]);
    let (source, target) = (server.database("shop"), Database::create());
    source.execute(
        "SET sql_mode = '';
         CREATE TABLE `old one` (id int PRIMARY KEY) ENGINE MyISAM;
         CREATE TABLE item (id int PRIMARY KEY, due date);
         INSERT INTO item VALUES (1, '0000-00-00');
         SET GLOBAL binlog_format = 'MIXED', GLOBAL binlog_row_image = 'MINIMAL',
             GLOBAL binlog_row_metadata = 'MINIMAL'",
    );
    let mut pipeline =
        CheckedPipeline::new(&as_user(&source.url(), &account(&source)), &target.url());
    let mistakes = [
        "binlog_format is MIXED",
        "binlog_row_image is MINIMAL",
        "binlog_row_metadata is MINIMAL",
        "lacks REPLICATION SLAVE",
        "lacks REPLICATION CLIENT",
        "lacks SELECT",
    ];
    pipeline.repair(&mistakes, |_, sql| source.execute(sql));
    pipeline.repair(&["is a MyISAM table", "0000-00-00"], |_, sql| source.execute(sql));
    pipeline.passes_and_replicates();
    assert_eq!(target.value("SELECT count(*) FROM shop.item WHERE due IS NULL"), "1");
}

#[test]
fn a_target_with_no_rights_and_no_type_for_a_value() {
    let (source, target) = (Database::create(), MysqlDatabase::create());
    source.execute(
        "CREATE TABLE item (id int PRIMARY KEY, price numeric, due date);
         INSERT INTO item VALUES (1, 'NaN', 'infinity')",
    );
    let user = account(&target);
    let mut pipeline = CheckedPipeline::new(&source.url(), &as_user(&target.url(), &user));
    pipeline.repair(&["lacks SELECT, INSERT"], |_, sql| target.execute(sql));
    target.execute(&format!("REVOKE DELETE ON {}.* FROM {user}", target.name()));
    pipeline.repair(&["lacks DELETE", "column price", "column due"], |_, sql| target.execute(sql));
    pipeline.passes_and_replicates();
    assert_eq!(target.value("SELECT concat(price, due) FROM item"), "NaNinfinity");
}
