//! Options that are one of a few words.

/// Implements `FromStr` and `Display` with the words that serde uses, so that a flag, a job file
/// and a manifest all spell a choice alike.
macro_rules! from_serde_names {
    ($($choice:ty),*) => {$(
        impl std::str::FromStr for $choice {
            type Err = batch_core::Error;

            fn from_str(word: &str) -> batch_core::Result<Self> {
                use serde::de::{Deserialize, IntoDeserializer, value::Error};
                Self::deserialize(word.to_lowercase().into_deserializer())
                    .map_err(|error: Error| batch_core::Error::invalid(error.to_string()))
            }
        }

        impl std::fmt::Display for $choice {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    )*};
}

pub(crate) use from_serde_names;
