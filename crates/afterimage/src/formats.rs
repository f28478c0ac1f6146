//! The message formats that the settings choose, for the connectors that carry messages.

use std::path::Path;
use std::sync::Arc;

use afterimage_engine::connector::{Codec, Framing};
use afterimage_engine::inspection::{DryRun, DryRunSink};
use afterimage_engine::transport::{ExtractFiles, MessageSource, MessageTarget};
use afterimage_engine::{Shaping, Source, Target};
use afterimage_extract::ExtractSource;
use afterimage_feed::{Decoders, FeedDryRun, FeedSource, FeedTarget};
use afterimage_formats::nested::NESTED;
use afterimage_formats::{Format, MAX_MESSAGE_BYTES, SCHEMA, Schemas, csv};
use afterimage_model::message::{Encoder, Framers};
use afterimage_model::{Cleaning, Error, Result};
use afterimage_script::settings::CHAR_PADDING;
use afterimage_script::{ConditionCompiler, ScriptSchemas};
use afterimage_settings::{Setting, Settings};

use crate::copy_members;

#[derive(Clone)]
pub struct Formats {
    settings: Settings,
    schemas: Schemas,
    /// What a script's descriptions make of the `--schema` files, for each end.
    described: Option<ScriptSchemas>,
}

impl Formats {
    /// It has no schemas yet, which suits a command that may be about to write the schema file.
    pub fn new(settings: &Settings, cleaning: Option<Arc<dyn Cleaning>>) -> Result<Self> {
        let mut schemas = Schemas::default();
        schemas.cleaning = cleaning;
        schemas.conditions = Some(Arc::new(ConditionCompiler::new(settings)?));
        Ok(Self { settings: settings.clone(), schemas, described: None })
    }

    pub fn described_by(self, described: Option<ScriptSchemas>) -> Self {
        Self { described, ..self }
    }

    pub fn is_described_by_script(&self) -> bool {
        self.described.is_some()
    }

    /// It reads the `--schema` files, and does not contact the registry yet.
    pub fn with_schemas(self) -> Result<Self> {
        let mut schemas = match &self.described {
            Some(described) => described.source.clone(),
            None => read_schemas(&self.settings, &SCHEMA)?,
        };
        schemas.cleaning = self.schemas.cleaning;
        schemas.target_tables = self.schemas.target_tables;
        #[cfg(feature = "registry")]
        {
            schemas.registry = afterimage_registry::from_settings(&self.settings)?;
        }
        Ok(Self { schemas, ..self })
    }

    /// For the CSV files that no `--schema` describes.
    pub fn take_types_from(&mut self, target: impl csv::TargetTables + 'static) {
        self.schemas.target_tables = Some(Arc::new(target));
    }

    /// Its encoder registers no schema.
    fn for_dry_run(&self) -> Result<Self> {
        let formats = self.clone();
        #[cfg(feature = "registry")]
        let formats = {
            let mut formats = formats;
            formats.schemas.registry = afterimage_registry::for_dry_run(&self.settings)?;
            formats
        };
        Ok(formats)
    }

    pub fn has_registry(&self) -> bool {
        self.schemas.registry.is_some()
    }

    pub fn decoders(&self) -> Decoders {
        let Self { settings, schemas, .. } = self.clone();
        Box::new(move || afterimage_formats::decoder(&settings, &schemas))
    }

    fn shaping(&self) -> Shaping {
        let entry = |it: &Setting| (it.key.to_owned(), self.settings.text(it).to_owned());
        [&NESTED, &CHAR_PADDING].map(entry).into()
    }

    pub fn encoder(&self, framing: Framing) -> Result<Box<dyn Encoder>> {
        let mut schemas = self.described.as_ref().map_or(&self.schemas, |it| &it.target).clone();
        schemas.registry.clone_from(&self.schemas.registry);
        let registry = || self.schemas.registry.clone().ok_or_else(no_registry);
        match framing {
            Framing::File => afterimage_formats::encoder(&self.settings, &schemas),
            Framing::Folder => afterimage_formats::folder_encoder(&self.settings, &schemas),
            Framing::Broker => {
                afterimage_formats::broker_encoder(&self.settings, &schemas, registry)
            }
        }
    }
}

