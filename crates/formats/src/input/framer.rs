//! The framer that stands before every format's own, and chooses one for each file.

use std::ops::Range;

use afterimage_model::Result;
use afterimage_model::message::{Framer, Message};
use afterimage_settings::Settings;

use super::documents::DocumentFramer;
use super::limits::{MAX_MESSAGE_BYTES, check_size};
use crate::Schemas;
use crate::format::{FORMATS, FileFraming, Format};

pub struct AnyFramer {
    settings: Settings,
    schemas: Schemas,
    /// The file's first bytes, which are held back until they are enough to choose by.
    start: Vec<u8>,
    chosen: Option<Box<dyn Framer>>,
    /// The most input that may wait for a message to end.
    size_limit: usize,
}

impl AnyFramer {
    pub fn new(settings: &Settings, schemas: &Schemas) -> Self {
        let size_limit = settings.count(&MAX_MESSAGE_BYTES);
        let (settings, schemas) = (settings.clone(), schemas.clone());
        Self { settings, schemas, start: Vec::new(), chosen: None, size_limit }
    }

    /// Returns `None` while the file could still turn out to be a container.
    fn choose(&mut self, has_ended: bool) -> Result<Option<Box<dyn Framer>>> {
        let Self { settings, schemas, start, size_limit, .. } = self;
        if let Some(FileFraming::Records(framer)) =
            Format::of_source(settings)?.map(|it| &it.framing)
        {
            return framer(settings, schemas).map(Some);
        }
        for format in FORMATS {
            let FileFraming::Container { magic, framer } = format.framing else { continue };
            if start.starts_with(magic) {
                return framer(settings, schemas).map(Some);
            } else if magic.starts_with(start) && !has_ended {
                return Ok(None);
            }
        }
        // It enforces the limit itself, so as not to count the padding before a message.
        Ok(Some(Box::new(DocumentFramer::new(std::mem::replace(size_limit, usize::MAX)))))
    }
}

impl Framer for AnyFramer {
    fn append(&mut self, block: &[u8], input: &mut Vec<u8>) -> Result<()> {
        if let Some(framer) = &mut self.chosen {
            return framer.append(block, input);
        }
        self.start.extend(block);
        self.chosen = self.choose(block.is_empty())?;
        let Some(framer) = &mut self.chosen else { return Ok(()) };
        let start = std::mem::take(&mut self.start);
        if !start.is_empty() {
            framer.append(&start, input)?;
        }
        if block.is_empty() { framer.append(block, input) } else { Ok(()) }
    }

    fn find(&mut self, input: &[u8], has_ended: bool) -> Result<Option<Range<usize>>> {
        let Some(framer) = &mut self.chosen else { return Ok(None) };
        match framer.find(input, has_ended)? {
            None => check_size(input.len(), self.size_limit).map(|()| None),
            found => Ok(found),
        }
    }

    fn open<'a>(&'a mut self, found: &'a [u8]) -> Result<Message<'a>> {
        self.chosen.as_mut().map_or(Ok(found.into()), |framer| framer.open(found))
    }
}
