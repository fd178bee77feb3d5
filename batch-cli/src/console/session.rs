//! How a browser proves that it has been given the token.
//!
//! A browser sends a cookie to every port of its host, so a cookie alone must not grant access. A
//! session therefore has two secrets: a prefix of each page's path, and a cookie. Another server on
//! this host never sees the prefix, and a copied address lacks the cookie.

use axum::{
    body::{self, Body},
    http::{HeaderMap, HeaderValue, StatusCode, Uri, header},
    response::{IntoResponse, Response},
};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

const COOKIE: &str = "batchctl";

/// The attributes in which pages have addresses. Their text cannot imitate one, since it is escaped.
const ADDRESS_ATTRIBUTES: [&str; 3] = ["href", "src", "action"];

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
        let is_own = bool::from(prefix.as_bytes().ct_eq(self.prefix.as_bytes()));
        if is_own && rest.starts_with('/') { rest.parse().ok() } else { None }
    }

    pub(super) fn has_cookie(&self, headers: &HeaderMap) -> bool {
        let values = headers.get_all(header::COOKIE).into_iter().filter_map(|it| it.to_str().ok());
        let mut cookies = values.flat_map(|value| value.split(';'));
        cookies.any(|cookie| cookie.trim().as_bytes().ct_eq(self.cookie.as_bytes()).into())
    }

    /// Sets the cookie, and puts the prefix before each address that the response leads to.
    pub(super) async fn attach(&self, response: Response) -> Response {
        let Self { prefix, cookie } = self;
        let (mut head, mut body) = response.into_parts();
        let value = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
        let is_page = value(header::CONTENT_TYPE).is_some_and(|it| it.starts_with("text/html"));
        let location = value(header::LOCATION).map(|path| format!("{prefix}{path}"));
        let cookie = format!("{cookie}; Path={prefix}/; HttpOnly; SameSite=Strict");
        for (name, value) in [(header::LOCATION, location), (header::SET_COOKIE, Some(cookie))] {
            if let Some(value) = value.and_then(|value| HeaderValue::try_from(value).ok()) {
                head.headers.insert(name, value);
            }
        }
        if is_page {
            let Ok(page) = body::to_bytes(body, usize::MAX).await else {
                return StatusCode::INTERNAL_SERVER_ERROR.into_response();
            };
            let mut page = String::from_utf8_lossy(&page).into_owned();
            for name in ADDRESS_ATTRIBUTES {
                page = page.replace(&format!(" {name}=\"/"), &format!(" {name}=\"{prefix}/"));
            }
            head.headers.remove(header::CONTENT_LENGTH);
            body = Body::from(page);
        }
        Response::from_parts(head, body)
    }
}
