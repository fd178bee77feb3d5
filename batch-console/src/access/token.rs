//! The secret that grants access to the console.

use std::{
    fs,
    io::{ErrorKind, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use batch_core::{Error, Result};

const SHORTEST_TOKEN: usize = 32;

/// The secret that each request must carry, as `?token=` or as `Authorization: Bearer`. Whoever has
/// it can read every reject and changed value, and can act on instances.
#[derive(Clone)]
pub struct Token(String);

impl Token {
    /// Draws a new token from the operating system's random source.
    pub fn random() -> Result<Self> {
        let mut bytes = [0; 24];
        getrandom::fill(&mut bytes)
            .map_err(|error| Error::failed(format!("cannot draw a token: {error}")))?;
        Ok(Self(hex::encode(bytes)))
    }

    /// Reads the token in a file. A missing file is created with a random token, for this user alone.
    pub fn from_file(path: &Path) -> Result<Self> {
        let Self(drawn) = Self::random()?;
        let created = fs::File::options().write(true).create_new(true).mode(0o600).open(path);
        let text = match created.and_then(|mut file| writeln!(file, "{drawn}")) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
            _ => fs::read_to_string(path),
        };
        let place = format!("the token file {}", path.display());
        let text = text.map_err(|error| Error::invalid(format!("cannot use {place}: {error}")))?;
        let token = text.trim();
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        if token.len() < SHORTEST_TOKEN || !token.bytes().all(is_plain) {
            let message =
                format!("{place} must hold at least {SHORTEST_TOKEN} letters, digits, - and _");
            return Err(Error::invalid(message).with_hint("remove it, and a new one is written"));
        }
        Ok(Self(token.to_owned()))
    }

    /// The token's text, to print or to put into an address.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}
