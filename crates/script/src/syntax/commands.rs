//! Parses a script's commands.

use super::Parser;
use super::lexer::Kind;
use super::tree::{
    Commands, Datastore, DatastoreKind, Description, Language, Procedure, Process, Text, Variable,
};
use crate::diagnostic::Checked;
use crate::names::Name;

const COMMANDS: [&str; 16] = [
    "JOBNAME",
    "REPORT",
    "COMMIT",
    "RDBMS",
    "OPTIONS",
    "DECLARE",
    "INITIALIZE",
    "INVALID",
    "RETYPE",
    "EXTTYPE",
    "BEGIN",
    "END",
    "DESCRIPTION",
    "DATASTORE",
    "CREATE",
    "PROCESS",
];
const LANGUAGES: [(&str, Language); 5] = [
    ("DB2SQL", Language::Db2Sql),
    ("ORASQL", Language::Sql),
    ("SQLDDL", Language::Sql),
    ("COBOL", Language::Cobol),
    ("IMSDBD", Language::Dbd),
];
const DATASTORES: [(&str, DatastoreKind); 10] = [
    ("UTSCDC", DatastoreKind::Changes),
    ("ORACLECDC", DatastoreKind::Changes),
    ("VSAMCDC", DatastoreKind::Changes),
    ("IMSCDC", DatastoreKind::Changes),
    ("JSON", DatastoreKind::Json),
    ("AVRO", DatastoreKind::Avro),
    ("RELATIONAL", DatastoreKind::Relational),
    ("DB2LUW", DatastoreKind::Relational),
    ("BINARY", DatastoreKind::Binary),
    ("DELIMITED", DatastoreKind::Delimited),
];

