//! Readies a target for its application. Sequences and foreign keys are those of the target's own
//! catalog, so this also serves tables that the user made.

use afterimage_engine::schema::Readiness;
use afterimage_model::{Error, Result, TableName};
use afterimage_schema::{ForeignKey, Identity, Schema, TableSchema};

use super::round::{Occasion, present_parts, read_tables};
use super::{Keeper, PartKind, SchemaDialect};
use crate::draft::join;
use crate::owners::Owners;
use crate::{Database, Dialect, Statement};

impl Keeper {
    pub fn prepare_takeover<D: Database>(
        &mut self,
        database: &mut D,
        owners: &Owners,
    ) -> Result<Readiness> {
        let (schema, mut readiness) = (self.read_source()?, Readiness::default());
        self.make_plan(database, owners, &schema)?;
        if self.policy.is_full() {
            database.begin()?;
            self.store_policy(database)?;
            database.commit()?;
            let outcome = self.round(database, owners, Occasion::Takeover)?;
            readiness.omissions = self.omissions(owners, &outcome).into_iter().collect();
            readiness.obstacles = self.obstacles(1);
            readiness.obstacles.extend(outcome.out_of_step.iter().map(|table| {
                Error::new(format!("{table} does not have the columns that its source has now"))
                    .fix("let the pipeline catch up, with the same rules as this command has")
            }));
        } else {
            readiness.omissions.clone_from(&schema.omissions);
        }
        let tables = read_tables(database, owners.tables().cloned())?;
        if self.policy.is_full.is_none() {
            readiness.obstacles.extend(self.bare_tables::<D>(owners, &tables));
        }
        for table in &tables {
            let source = owners.of(&table.name).and_then(|name| schema.table(name));
            let at_table = |error: Error| error.at(&table.name);
            readiness.sequences += advance_identities(database, table, source).map_err(at_table)?;
            for key in table.foreign_keys.iter().filter(|key| is_trusted(key, source)) {
                match validate(database, &table.name, key).map_err(at_table)? {
                    Some(obstacle) => readiness.obstacles.push(obstacle),
                    None => readiness.foreign_keys += 1,
                }
            }
        }
        readiness.sequences += advance_sequences(database, &schema)?;
        Ok(readiness)
    }

    /// For a user who may not know that a copy has only its keys.
    fn bare_tables<D: Database>(&self, owners: &Owners, tables: &[TableSchema]) -> Option<Error> {
        let mut lacks = Vec::new();
        for table in tables.iter().filter(|it| owners.is_created_by_pipeline(&it.name)) {
            let Some(plan) = owners.of(&table.name).and_then(|it| self.plan.tables.get(it)) else {
                continue;
            };
            let present = present_parts::<D::Dialect>(table, &[], Some(plan));
            let lacking =
                plan.parts.iter().filter(|it| it.kind != PartKind::Type && !present.contains(it));
            lacks.extend(lacking.map(|part| part.kind.label(&table.name, &part.name)));
        }
        let (first, count) = (lacks.first()?, lacks.len());
        Some(Error::new(format!("the target lacks {count} of the source's defaults, indexes and constraints, such as {first}"))
            .fix("--set copy.schema=full makes them now, and --set copy.schema=keys does without them"))
    }
}

/// A foreign key that the source has never validated is not asked of its rows here either.
fn is_trusted(key: &ForeignKey, source: Option<&TableSchema>) -> bool {
    let mut keys = source.iter().flat_map(|it| &it.foreign_keys);
    !keys.any(|it| it.columns == key.columns && !it.is_validated)
}

/// Runs in a transaction of its own.
fn run<D: Database, T>(database: &mut D, work: impl FnOnce(&mut D) -> Result<T>) -> Result<T> {
    database.begin()?;
    D::SchemaDialect::PRELUDE.iter().try_for_each(|sql| database.run_ddl(sql))?;
    let outcome = work(database)?;
    database.commit().map(|()| outcome)
}

fn restart<D: Database>(
    database: &mut D,
    table: &TableName,
    identity: &Identity,
    next: i128,
) -> Result<()> {
    let statements = D::SchemaDialect::restart(table, identity, next);
    run(database, |database| statements.iter().try_for_each(|sql| database.run_ddl(sql)))
}

