//! Maintenance, which changes no row and so justifies no reload.

use crate::migrations::column_type::ColumnType;
use crate::migrations::dialect::Dialect;
use crate::migrations::generator::{Generator, Step};

pub fn routine(generator: &mut Generator) -> Step {
    if generator.chance(0.3) {
        return create_index(generator);
    }
    let statements: &[&str] = match generator.dialect {
        Dialect::Postgres => {
            &["VACUUM $", "ANALYZE $", "GRANT SELECT ON $ TO PUBLIC", "REINDEX TABLE $"]
        }
        // MySQL would keep the grant after the database is dropped.
        Dialect::Mysql => &[
            "ANALYZE TABLE $",
            "GRANT SELECT ON $ TO CURRENT_USER; REVOKE SELECT ON $ FROM CURRENT_USER",
        ],
        Dialect::Sqlite => &["VACUUM", "ANALYZE", "REINDEX $"],
    };
    run_on_a_table(generator, statements)
}

/// Moves a table's rows to a new file.
pub fn rewrite(generator: &mut Generator) -> Step {
    let statements: &[&str] = match generator.dialect {
        Dialect::Postgres => &["VACUUM FULL $"],
        Dialect::Mysql => &["OPTIMIZE TABLE $", "ALTER TABLE $ FORCE"],
        Dialect::Sqlite => &[],
    };
    run_on_a_table(generator, statements)
}

/// Runs one of the statements, with a table's name in place of `$`.
fn run_on_a_table(generator: &mut Generator, statements: &[&str]) -> Step {
    let (statement, table) = (generator.choose(statements)?, generator.table(|_, _| true)?);
    generator.run(statement.replace('$', &table.name))
}

fn create_index(generator: &mut Generator) -> Step {
    let (mut table, at) =
        generator.table_and_column(|_, _, it| it.data_type != ColumnType::Text)?;
    let index = generator.fresh_name("i");
    generator
        .run(format!("CREATE INDEX {index} ON {} ({})", table.name, table.columns[at].name))?;
    table.columns[at].is_indexed = true;
    generator.schema.put(&table);
    Ok(())
}
