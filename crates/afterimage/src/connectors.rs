//! Makes the source and the target that the settings name.

use afterimage_engine::transport::{Inbox, Outbox};
use afterimage_engine::{Endpoints, Options, Source, Target};
use afterimage_feed::{Decoders, FeedSource, FeedTarget};
use afterimage_file::FileInbox;
use afterimage_formats::{MAX_MESSAGE_BYTES, SCHEMA, Schemas};
use afterimage_model::message::Encoder;
use afterimage_model::{Error, Result, Transform};
use afterimage_settings::Settings;

use crate::definitions;
use crate::endpoint::Endpoint;
use crate::job::Reshaping;
use crate::settings::{SOURCE, TARGET};

pub struct Connectors<'a> {
    settings: &'a Settings,
    name: &'a str,
    target: Endpoint<'a>,
    schemas: Schemas,
    reshaping: Option<&'a Reshaping>,
}

impl<'a> Connectors<'a> {
    pub fn new(settings: &'a Settings, options: &'a Options) -> Result<Self> {
        Endpoint::from_setting(settings, &SOURCE)?;
        Self::without_source(settings, options)
    }

    /// For a command that needs only the target.
    pub fn without_source(settings: &'a Settings, options: &'a Options) -> Result<Self> {
        let target = Endpoint::from_setting(settings, &TARGET)?;
        #[cfg_attr(not(feature = "registry"), expect(unused_mut))]
        let mut schemas = definitions::in_files(settings, &SCHEMA)?;
        #[cfg(feature = "registry")]
        {
            schemas.registry = afterimage_registry::from_settings(settings)?;
        }
        Ok(Self { settings, name: &options.name, target, schemas, reshaping: None })
    }

    pub fn reshaped(self, reshaping: &'a Reshaping) -> Self {
        Self { reshaping: Some(reshaping), ..self }
    }

    pub fn is_reshaped(&self) -> bool {
        self.reshaping.is_some_and(|it| it.recipe.is_some())
    }

    fn source_endpoint(&self) -> Result<Endpoint<'a>> {
        Endpoint::from_setting(self.settings, &SOURCE)
    }

    pub fn decoders(&self) -> Decoders {
        let (settings, schemas) = (self.settings.clone(), self.schemas.clone());
        Box::new(move || afterimage_formats::decoder(&settings, &schemas))
    }

    /// Finds the mistakes that neither end would see by itself, or only after changing something.
    pub fn check(&self) -> Result<()> {
        if self.ends_are_the_same()? {
            return Err(Error::usage("SOURCE and TARGET are the same, or overlap")
                .fix("name another target"));
        }
        if let Endpoint::Kafka(_) | Endpoint::Jms(_) | Endpoint::Messages(_) = self.target {
            self.encoder()?;
        }
        match self.source_endpoint()? {
            Endpoint::Messages(path) => {
                FileInbox::new(path, afterimage_formats::framers(self.settings)).check()
            }
            _ => Ok(()),
        }
    }

    /// A reload would then clear the source's own tables, and a folder would grow with each run.
    fn ends_are_the_same(&self) -> Result<bool> {
        match (self.source_endpoint()?, self.target) {
            #[cfg(feature = "mysql")]
            (Endpoint::MySql(source), Endpoint::MySql(target)) => {
                afterimage_mysql::is_same_database(source, target)
            }
            #[cfg(feature = "postgres")]
            (Endpoint::Postgres(source), Endpoint::Postgres(target)) => {
                afterimage_postgres::is_same_database(source, target)
            }
            (Endpoint::Sqlite(source), Endpoint::Sqlite(target)) => {
                afterimage_sqlite::is_same_database(source, target)
            }
            (Endpoint::Messages(source), Endpoint::Messages(target)) => {
                let places = std::path::absolute(source).ok().zip(std::path::absolute(target).ok());
                Ok(target != "-"
                    && places.is_some_and(|(source, target)| target.starts_with(source)))
            }
            (source, target) => Ok(source == target),
        }
    }

    pub fn writes_to_standard_output(&self) -> bool {
        self.target == Endpoint::Messages("-".as_ref())
    }

    fn feed_source(&self, inbox: impl Inbox + 'static) -> Result<Box<dyn Source>> {
        Ok(Box::new(FeedSource { inbox: Box::new(inbox), decoders: self.decoders() }))
    }

    fn feed_target(&self, outbox: Box<dyn Outbox>) -> Result<Box<dyn Target>> {
        Ok(Box::new(FeedTarget::new(self.encoder()?, outbox)))
    }

    /// An Avro file carries its own schema, and a broker's messages need a registry for it.
    fn encoder(&self) -> Result<Box<dyn Encoder>> {
        let is_file = matches!(self.target, Endpoint::Messages(_));
        if is_file || !afterimage_formats::is_avro(self.settings) {
            return afterimage_formats::encoder(self.settings);
        }
        let registry = self.schemas.registry.clone().ok_or_else(|| {
            Error::usage("Avro on a broker needs a schema registry").fix(
                if cfg!(feature = "registry") {
                    "set sqdata.registry to its URL"
                } else {
                    "build with --features registry"
                },
            )
        })?;
        afterimage_formats::framed_avro_encoder(self.settings, registry)
    }
}

