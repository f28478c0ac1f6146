//! Where cleaning rules meet a feed's decoder, which applies them before it checks a value's type.

use std::borrow::Cow;
use std::fmt::Debug;
use std::sync::Arc;

use crate::{Column, Error, Result, TableName};

/// Rules that repair a source's values, column by column.
pub trait Cleaning: Debug + Send + Sync {
    /// `None` if the rules leave the column alone.
    fn cleaner(&self, table: &TableName, column: &Column) -> Result<Option<Arc<dyn Cleaner>>>;
}

/// What is done to each value of one column.
pub trait Cleaner: Send + Sync {
    /// The column as its cleaned values need it.
    fn column(&self) -> &Column;

    /// Whether the source spells values in a form of its own, such as a date pattern.
    fn decodes(&self) -> bool;

    /// The value as a cell of [`Cleaner::column`], or `None` for NULL, which a key never becomes.
    /// `check` may refuse the result, and that counts as a failure to clean it.
    fn clean<'a>(
        &self,
        text: &'a str,
        is_key: bool,
        check: &dyn Fn(&str) -> Option<Error>,
    ) -> Result<Option<Cow<'a, str>>>;
}
