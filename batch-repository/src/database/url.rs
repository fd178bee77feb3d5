//! A PostgreSQL URL, split where libpq splits it, so that its password can be kept out of sight.

use batch_core::{Error, Result};
use derive_more::Display;

/// The parameters that tell one database from another. No other is ever shown.
const SHOWN: [&str; 7] = ["host", "hostaddr", "port", "dbname", "user", "service", "options"];

/// The parameters that say how to reach a database safely, and hold no secret.
const SECURITY_OPTIONS: [&str; 24] = [
    "ssl",
    "requiressl",
    "sslmode",
    "sslnegotiation",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "sslcrl",
    "sslcrldir",
    "sslcertmode",
    "sslsni",
    "ssl_min_protocol_version",
    "ssl_max_protocol_version",
    "min_protocol_version",
    "max_protocol_version",
    "requirepeer",
    "krbsrvname",
    "load_balance_hosts",
    "gssencmode",
    "channel_binding",
    "require_auth",
    "passfile",
    "target_session_attrs",
    "connect_timeout",
];

/// Default timeouts for connecting and for a silent peer. The URL's own options override them.
const DEFAULTS: &str = "connect_timeout=10&keepalives_idle=20&keepalives_interval=5\
    &tcp_user_timeout=60000&fallback_application_name=batchctl";

#[derive(Clone, Display)]
#[display("{shown}")]
pub(crate) struct Url {
    full: String,
    shown: String,
    /// The URL without its password, but with connection options such as `sslmode`.
    pub(super) storable: String,
    /// Pieces that libpq quotes when it cannot read them, and that may be part of a password.
    quotable: Vec<String>,
}

impl Url {
    /// Parses the part of a URL that follows the scheme.
    pub(super) fn parse(text: &str) -> Result<Self> {
        let (login, rest) = match text.split_once('@') {
            Some((login, rest)) if !login.contains('/') => (login, rest),
            _ => ("", text),
        };
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let (address, query) = rest.split_once('?').unwrap_or((rest, ""));
        let pairs = query.split('&').filter(|pair| !pair.is_empty());
        let pairs: Option<Vec<_>> = pairs.map(|pair| pair.split_once('=')).collect();

        // Each of these is what a password with a bare / @ ? or & looks like, once it is cut in two.
        let stray_at = |(name, value): &(&str, &str)| {
            name.contains('@') || value.contains('@') && !["user", "password"].contains(name)
        };
        let sound = !login.contains("password=") && !address.contains('@') && has_ports(address);
        let Some(pairs) = pairs.filter(|pairs| sound && !pairs.iter().any(stray_at)) else {
            return Err(Error::invalid("the PostgreSQL URL is malformed").with_hint(
                "write it like postgres://user:password@host:5432/name; \
                 in a password, write @ as %40, / as %2F, ? as %3F and & as %26",
            ));
        };

        let keeping = |names: &[&str]| {
            let kept = pairs.iter().filter(|(name, _)| names.contains(name));
            let query: Vec<_> = kept.map(|(name, value)| format!("{name}={value}")).collect();
            let query = query.join("&");
            let (at, mark) = (separator("@", user), separator("?", &query));
            format!("postgres://{user}{at}{address}{mark}{query}")
        };
        let (shown, storable) =
            (keeping(&SHOWN), keeping(&[&SHOWN[..], &SECURITY_OPTIONS].concat()));

        let values = pairs.iter().map(|(_, value)| *value).chain([password]);
        let after_password = pairs.iter().skip_while(|(name, _)| *name != "password").skip(1);
        let quotable = values
            .filter(|value| value.contains(['%', ' ']))
            .chain(after_password.map(|(name, _)| *name))
            .map(|piece| format!("\"{piece}\""))
            .collect();

        let (at, and) = (separator("@", login), separator("&", query));
        // Without a slash, libpq would take an @ in the query for the end of a login.
        let slash = if address.contains('/') { "" } else { "/" };
        let full = format!("postgres://{login}{at}{address}{slash}?{DEFAULTS}{and}{query}");
        Ok(Self { full, shown, storable, quotable })
    }

    /// Adds a parameter for libpq, which overrides any earlier one and is never shown.
    pub(super) fn with(&self, name: &str, value: impl AsRef<[u8]>) -> Self {
        let encoded: Vec<_> = value.as_ref().iter().map(|byte| format!("%{byte:02X}")).collect();
        let full = format!("{}&{name}={}", self.full.trim_end_matches('&'), encoded.concat());
        Self { full, ..self.clone() }
    }

    /// The full URL with its password. Give it only to libpq.
    pub(super) fn expose(&self) -> &str {
        &self.full
    }

    /// Takes the password out of a message of libpq's.
    pub(super) fn redact(&self, message: &str) -> String {
        let message = message.replace(&self.full, &self.shown);
        self.quotable.iter().fold(message, |message, piece| message.replace(piece, "\"***\""))
    }
}

fn separator(mark: &'static str, part: &str) -> &'static str {
    if part.is_empty() { "" } else { mark }
}

/// Whether all that stands where a port belongs is a number.
fn has_ports(address: &str) -> bool {
    let hosts = address.split('/').next().unwrap_or_default();
    hosts.split(',').all(|host| {
        let past_ipv6 = host.rsplit(']').next().unwrap_or_default();
        past_ipv6.split_once(':').is_none_or(|(_, port)| port.parse::<u16>().is_ok())
    })
}
