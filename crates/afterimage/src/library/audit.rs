/// Whose work a connection records, and what of it.
///
/// The trail remembers the audited tables and fields, at first all of them. Naming any here
/// replaces that whole choice, for every connection.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Audit(pub(super) afterimage_trail::Audit);

impl Audit {
    /// The user is `$USER`, and the session is this program's name.
    pub fn new() -> Self {
        Self::default()
    }

    /// Who makes the changes.
    pub fn user(mut self, user: impl Into<String>) -> Self {
        self.0.user = user.into();
        self
    }

    /// The program or screen that makes them.
    pub fn session(mut self, session: impl Into<String>) -> Self {
        self.0.session = session.into();
        self
    }

    /// Audits only these tables. A `*` stands for any run of characters.
    pub fn tables(mut self, patterns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let selection = self.0.selection.get_or_insert_default();
        selection.tables.extend(patterns.into_iter().map(Into::into));
        self
    }

    /// Audits only these fields of `table`, and its key.
    pub fn fields(
        mut self,
        table: impl Into<String>,
        fields: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let selection = self.0.selection.get_or_insert_default();
        selection
            .fields
            .entry(table.into())
            .or_default()
            .extend(fields.into_iter().map(Into::into));
        self
    }
}
