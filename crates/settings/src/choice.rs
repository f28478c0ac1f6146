//! Settings whose value is one of a few words, read as an enum.

/// An enum with a word for each variant. [`choices!`](crate::choices) implements it.
pub trait Choice: Copy {
    fn named(name: &str) -> Option<Self>;
}

/// Defines an enum for a setting's choices, so that a match on them can be exhaustive.
///
/// Give the enum's `NAMES` to [`Kind::Choice`](crate::Kind::Choice), and read the value with
/// [`Settings::choice`](crate::Settings::choice).
#[macro_export]
macro_rules! choices {
    ($(#[$meta:meta])* $visibility:vis enum $name:ident {
        $($(#[$variant_meta:meta])* $variant:ident = $word:literal),+ $(,)?
    }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        $visibility enum $name {
            $($(#[$variant_meta])* $variant),+
        }

        impl $name {
            pub const NAMES: &[&str] = &[$($word),+];
        }

        impl $crate::Choice for $name {
            fn named(name: &str) -> Option<Self> {
                match name {
                    $($word => Some(Self::$variant),)+
                    _ => None,
                }
            }
        }
    };
}

#[cfg(test)]
mod tests {
    use crate::{Kind, Setting, Settings};

    choices! {
        enum Speed { Slow = "slow", Fast = "very-fast" }
    }

    const SPEED: Setting =
        Setting { key: "speed", kind: Kind::Choice(Speed::NAMES), default: "slow", help: "" };

    #[test]
    fn a_choice_is_the_given_word_or_the_default() {
        let read = |pairs| Settings::from_pairs(&[SPEED], pairs).map(|it| it.choice(&SPEED)).ok();
        assert_eq!(read(&[]), Some(Speed::Slow));
        assert_eq!(read(&[("speed", "very-fast")]), Some(Speed::Fast));
        assert_eq!(read(&[("speed", "fast")]), None);
    }
}
