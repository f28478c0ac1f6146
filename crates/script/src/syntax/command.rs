//! A script's commands.

use super::Parser;
use super::lexer::Kind as Token;
use super::tree::{Commands, Datastore, Description, Kind, Procedure, Process, Variable};
use crate::fault::Checked;
use crate::names::Name;

const COMMANDS: [&str; 10] = [
    "JOBNAME",
    "REPORT",
    "OPTIONS",
    "DECLARE",
    "BEGIN",
    "END",
    "DESCRIPTION",
    "DATASTORE",
    "CREATE",
    "PROCESS",
];
const UNSUPPORTED: [&str; 9] = [
    "REMAP",
    "#INCLUDE",
    "#DEFINE",
    "RDBMS",
    "COMMIT",
    "INITIALIZE",
    "INVALID",
    "REDEFINE",
    "DATEFORMAT",
];

impl Parser<'_> {
    pub fn commands(mut self) -> Checked<Commands> {
        let (mut commands, mut group) = (Commands::default(), None);
        while self.kind() != Token::End {
            self.command(&mut commands, &mut group)?;
            if self.kind() != Token::End && !self.takes(";") {
                return Err(self.expected("the end of the command", "end the command with ;"));
            }
        }
        match group {
            Some(open) => {
                Err(commands.groups[open].span.fault("this group has no end", "add END GROUP;"))
            }
            None => Ok(commands),
        }
    }

    fn command(&mut self, commands: &mut Commands, group: &mut Option<usize>) -> Checked<()> {
        self.refuse(&UNSUPPORTED, "leave it out; docs/scripts.md lists the commands")?;
        match self.choose(&COMMANDS)? {
            "JOBNAME" => commands.job_name = Some(self.path()?),
            "REPORT" => {
                self.expect("EVERY")?;
                commands.report_every = Some(self.whole_number()?.into()).filter(|&it| it > 0);
            }
            "OPTIONS" => self.options(commands)?,
            "DECLARE" => {
                let (name, length) = (self.name()?, self.whole_number()?);
                let has_value = matches!(self.kind(), Token::Text | Token::Number);
                let initial = has_value.then(|| self.take()).transpose()?;
                commands.variables.push(Variable { name, length, initial });
            }
            "BEGIN" if group.is_none() => {
                self.expect("GROUP")?;
                *group = Some(commands.groups.len());
                commands.groups.push(self.name()?);
            }
            "END" if group.take().is_some() => self.expect("GROUP")?,
            "BEGIN" | "END" => {
                let fix = "give each BEGIN GROUP one END GROUP, before the next begins";
                return Err(self.last.fault("this has no partner", fix));
            }
            "DESCRIPTION" => commands.descriptions.push(self.description(*group)?),
            "DATASTORE" => {
                let datastore = self.datastore(&mut commands.idle)?;
                commands.datastores.push(datastore);
            }
            "CREATE" => {
                self.choose(&["PROC", "PROCEDURE"])?;
                let name = self.name()?;
                self.expect("AS")?;
                let (body, source) = self.select()?;
                commands.procedures.push(Procedure { name, body, source });
            }
            _ if commands.process.is_some() => {
                return Err(self.last.fault("a script has one PROCESS", "join the two"));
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

    fn description(&mut self, group: Option<usize>) -> Checked<Description> {
        let fix = "describe the table with CREATE TABLE, as DESCRIPTION SQLDDL";
        self.refuse(&["COBOL", "IMSDBD", "IMS", "PLI", "DTD"], fix)?;
        self.choose(&["DB2SQL", "ORASQL", "SQLDDL"])?;
        let path = self.path()?;
        self.expect("AS")?;
        let (alias, key) = (self.name()?, Vec::new());
        let mut description = Description { path, alias, group, key, topic: None, subject: None };
        loop {
            if self.takes("KEY") {
                self.expect("IS")?;
                description.key = self.list(Self::name)?;
            } else if self.takes("TOPIC") {
                description.topic = Some(self.path()?);
            } else if self.takes("SUBJECT") {
                description.subject = Some(self.path()?);
            } else {
                return Ok(description);
            }
        }
    }

    fn datastore(&mut self, idle: &mut Vec<Name>) -> Checked<Datastore> {
        let url = self.path()?;
        self.expect("OF")?;
        let unsupported = ["IMSCDC", "IMSDB", "VSAMCDC", "VSAM", "BINARY", "DELIMITED", "XML"];
        self.refuse(
            &unsupported,
            "use UTSCDC for the source; JSON, AVRO or RELATIONAL for a target",
        )?;
        let kind = match self.choose(&["UTSCDC", "JSON", "AVRO", "RELATIONAL"])? {
            "UTSCDC" => Kind::Changes,
            "JSON" => Kind::Json,
            "AVRO" => Kind::Avro,
            _ => Kind::Relational,
        };
        self.expect("AS")?;
        let (name, groups, descriptions) = (self.name()?, Vec::new(), Vec::new());
        let mut store = Datastore { url, kind, name, groups, descriptions, is_for_insert: false };
        loop {
            let start = self.span();
            self.refuse(&["KEY"], "put KEY IS on the DESCRIPTION")?;
            if self.takes("DESCRIBED") {
                self.expect("BY")?;
                let is_group = self.takes("GROUP");
                let names = if is_group { &mut store.groups } else { &mut store.descriptions };
                names.extend(self.list(Self::name)?);
            } else if self.takes("FOR") {
                store.is_for_insert = self.choose(&["INSERT", "CHANGE"])? == "INSERT";
            } else if self.takes("ACCEPT") {
                self.expect("ALL")?;
                idle.push(Name { text: "ACCEPT ALL".to_owned(), span: start });
            } else {
                return Ok(store);
            }
        }
    }
}
