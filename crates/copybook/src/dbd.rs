//! An IMS database description.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dbd {
    pub name: String,
    /// In hierarchical order, so each comes after its parent.
    pub segments: Vec<Segment>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Segment {
    pub name: String,
    pub line: usize,
    /// A position in [`Dbd::segments`].
    pub parent: Option<usize>,
    /// The greatest length, in bytes.
    pub length: usize,
    pub sequence_field: Option<SequenceField>,
}

/// The bytes that order a segment among its parent's children.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SequenceField {
    pub name: String,
    /// From 0.
    pub offset: usize,
    pub length: usize,
    pub is_unique: bool,
}
