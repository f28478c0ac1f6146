//! Records that hold groups and arrays, as tables.

use afterimage_settings::Setting;

pub(crate) const SETTINGS: &[Setting] = &[];
