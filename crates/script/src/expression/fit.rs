//! Moving a value from one type to another without changing it.

use std::borrow::Cow;
use std::iter::repeat_n;

use afterimage_model::Type;

#[derive(Clone, Copy)]
pub struct Fit {
    is_padded: bool,
    ty: Type,
}

impl Fit {
    pub fn new(from: Type, to: Type) -> Self {
        Self { is_padded: matches!(from, Type::Char(_)), ty: to }
    }

    /// `None` if every value is already spelled as `to` would have it.
    pub fn between(from: Type, to: Type) -> Option<Self> {
        let scale = |ty| if let Type::Decimal(Some(digits)) = ty { digits.scale } else { 0 };
        let is_padded = matches!(from, Type::Char(_));
        let is_needless = match to {
            Type::Text(None) | Type::Untyped => !is_padded,
            Type::Decimal(Some(_)) => from.fits_in(to) && scale(from) == scale(to),
            _ => from.fits_in(to),
        };
        (!is_needless).then_some(Self { is_padded, ty: to })
    }

    /// The error says why the type cannot hold the value.
    pub fn apply(self, text: &str) -> Result<Cow<'_, str>, String> {
        let drops_spaces = self.is_padded || matches!(self.ty, Type::Char(_));
        let bare = if drops_spaces { text.trim_end_matches(' ') } else { text };
        let spelled = self.ty.canonical(bare).map_err(|misfit| misfit.explain(bare, self.ty))?;
        let Type::Char(length) = self.ty else { return Ok(spelled) };
        let spaces = length as usize - bare.chars().count();
        Ok(match text.get(..bare.len() + spaces) {
            Some(padded) => padded.into(),
            None => bare.chars().chain(repeat_n(' ', spaces)).collect(),
        })
    }
}