/// Each goes past the rows and the source's counter, and never back. Returns how many the table has.
fn advance_identities<D: Database>(
    database: &mut D,
    table: &TableSchema,
    source: Option<&TableSchema>,
) -> Result<usize> {
    let identities =
        table.columns.iter().filter_map(|it| Some((&it.column.name, it.identity.as_ref()?)));
    for (name, identity) in identities.clone() {
        let (step, furthest) = if identity.step < 0 { (-1, "min") } else { (1, "max") };
        let (column, relation) = (D::Dialect::quote(name), D::Dialect::qualified(&table.name));
        let query = Statement::new(format!("SELECT {furthest}({column}) FROM {relation}"));
        let last =
            database.first_row(&query, &[])?.and_then(|row| row.first()?.parse::<i128>().ok());
        let of_source = source.and_then(|it| it.column(name)?.identity.as_ref()?.next);
        let next = last
            .map(|it| it + i128::from(identity.step))
            .into_iter()
            .chain(of_source)
            .max_by_key(|it| it * step);
        if let Some(next) =
            next.filter(|next| identity.next.is_none_or(|own| next * step > own * step))
        {
            restart(database, &table.name, identity, next)?;
        }
    }
    Ok(identities.count())
}

/// Those that number no column.
fn advance_sequences<D: Database>(database: &mut D, source: &Schema) -> Result<usize> {
    if source.sequences.is_empty() || source.syntax != D::SchemaDialect::SYNTAX {
        return Ok(0);
    }
    let mut count = 0;
    for own in database.read_schema(&afterimage_model::TableSelection::default())?.sequences {
        let Some(theirs) = source.sequences.iter().find(|it| it.name == own.name) else { continue };
        let identity = Identity { sequence: Some(own.name), ..Identity::default() };
        if (theirs.next - own.next).signum() == own.step.signum().into() {
            restart(database, &TableName::new("", ""), &identity, theirs.next)?;
        }
        count += 1;
    }
    Ok(count)
}

/// A pipeline's writes are not checked against foreign keys, so the rows are, even if the database
/// takes the key for valid.
fn validate<D: Database>(
    database: &mut D,
    table: &TableName,
    key: &ForeignKey,
) -> Result<Option<Error>> {
    let quote = |side: &str, name: &String| format!("{side}.{}", D::Dialect::quote(name));
    let values = Vec::from_iter(key.columns.iter().map(|it| quote("child", it)));
    let parents = Vec::from_iter(key.parent_columns.iter().map(|it| quote("parent", it)));
    let orphans = format!(
        "SELECT {} FROM {} AS child WHERE {} AND NOT EXISTS (SELECT 1 FROM {} AS parent WHERE {})",
        values.join(", "),
        D::Dialect::qualified(table),
        join(values.iter().map(|it| format!("{it} IS NOT NULL")), " AND "),
        D::Dialect::qualified(&database.target_name(&key.parent)),
        join(
            parents.iter().zip(&values).map(|(parent, child)| format!("{parent} = {child}")),
            " AND "
        ),
    );
    // Asked for only one row, a planner would bet on finding it soon.
    let query = Statement::new(format!("SELECT * FROM ({orphans} ORDER BY 1) AS orphans LIMIT 1"));
    let orphan = run(database, |database| {
        let orphan = database.first_row(&query, &[])?;
        let statement = D::SchemaDialect::validate(table, key).filter(|_| orphan.is_none());
        statement.iter().try_for_each(|sql| database.run_ddl(sql)).map(|()| orphan)
    })?;
    Ok(orphan.map(|row| {
        let values =
            join(key.columns.iter().zip(row).map(|(name, value)| format!("{name}={value}")), ", ");
        let label = PartKind::ForeignKey.label(table, &key.name);
        Error::new(format!("{label} does not hold: {} has no row for {values}", key.parent)).fix(
            format!(
                "mend the rows at the source, or leave it out with --set copy.skip={}",
                key.name
            ),
        )
    }))
}
