//! How a browser proves that it has been given the token.
//!
//! A browser sends a cookie to every port of its host, so a cookie alone must not grant access. A
//! session therefore has two secrets: a prefix of each page's path, and a cookie. Another server on
//! this host never sees the prefix, and a copied address lacks the cookie.

use axum::{
    http::{HeaderMap, HeaderValue, Uri, header},
    response::Response,
};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::link;

const COOKIE: &str = "batchctl";

pub(super) struct Session {
    /// A slash and one segment.
    prefix: String,
    /// The cookie's name and value.
    cookie: String,
}

impl Session {
    /// Both secrets are digests of the token, so that an open page lasts as long as the token does.
    pub(super) fn of(token: &str) -> Self {
        let secret = |purpose| hex::encode(&Sha256::digest(format!("{purpose} {token}"))[..16]);
        Self {
            prefix: format!("/{}", secret("path")),
            cookie: format!("{COOKIE}={}", secret("cookie")),
        }
    }

    /// The address without the session's prefix, if it has that prefix.
    pub(super) fn strip_prefix(&self, uri: &Uri) -> Option<Uri> {
        let (prefix, rest) = uri.path_and_query()?.as_str().split_at_checked(self.prefix.len())?;
        let matches = bool::from(prefix.as_bytes().ct_eq(self.prefix.as_bytes()));
        if matches && rest.starts_with('/') { rest.parse().ok() } else { None }
    }

    pub(super) fn has_cookie(&self, headers: &HeaderMap) -> bool {
        let values =
            headers.get_all(header::COOKIE).into_iter().filter_map(|value| value.to_str().ok());
        let mut cookies = values.flat_map(|value| value.split(';'));
        cookies.any(|cookie| cookie.trim().as_bytes().ct_eq(self.cookie.as_bytes()).into())
    }

    /// Sets the cookie, and puts `mount` and the session's prefix before each address in the response.
    pub(super) async fn attach(&self, mut response: Response, mount: &str) -> Response {
        let base = format!("{mount}{}", self.prefix);
        let cookie = format!("{}; Path={base}/; HttpOnly; SameSite=Strict", self.cookie);
        if let Ok(cookie) = HeaderValue::try_from(cookie) {
            response.headers_mut().insert(header::SET_COOKIE, cookie);
        }
        link::rebase(response, &base).await
    }
}
