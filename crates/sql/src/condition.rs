//! A test of a table's rows, with the values that it compares them with.

use afterimage_model::{Cell, Error, OutOfStep, Result, Slice, Type};

use crate::binding::Binding;
use crate::settings::OnNul;
use crate::{Dialect, Parameter, Statement, StoredColumn, values};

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

    /// Selects the rows of `slice`, or all with `None`. It fails if the target's column would not
    /// compare as the source's does.
    pub fn of_slice<D: Dialect>(binding: &Binding, slice: Option<&'a Slice>) -> Result<Self> {
        let Some(slice) = slice else { return Ok(Self::always()) };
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
            D::placeholder(spelled.len())
        });
        // A bound need not fit in the column's length, and no row is written with it.
        let to = if let Type::Text(_) = column.ty { Type::Text(None) } else { column.ty };
        let parameter =
            |value: &String| D::parameter(ty, to, value).ok().map(Parameter::into_owned);
        let parameters: Option<Vec<_>> = spelled.iter().map(parameter).collect();
        let parameters = parameters.filter(|_| compares_alike).ok_or_else(unlike)?;
        Ok(Self { sql, columns: vec![column.clone(); parameters.len()], parameters })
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

    /// `sql` must hold [`Condition::sql`].
    pub fn statement(&self, sql: String) -> Statement {
        Statement { columns: self.columns.clone(), ..Statement::new(sql) }
    }
}