impl Parser<'_> {
    pub fn commands(mut self) -> Checked<Commands> {
        let (mut commands, mut group) = (Commands::default(), None);
        while self.kind() != Kind::End {
            self.command(&mut commands, &mut group)?;
            self.end_command()?;
        }
        match group {
            Some(open) => {
                Err(commands.groups[open].span.error("this group has no end", "add END GROUP;"))
            }
            None => Ok(commands),
        }
    }

    pub(super) fn sees_end_of_command(&self) -> bool {
        self.kind() == Kind::End || self.sees(";")
    }

    fn sees_command(&self) -> bool {
        COMMANDS.iter().any(|word| self.sees(word))
    }

    fn end_command(&mut self) -> Checked<()> {
        if self.kind() == Kind::End || self.takes(";") {
            Ok(())
        } else if self.kind() == Kind::Word && !self.sees_command() {
            Err(self.unsupported("clause", "leave it out, or end the command with ; before it"))
        } else {
            Err(self.expected("the end of the command", "end the command with ;"))
        }
    }

    fn command(&mut self, commands: &mut Commands, group: &mut Option<usize>) -> Checked<()> {
        match self.choose_supported("command", &COMMANDS)? {
            "JOBNAME" => commands.job_name = Some(self.path()?),
            "REPORT" => {
                self.expect("EVERY")?;
                commands.report_every = Some(self.whole_number()?.into()).filter(|&it| it > 0);
            }
            // The pipeline commits whole transactions, and connects to SOURCE and TARGET.
            word @ ("COMMIT" | "RDBMS") => {
                commands.idle.push(Name { text: word.to_owned(), span: self.last });
                while !self.sees_end_of_command() && !self.sees_command() {
                    self.advance();
                }
            }
            "OPTIONS" => self.options(commands)?,
            "DECLARE" => {
                let (name, length) = (self.name()?, self.whole_number()?);
                let has_value = matches!(self.kind(), Kind::Text | Kind::Number);
                let initial = has_value.then(|| self.take()).transpose()?;
                commands.variables.push(Variable { name, length, initial });
            }
            "INITIALIZE" => commands.initial_values.push(self.initialize()?),
            "INVALID" => commands.invalid.push(self.invalid()?),
            "RETYPE" => commands.retypings.push(self.retype()?),
            "EXTTYPE" => commands.retypings.push(self.exttype()?),
            "BEGIN" if group.is_none() => {
                self.expect("GROUP")?;
                *group = Some(commands.groups.len());
                commands.groups.push(self.name()?);
            }
            "END" if group.take().is_some() => self.expect("GROUP")?,
            "BEGIN" | "END" => {
                let fix = "give each BEGIN GROUP one END GROUP, before the next begins";
                return Err(self.last.error("this has no partner", fix));
            }
            "DESCRIPTION" => commands.descriptions.push(self.description(*group)?),
            "DATASTORE" => {
                let datastore = self.datastore(&mut commands.idle)?;
                commands.datastores.push(datastore);
            }
            "CREATE" => commands.procedures.push(self.procedure()?),
            _ if commands.process.is_some() => {
                return Err(self.last.error("a script has one PROCESS", "join the two"));
            }
            _ => {
                self.expect("INTO")?;
                let targets = self.list(Self::name)?;
                let (body, source) = self.select()?;
                commands.process = Some(Process { targets, body, source });
            }
        }
        Ok(())
    }

    fn procedure(&mut self) -> Checked<Procedure> {
        self.choose_supported("command CREATE", &["PROC", "PROCEDURE"])?;
        let name = self.name()?;
        if self.sees("(") {
            let message = "a function PROC, with parameters, is not supported";
            return Err(self.span().error(message, "pass the values in variables"));
        }
        self.expect("AS")?;
        let (body, source) = self.select()?;
        Ok(Procedure { name, body, source })
    }

    fn meaning<T: Copy, const N: usize>(
        &mut self,
        what: &str,
        words: [(&str, T); N],
    ) -> Checked<T> {
        let position = words.iter().position(|(word, _)| self.sees(word));
        self.choose_supported(what, &words.map(|(word, _)| word))?;
        Ok(words[position.unwrap_or_default()].1)
    }

    fn description(&mut self, group: Option<usize>) -> Checked<Description> {
        let language = self.meaning("description type", LANGUAGES)?;
        let text = match self.kind() {
            Kind::Inline => Text::Inline(self.take()?),
            _ if self.text().starts_with("/+") => return Err(self.expected("+/", "add it")),
            _ => Text::InFile(self.path()?),
        };
        self.expect("AS")?;
        let alias = self.name_as_written()?;
        let (segment, database, key, topic, subject) = Default::default();
        let mut it =
            Description { language, text, alias, segment, database, group, key, topic, subject };
        loop {
            if self.takes("KEY") {
                self.expect("IS")?;
                it.key = self.list(Self::name)?;
            } else if self.takes("TOPIC") {
                it.topic = Some(self.path()?);
            } else if self.takes("SUBJECT") {
                it.subject = Some(self.path()?);
            } else if language == Language::Cobol && self.takes("FOR") {
                self.expect("SEGMENT")?;
                it.segment = Some(self.path()?);
                if self.takes("IN") {
                    self.expect("DATABASE")?;
                    it.database = Some(self.path()?);
                }
            } else {
                return Ok(it);
            }
        }
    }

    fn datastore(&mut self, idle: &mut Vec<Name>) -> Checked<Datastore> {
        let url = self.path()?;
        self.expect("OF")?;
        let kind = self.meaning("datastore type", DATASTORES)?;
        if self.kind() == Kind::Word && !self.sees("AS") {
            return Err(self.unsupported("clause", "leave it out, or write AS before the name"));
        }
        self.expect("AS")?;
        let (name, groups, descriptions) = (self.name()?, Vec::new(), Vec::new());
        let mut store = Datastore { url, kind, name, groups, descriptions, is_for_insert: false };
        loop {
            let start = self.span();
            if self.sees("KEY") {
                return Err(self.unsupported("clause", "put KEY IS on the DESCRIPTION"));
            } else if self.takes("DESCRIBED") {
                self.expect("BY")?;
                let is_group = self.takes("GROUP");
                let names = if is_group { &mut store.groups } else { &mut store.descriptions };
                names.extend(self.list(Self::name)?);
            } else if self.takes("FOR") {
                let operation = self.choose_supported("clause FOR", &["INSERT", "CHANGE"])?;
                store.is_for_insert = operation == "INSERT";
            } else if self.takes("ACCEPT") {
                self.expect("ALL")?;
                idle.push(Name { text: "ACCEPT ALL".to_owned(), span: start });
            } else {
                return Ok(store);
            }
        }
    }
}
