//! The settings that follow from the source's.

use afterimage_model::{Error, Result};
use afterimage_settings::Settings;

use crate::connectors;
use crate::settings::{SOURCE, TARGET};

/// In a topic, it stands for the source's database.
const DATABASE: &str = "{database}";

/// It connects to nothing. An address that is missing or wrong is reported when it is needed.
pub fn add(settings: &mut Settings) -> Result<()> {
    let (source, target) = (settings.text(&SOURCE).to_owned(), settings.text(&TARGET).to_owned());
    let connector = connectors::find(&source).ok().filter(|_| !source.is_empty());
    if connector.is_some_and(|it| it.takes_over_log(settings)) {
        settings.add_unless_given("load", "skip")?;
    } else if connectors::names_a_log_to_take_over(settings)
        && connector.is_some_and(|it| matches!(it.database_name(&source), Ok(Some(_))))
    {
        return Err(Error::usage("postgres.slot needs PostgreSQL as the SOURCE")
            .fix("leave it out; docs/guide-leaving-debezium.md has the steps for MySQL"));
    }
    if target.starts_with("kafka:") && target.contains(DATABASE) {
        let database = connector.map(|it| it.database_name(&source)).transpose()?.flatten();
        let database = database.ok_or_else(|| {
            Error::usage(format!("{DATABASE} in a topic needs a database server as the SOURCE"))
                .fix("write the name itself, or use {schema}")
        })?;
        let is_odd = |it: char| !it.is_ascii_alphanumeric() && !"._-".contains(it);
        settings.add(TARGET.key, &target.replace(DATABASE, &database.replace(is_odd, "_")))?;
    }
    Ok(())
}
