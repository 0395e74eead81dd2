//! What the value types share: parsing errors, and their forms as text.

use std::borrow::Cow;

/// A value that could not be parsed. The message names the value and what was expected.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

impl Invalid {
    pub(crate) fn new(text: &str, why: &str) -> Self {
        let shown: String = text.chars().take(80).collect();
        Self(format!("{shown:?} {why}"))
    }
}

/// Whether it is a control or direction-changing character.
pub fn is_hidden(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` with hidden characters escaped, safe for a terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_hidden) {
        return text.into();
    }
    let mut out = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if is_hidden(c) { out.extend(c.escape_default()) } else { out.push(c) }
    }
    out.into()
}

/// The trimmed lines of a file that people edit, with their numbers, leaving out blank ones and `#` comments.
pub fn lines(text: &str) -> impl Iterator<Item = (&str, usize)> {
    let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
    lines.map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty() && !line.starts_with('#'))
}

pub(crate) struct Parse<T>(pub std::marker::PhantomData<T>);

impl<T: std::str::FromStr<Err = Invalid>> serde::de::Visitor<'_> for Parse<T> {
    type Value = T;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }
}

/// Makes a type a string in JSON, through `Display` and `FromStr`. Binary formats get `$raw`, which needs no parsing.
macro_rules! text_serde {
    ([$($generics:tt)*] $type:ty, $raw:ty, $to:expr, $from:expr) => {
        impl<$($generics)*> serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
                if out.is_human_readable() { out.collect_str(self) } else { ($to)(self, out) }
            }
        }

        impl<'de, $($generics)*> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                if input.is_human_readable() {
                    return input.deserialize_str($crate::text::Parse(std::marker::PhantomData));
                }
                let value: Option<Self> = ($from)(<$raw>::deserialize(input)?);
                value.ok_or_else(|| serde::de::Error::custom("malformed value"))
            }
        }

        impl<$($generics)*> utoipa::PartialSchema for $type {
            fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
                <String as utoipa::PartialSchema>::schema()
            }
        }

        impl<$($generics)*> utoipa::ToSchema for $type {}
    };
    ($type:ty) => {
        text_serde!([] $type, &str, |v: &Self, out: S| out.collect_str(v), |raw: &str| raw.parse().ok());
    };
}

/// Defines an enum whose variants have fixed names that users see.
#[macro_export]
macro_rules! codes {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $code:tt,)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
        pub enum $name { $($(#[$variant_doc])* #[serde(rename = $code)] $variant,)* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn code(self) -> &'static str {
                match self { $(Self::$variant => $code,)* }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.pad(self.code())
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::Invalid;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                Self::ALL.iter().copied().find(|v| v.code().eq_ignore_ascii_case(text)).ok_or_else(|| {
                    $crate::Invalid(format!("{text:?} is not one of: {}", [$($code),*].join(", ")))
                })
            }
        }
    };
}
