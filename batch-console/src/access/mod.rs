//! Decides which requests are answered, and what a browser may do with the answers.
//!
//! A browser sends a cookie to every port of its host, so a cookie alone must not grant access. A
//! session therefore has two secrets: a prefix of each page's path, and a cookie. Another server on
//! this host never sees the prefix, and a copied address lacks the cookie.

mod token;

use std::sync::Arc;

use axum::{
    Router,
    extract::{NestedPath, Request, State},
    http::{HeaderName, HeaderValue, StatusCode, Uri, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

pub use self::token::Token;
use crate::link;

/// The allowed values of `Host`. Any other name that resolves to this machine may be an attacker's.
/// Every port is allowed, so that tunnels work.
const LOCAL_NAMES: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];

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

/// Puts the checks of host, token and origin in front of `routes`.
pub(crate) fn guarded(routes: Router, token: &Token) -> Router {
    // Both secrets are digests of the token, so that an open page lasts as long as the token does.
    let secret =
        |purpose| hex::encode(&Sha256::digest(format!("{purpose} {}", token.as_str()))[..16]);
    let (prefix, cookie) =
        (format!("/{}", secret("path")), format!("batchctl={}", secret("cookie")));
    let guard = Guard { token: token.clone(), prefix, cookie };
    // The guard strips a session's prefix from the path, so it must run before a route is chosen.
    Router::new()
        .fallback_service(routes)
        .layer(middleware::from_fn_with_state(Arc::new(guard), check))
}

struct Guard {
    token: Token,
    /// What a session's paths start with: a slash and one segment.
    prefix: String,
    /// The name and value of a session's cookie.
    cookie: String,
}

/// How a request shows that its sender has the token.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Proof {
    Address,
    Bearer,
    Session,
}

impl Guard {
    fn proof(&self, request: &Request) -> Option<Proof> {
        let values = |name| {
            request.headers().get_all(name).into_iter().filter_map(|value| value.to_str().ok())
        };
        let in_address = request.uri().query().unwrap_or_default().split('&');
        let in_address =
            in_address.filter_map(|pair| Some((Proof::Address, pair.strip_prefix("token=")?)));
        let bearer = values(header::AUTHORIZATION).filter_map(|value| {
            let (scheme, token) = value.split_once(' ')?;
            scheme.eq_ignore_ascii_case("bearer").then_some((Proof::Bearer, token.trim()))
        });
        let right = in_address.chain(bearer).find(|(_, token)| is_same(token, self.token.as_str()));
        right.map(|(proof, _)| proof).or_else(|| {
            let mut cookies = values(header::COOKIE).flat_map(|value| value.split(';'));
            let has_cookie = cookies.any(|cookie| is_same(cookie.trim(), &self.cookie));
            (has_cookie && self.strip_prefix(request.uri()).is_some()).then_some(Proof::Session)
        })
    }

    /// The address without the session's prefix, if it has that prefix.
    fn strip_prefix(&self, uri: &Uri) -> Option<Uri> {
        let (prefix, rest) = uri.path_and_query()?.as_str().split_at_checked(self.prefix.len())?;
        if is_same(prefix, &self.prefix) && rest.starts_with('/') {
            rest.parse().ok()
        } else {
            None
        }
    }

    fn admit(&self, request: &Request) -> Result<Proof, (StatusCode, &'static str)> {
        let value =
            |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
        let host = value(header::HOST).unwrap_or_default();
        let port = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
        if !LOCAL_NAMES.contains(&port.map_or(host, |(name, _)| name)) {
            return Err((StatusCode::FORBIDDEN, "Reach this server as 127.0.0.1 or localhost.\n"));
        }
        let proof = self.proof(request).ok_or((
            StatusCode::UNAUTHORIZED,
            "Open the address that the server printed when it started, with its token.\n",
        ))?;
        let is_same_site = match value(header::ORIGIN) {
            Some(origin) => origin.strip_prefix("http://") == Some(host),
            // A browser sends a cookie on any site's behalf, but never the token.
            None => request.method().is_safe() || proof != Proof::Session,
        };
        is_same_site
            .then_some(proof)
            .ok_or((StatusCode::FORBIDDEN, "The request comes from another site.\n"))
    }
}

/// Compares with a secret, in constant time.
fn is_same(offered: &str, secret: &str) -> bool {
    offered.as_bytes().ct_eq(secret.as_bytes()).into()
}

async fn check(State(guard): State<Arc<Guard>>, mut request: Request, next: Next) -> Response {
    let admitted = guard.admit(&request);
    if let Some(uri) = guard.strip_prefix(request.uri()) {
        *request.uri_mut() = uri;
    }
    let mount = request.extensions().get::<NestedPath>().map_or("", NestedPath::as_str);
    let mount = mount.trim_end_matches('/').to_owned();
    let mut response = match admitted {
        Ok(Proof::Bearer) => link::rebase(next.run(request).await, &mount).await,
        Ok(Proof::Address | Proof::Session) => {
            let (mut response, base) = (next.run(request).await, mount + &guard.prefix);
            let cookie = format!("{}; Path={base}/; HttpOnly; SameSite=Strict", guard.cookie);
            if let Ok(cookie) = HeaderValue::try_from(cookie) {
                response.headers_mut().insert(header::SET_COOKIE, cookie);
            }
            link::rebase(response, &base).await
        }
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