/// An Avro file carries its own schema, and a broker's messages need a registry for it.
fn no_registry() -> Error {
    let fix = match cfg!(feature = "registry") {
        true => "set sqdata.registry to its URL",
        false => "build with --features registry",
    };
    Error::usage("Avro on a broker needs a schema registry").fix(fix)
}

impl Codec for Formats {
    fn source(&self, transport: Box<dyn MessageSource>) -> Box<dyn Source> {
        Box::new(FeedSource { transport, decoders: self.decoders(), shaping: self.shaping() })
    }

    fn is_extract(&self, file_name: &str, start: &dyn Fn() -> Vec<u8>) -> bool {
        afterimage_formats::is_extract(&self.settings, file_name, start)
    }

    fn extract_source(&self, files: Box<dyn ExtractFiles>) -> Result<Box<dyn Source>> {
        let Self { settings, schemas, .. } = self.clone();
        let readers = move |file| afterimage_formats::extract_reader(&settings, &schemas, file);
        // A CSV file has no arrays, and whatever wrote it has decided on its padding.
        let has_records = self.schemas.plan().is_some();
        let shaping = if has_records { self.shaping() } else { Shaping::new() };
        Ok(Box::new(ExtractSource::new(files, Box::new(readers), &self.settings, shaping)?))
    }

    fn target(
        &self,
        transport: Box<dyn MessageTarget>,
        framing: Framing,
    ) -> Result<Box<dyn Target>> {
        Ok(Box::new(FeedTarget::new(self.encoder(framing)?, transport)))
    }

    fn dry_run(&self, transport: Box<dyn DryRunSink>, framing: Framing) -> Box<dyn DryRun> {
        let formats = self.clone();
        let encoder = move || formats.for_dry_run()?.encoder(framing);
        Box::new(FeedDryRun::new(Box::new(encoder), transport))
    }

    fn file_ending(&self) -> Result<&'static str> {
        Ok(Format::of_target(&self.settings)?.file_ending)
    }

    fn needs_declarations(&self) -> bool {
        afterimage_formats::needs_declarations(&self.settings)
    }

    fn framers(&self) -> Framers {
        afterimage_formats::framers(&self.settings, &self.schemas)
    }

    fn tie_break(&self) -> fn(&[u8]) -> u64 {
        afterimage_formats::tie_break
    }

    fn max_message_bytes(&self) -> usize {
        self.settings.count(&MAX_MESSAGE_BYTES)
    }
}

/// The tables in the files that `setting` lists.
pub fn read_schemas(settings: &Settings, setting: &Setting) -> Result<Schemas> {
    let mut schemas = read_schema_files(settings, setting)?;
    if setting.key == SCHEMA.key {
        schemas.make_plan(settings)?;
    } else {
        schemas.make_partial_plan(settings)?;
    }
    Ok(schemas)
}

/// As [`read_schemas`], but the copybooks have no tables yet.
pub fn read_schema_files(settings: &Settings, setting: &Setting) -> Result<Schemas> {
    let mut schemas = Schemas::default();
    schemas.conditions = Some(Arc::new(ConditionCompiler::new(settings)?));
    for path in settings.list(setting) {
        add_schema_file(&mut schemas, path, &read_schema_file(path, setting)?)?;
    }
    Ok(schemas)
}

/// The content of a file that `setting` names.
pub fn read_schema_file(path: &str, setting: &Setting) -> Result<Vec<u8>> {
    std::fs::read(path)
        .map_err(|error| Error::usage(format!("cannot read {} {path}: {error}", setting.label())))
}

/// Adds the `content` of the file at `path`, with any members that it copies.
pub fn add_schema_file(schemas: &mut Schemas, path: &str, content: &[u8]) -> Result<()> {
    schemas.add_with_library(path, content, &|member| copy_members::read(Path::new(path), member))
}
