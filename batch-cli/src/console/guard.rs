//! Who is answered at all, and what a browser may do with the answer.

use std::{
    fs,
    io::{ErrorKind, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
    sync::Arc,
};

use axum::{
    extract::{Request, State},
    http::{HeaderName, HeaderValue, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use batch_core::{Error, Result};
use subtle::ConstantTimeEq;

use super::session::Session;

const SHORTEST_TOKEN: usize = 32;

/// A name that resolves to this machine may still be a stranger's. The port is free, for tunnels.
const OWN_NAMES: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];

const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    // With no-referrer, a browser would give the origin of our own forms as null.
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("cache-control", "no-store"),
];

pub(super) struct Guard {
    token: String,
    session: Session,
}

/// How a request shows that its sender has the token.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Proof {
    Address,
    Bearer,
    Session,
}

impl Guard {
    pub(super) fn new(token_file: Option<&Path>) -> Result<Self> {
        let mut bytes = [0; 24];
        getrandom::fill(&mut bytes)
            .map_err(|error| Error::failed(format!("cannot draw a token: {error}")))?;
        let drawn = hex::encode(bytes);
        let token = token_file.map_or(Ok(drawn.clone()), |path| kept_token(path, &drawn))?;
        Ok(Self { session: Session::of(&token), token })
    }

    pub(super) fn token(&self) -> &str {
        &self.token
    }

    fn proof(&self, request: &Request) -> Option<Proof> {
        let values =
            |name| request.headers().get_all(name).into_iter().filter_map(|it| it.to_str().ok());
        let in_address = request.uri().query().unwrap_or_default().split('&');
        let in_address =
            in_address.filter_map(|pair| Some((Proof::Address, pair.strip_prefix("token=")?)));
        let bearer = values(header::AUTHORIZATION).filter_map(|value| {
            let (scheme, token) = value.split_once(' ')?;
            scheme.eq_ignore_ascii_case("bearer").then_some((Proof::Bearer, token.trim()))
        });
        let mut offered = in_address.chain(bearer);
        let right = offered.find(|(_, token)| token.as_bytes().ct_eq(self.token.as_bytes()).into());
        right.map(|(proof, _)| proof).or_else(|| {
            let has_prefix = self.session.strip_prefix(request.uri()).is_some();
            (has_prefix && self.session.has_cookie(request.headers())).then_some(Proof::Session)
        })
    }

    fn admit(&self, request: &Request) -> Result<Proof, (StatusCode, &'static str)> {
        let value = |name| request.headers().get(name).map(|it| it.to_str().unwrap_or_default());
        let host = value(header::HOST).unwrap_or_default();
        let port = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
        if !OWN_NAMES.contains(&port.map_or(host, |(name, _)| name)) {
            return Err((StatusCode::FORBIDDEN, "Reach this server as 127.0.0.1 or localhost.\n"));
        }
        let proof = self.proof(request).ok_or((
            StatusCode::UNAUTHORIZED,
            "Open the address that the server printed when it started, with its token.\n",
        ))?;
        let is_own = match value(header::ORIGIN) {
            Some(origin) => origin.strip_prefix("http://") == Some(host),
            // A browser adds a cookie unasked, but whoever sends the token has meant to.
            None => request.method().is_safe() || proof != Proof::Session,
        };
        is_own
            .then_some(proof)
            .ok_or((StatusCode::FORBIDDEN, "The request comes from another site.\n"))
    }
}

/// The token in a file. If there is no such file, it is made with `drawn`, for this user alone.
fn kept_token(path: &Path, drawn: &str) -> Result<String> {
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
    Ok(token.to_owned())
}

pub(super) async fn check(
    State(guard): State<Arc<Guard>>,
    mut request: Request,
    next: Next,
) -> Response {
    let admitted = guard.admit(&request);
    if let Some(uri) = guard.session.strip_prefix(request.uri()) {
        *request.uri_mut() = uri;
    }
    let mut response = match admitted {
        Ok(Proof::Bearer) => next.run(request).await,
        Ok(Proof::Address | Proof::Session) => guard.session.attach(next.run(request).await).await,
        Err(refusal) => refusal.into_response(),
    };
    let (is_unauthorized, headers) =
        (response.status() == StatusCode::UNAUTHORIZED, response.headers_mut());
    for (name, value) in HEADERS {
        headers.insert(HeaderName::from_static(name), HeaderValue::from_static(value));
    }
    if is_unauthorized {
        headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response
}