impl Endpoints for Connectors<'_> {
    fn source(&self) -> Result<Box<dyn Source>> {
        match self.source_endpoint()? {
            #[cfg(feature = "postgres")]
            Endpoint::Postgres(url) => Ok(Box::new(afterimage_postgres::PostgresSource::connect(
                url,
                self.name,
                self.settings,
            )?)),
            Endpoint::Sqlite(path) => afterimage_sqlite::source(path, self.name, self.settings),
            #[cfg(feature = "kafka")]
            Endpoint::Kafka(url) => self.feed_source(afterimage_kafka::KafkaInbox::connect(
                url,
                self.name,
                self.settings,
            )?),
            #[cfg(feature = "mysql")]
            Endpoint::MySql(url) => afterimage_mysql::source(url, self.name, self.settings),
            #[cfg(feature = "jms")]
            Endpoint::Jms(url) => {
                self.feed_source(afterimage_jms::JmsInbox::connect(url, self.name, self.settings)?)
            }
            Endpoint::Trail(folder) => afterimage_trail::source(folder, self.name, self.settings),
            Endpoint::Messages(path) => {
                self.feed_source(FileInbox::new(path, afterimage_formats::framers(self.settings)))
            }
            #[allow(unreachable_patterns, reason = "a build may leave out a connector")]
            other => Err(other.left_out()),
        }
    }

    fn target(&self) -> Result<Box<dyn Target>> {
        match self.target {
            #[cfg(feature = "postgres")]
            Endpoint::Postgres(url) => afterimage_postgres::target(url, self.name, self.settings),
            #[cfg(feature = "mysql")]
            Endpoint::MySql(url) => afterimage_mysql::target(url, self.name, self.settings),
            #[cfg(feature = "kafka")]
            Endpoint::Kafka(url) => {
                let outbox = afterimage_kafka::KafkaOutbox::connect(url, self.name, self.settings)?;
                let topics = self.reshaping.map(|it| it.topics.clone()).unwrap_or_default();
                self.feed_target(Box::new(outbox.with_topics(topics)))
            }
            #[cfg(feature = "jms")]
            Endpoint::Jms(url) => self.feed_target(Box::new(afterimage_jms::JmsOutbox::connect(
                url,
                self.name,
                self.settings,
            )?)),
            Endpoint::Sqlite(path) => afterimage_sqlite::target(path, self.name, self.settings),
            Endpoint::Trail(folder) => afterimage_trail::target(folder, self.name, self.settings),
            Endpoint::Messages(path) => {
                let size_limit = self.settings.count(&MAX_MESSAGE_BYTES);
                self.feed_target(afterimage_file::outbox(path, self.name, size_limit)?)
            }
            #[allow(unreachable_patterns, reason = "a build may leave out a connector")]
            other => Err(other.left_out()),
        }
    }

    fn transform(
        &self,
        state: Option<&str>,
        options: &Options,
    ) -> Result<Option<Box<dyn Transform>>> {
        let recipe = self.reshaping.and_then(|it| it.recipe.as_ref());
        recipe
            .map(|recipe| recipe.start(state, options.reload.as_ref(), options.accept_gap))
            .transpose()
    }

    fn has_memory(&self) -> bool {
        self.reshaping.and_then(|it| it.recipe.as_ref()).is_some_and(|it| it.has_memory())
    }

    fn needs_whole_rows(&self) -> Option<&'static str> {
        self.reshaping?.needs_whole_rows
    }
}
