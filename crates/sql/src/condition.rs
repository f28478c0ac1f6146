//! A test of a table's rows, with the values that it compares them with.

use afterimage_model::{Cell, Error, OutOfStep, Result, Slice, Type};

use crate::binding::Binding;
use crate::draft::equals_exactly;
use crate::settings::OnNul;
use crate::{Database, Dialect, Parameter, Statement, StoredColumn, StoredTable, values};

#[derive(Clone, Default)]
pub(crate) struct Condition<'a> {
    pub sql: String,
    pub parameters: Vec<Parameter<'a>>,
    columns: Vec<StoredColumn>,
}

impl<'a> Condition<'a> {
    pub fn always() -> Self {
        Self { sql: "1 = 1".to_owned(), ..Self::default() }
    }

    /// Selects this pipeline's rows, which are all unless it is one of several tenants.
    pub fn of_tenant<D: Dialect>(binding: &Binding) -> Result<Self> {
        let mut rows = Self::always();
        for (field, value) in binding.source.tenant() {
            let value = rows.bind_owned::<D>(binding, field, value)?;
            rows.sql =
                format!("{} AND {}", rows.sql, equals_exactly::<D>(binding.column(field), &value));
        }
        Ok(rows)
    }

    /// Selects those of them that stand for a row which the source has now. In a log, all do.
    pub fn of_live_rows<D: Dialect>(binding: &Binding) -> Result<Self> {
        let mut rows = Self::of_tenant::<D>(binding)?;
        if let Some(end) = binding.end() {
            rows.sql = format!("{} AND {} IS NULL", rows.sql, D::quote(&binding.column(end).name));
        }
        Ok(rows)
    }

    /// Selects the live rows of `slice`, or all with `None`. It fails if the target's column would not
    /// compare as the source's does.
    pub fn of_slice<D: Dialect>(binding: &Binding, slice: Option<&'a Slice>) -> Result<Self> {
        let mut rows = Self::of_live_rows::<D>(binding)?;
        let Some(slice) = slice else { return Ok(rows) };
        let name = &binding.source.name;
        let unlike = || {
            Error::new(format!("its rows cannot be found by {} at the target", slice.column))
                .with_cause(OutOfStep::Certain(name.clone()))
                .fix(format!("load all of it again with --reload {name}"))
        };
        let field = binding.source.position_of(&slice.column).ok_or_else(unlike)?;
        let (ty, column) = (binding.source.columns[field].ty, binding.column(field));
        let compares_alike = match (ty.is_number(), D::stored_type(ty), column.ty) {
            (true, _, stored) => stored.is_integer() || matches!(stored, Type::Decimal(_)),
            (false, Type::Text(_), Type::Text(_)) => true,
            (false, usual, stored) => usual.fits_in(stored),
        };
        let mut spelled = Vec::new();
        let sql = slice.test(&D::comparable(column, ty), |value| {
            spelled.push(value.to_owned());
            D::placeholder(rows.parameters.len() + spelled.len())
        });
        // A bound need not fit in the column's length, and no row is written with it.
        let to = if let Type::Text(_) = column.ty { Type::Text(None) } else { column.ty };
        let parameter =
            |value: &String| D::parameter(ty, to, value).ok().map(Parameter::into_owned);
        let parameters: Option<Vec<_>> = spelled.iter().map(parameter).collect();
        let parameters = parameters.filter(|_| compares_alike).ok_or_else(unlike)?;
        rows.columns.extend(vec![column.clone(); parameters.len()]);
        rows.parameters.extend(parameters);
        Ok(Self { sql: format!("{} AND {sql}", rows.sql), ..rows })
    }

    /// As [`Condition::bind`], for a value of our own or of a rule's.
    pub fn bind_owned<D: Dialect>(
        &mut self,
        binding: &Binding,
        field: usize,
        value: &str,
    ) -> Result<String> {
        let parameter = values::parameter::<D>(binding, field, Cell::Value(value), OnNul::Error)?;
        self.parameters.push(parameter.into_owned());
        self.columns.push(binding.column(field).clone());
        Ok(D::placeholder(self.parameters.len()))
    }

    /// Adds a value for one of the binding's fields, and returns its placeholder.
    pub fn bind<D: Dialect>(
        &mut self,
        binding: &Binding,
        field: usize,
        value: &'a str,
        on_nul: OnNul,
    ) -> Result<String> {
        self.parameters.push(values::parameter::<D>(binding, field, Cell::Value(value), on_nul)?);
        self.columns.push(binding.column(field).clone());
        Ok(D::placeholder(self.parameters.len()))
    }

    /// A query that returns a row if the table has any of these.
    pub fn any_row<D: Dialect>(&self, table: &StoredTable) -> Statement {
        self.statement(D::limit(&format!("SELECT 1 FROM {} WHERE {}", table.relation, self.sql), 1))
    }

    pub fn has_rows<D: Database>(&self, database: &mut D, table: &StoredTable) -> Result<bool> {
        Ok(database.execute(&self.any_row::<D::Dialect>(table), &self.parameters)? > 0)
    }

    /// `sql` must hold [`Condition::sql`].
    pub fn statement(&self, sql: String) -> Statement {
        Statement { columns: self.columns.clone(), ..Statement::new(sql) }
    }
}
