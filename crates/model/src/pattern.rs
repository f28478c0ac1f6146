//! Choosing tables by name, as `--tables` and `--reload` do.

use std::collections::BTreeSet;

use crate::TableName;

/// Patterns such as `orders`, `sales.*` or `inv*`, in any letter case.
/// With none, every table is selected.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TableSelection {
    patterns: Vec<String>,
    /// The only tables that it selects, if it was made from names.
    names: Option<BTreeSet<TableName>>,
    /// Tables that count as [named](Self::names) if they are selected at all.
    carried: BTreeSet<TableName>,
}

impl TableSelection {
    pub fn new(patterns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { patterns: patterns.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// These tables, and none that differs in letter case or that a `*` in a name would match.
    pub fn exactly(names: BTreeSet<TableName>) -> Self {
        Self { names: Some(names), ..Self::default() }
    }

    /// Keeps these tables from being left out for want of their very names.
    #[must_use]
    pub fn with_carried<'a>(&self, tables: impl Iterator<Item = &'a TableName>) -> Self {
        Self { carried: tables.cloned().collect(), ..self.clone() }
    }

    /// Patterns that select at least its tables.
    pub fn patterns(&self) -> Vec<String> {
        let names = self.names.iter().flatten().map(TableName::to_string);
        self.patterns.iter().cloned().chain(names).collect()
    }

    pub fn is_everything(&self) -> bool {
        self.patterns.is_empty() && self.names.is_none()
    }

    pub fn includes(&self, name: &TableName) -> bool {
        self.is_everything()
            || self.names.as_ref().is_some_and(|names| names.contains(name))
            || self.patterns.iter().any(|pattern| selects(pattern, name))
    }

    /// Whether it selects the table by its very name, with no `*`.
    pub fn names(&self, name: &TableName) -> bool {
        self.patterns.iter().any(|pattern| !pattern.contains('*') && selects(pattern, name))
            || self.names.as_ref().is_some_and(|names| names.contains(name))
            || (self.carried.contains(name) && self.includes(name))
    }

    /// The first pattern that selects none of `names`.
    pub fn unmatched<'a>(
        &self,
        names: impl Iterator<Item = &'a TableName> + Clone,
    ) -> Option<&str> {
        let unmatched = |pattern: &&String| !names.clone().any(|name| selects(pattern, name));
        self.patterns.iter().find(unmatched).map(String::as_str)
    }
}

fn selects(pattern: &str, name: &TableName) -> bool {
    let pattern = pattern.to_lowercase();
    let (schema, table) = (name.schema.to_lowercase(), name.table.to_lowercase());
    // Names may hold dots themselves, so any dot may be the one that ends the schema.
    matches_wildcard(&pattern, &table)
        || pattern.match_indices('.').any(|(dot, _)| {
            matches_wildcard(&pattern[..dot], &schema)
                && matches_wildcard(&pattern[dot + 1..], &table)
        })
}

/// Whether `text` matches `pattern`, in which `*` stands for any run of characters.
pub fn matches_wildcard(pattern: &str, text: &str) -> bool {
    let mut pieces = pattern.split('*');
    let Some(mut rest) = pieces.next().and_then(|first| text.strip_prefix(first)) else {
        return false;
    };
    let Some(last) = pieces.next_back() else { return rest.is_empty() };
    for piece in pieces {
        let Some((_, after)) = rest.split_once(piece) else { return false };
        rest = after;
    }
    rest.ends_with(last)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_may_name_the_schema() {
        let name = TableName::new("sales", "Invoice");
        for pattern in ["invoice", "inv*", "sales.*", "*.INVOICE", "*", "i*v*e"] {
            assert!(TableSelection::new([pattern]).includes(&name), "{pattern}");
        }
        for pattern in ["inv", "sales", "sal*", "public.invoice", "invoice*e", "*.*.*"] {
            let selection = TableSelection::new([pattern]);
            assert_eq!(selection.unmatched([&name].into_iter()), Some(pattern));
        }
    }
}
