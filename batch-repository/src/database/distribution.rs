//! Where Debian and Red Hat keep the files that libpq looks for.
//!
//! A distribution compiles these places into its libpq. The bundled one looks in `/tmp` and under
//! `/usr/local`. A place is filled in only where the URL, the service and the environment name none.
#![allow(unsafe_code)]

use std::{
    collections::HashMap,
    env,
    ffi::{CStr, CString, c_char},
    fs,
    path::Path,
};

use super::url::Url;

/// Where libpq looks for sockets unless it was built otherwise.
const UPSTREAM_SOCKET_FOLDER: &str = "/tmp";
const SOCKET_FOLDER: &str = "/var/run/postgresql";

/// The system's certificates on Debian, and on Red Hat.
const CERTIFICATE_FILES: [&str; 2] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem"];

/// The folder of `pg_service.conf` on Debian, in PostgreSQL's own packages for Red Hat, and on Red Hat.
const SERVICE_FOLDERS: [&str; 3] = ["/etc/postgresql-common", "/etc/sysconfig/pgsql", "/etc"];

/// Lets libpq find the distribution's `pg_service.conf`, by setting `PGSYSCONFDIR` if it is not set.
///
/// Call it first in `main`. libpq has no other way to be told, and the environment cannot be changed
/// safely beside other threads, so it does nothing once the process has a second thread.
pub fn use_system_services() {
    let has_services = |folder: &&str| Path::new(folder).join("pg_service.conf").exists();
    if env::var_os("PGSYSCONFDIR").is_none()
        && let Some(folder) = SERVICE_FOLDERS.into_iter().find(has_services)
        && fs::read_dir("/proc/self/task").is_ok_and(|threads| threads.count() == 1)
    {
        // SAFETY: this is the only thread, so no other reads the environment.
        unsafe { env::set_var("PGSYSCONFDIR", folder) };
    }
}

/// The URL with the distribution's socket folder and certificates, where it needs them.
pub(super) fn complete(url: &Url) -> Url {
    let mut url = url.clone();
    let Some(resolved) = Resolved::of(&url) else { return url };
    if resolved.needs_socket_folder() {
        url = url.with("host", SOCKET_FOLDER);
        // libpq takes `localhost` in the password file to mean its own default folder, and no other.
        if !resolved.password.is_empty() {
            url = url.with("password", &resolved.password);
        }
    }
    if resolved.needs_certificates()
        && let Some(file) = CERTIFICATE_FILES.into_iter().find(|file| Path::new(file).exists())
    {
        url = url.with("sslrootcert", file).with("sslmode", "verify-full");
    }
    url
}

/// What libpq makes of a URL, together with the service, the environment and the password file.
struct Resolved {
    options: HashMap<String, String>,
    /// The host that it would connect to, which may be its default.
    host: String,
    password: Vec<u8>,
}

impl Resolved {
    fn of(url: &Url) -> Option<Self> {
        // libpq refuses this value after it has resolved all others, and before it connects.
        let url = CString::new(url.with("target_session_attrs", "no-connection").expose()).ok()?;
        // SAFETY: the connection and its options are ours until they are freed, and all texts are
        // copied before then. The options end with a null keyword. These functions accept null.
        unsafe {
            let bytes = |text: *const c_char| {
                if text.is_null() { Vec::new() } else { CStr::from_ptr(text).to_bytes().to_vec() }
            };
            let text = |text: *const c_char| String::from_utf8_lossy(&bytes(text)).into_owned();
            let connection = pq_sys::PQconnectStart(url.as_ptr());
            let (first, mut options) = (pq_sys::PQconninfo(connection), HashMap::new());
            let mut next = first;
            while let Some(option) = next.as_ref().filter(|option| !option.keyword.is_null()) {
                options.insert(text(option.keyword), text(option.val));
                next = next.add(1);
            }
            let host = text(pq_sys::PQhost(connection));
            let password = bytes(pq_sys::PQpass(connection));
            pq_sys::PQconninfoFree(first);
            pq_sys::PQfinish(connection);
            Some(Self { options, host, password })
        }
    }

    fn option(&self, name: &str) -> &str {
        self.options.get(name).map_or("", String::as_str)
    }

    /// A server that was built from source has its socket in `/tmp`, even on these distributions.
    fn needs_socket_folder(&self) -> bool {
        let socket = format!(".s.PGSQL.{}", self.option("port"));
        let has_socket = |folder| Path::new(folder).join(&socket).exists();
        self.option("host").is_empty()
            && self.host == UPSTREAM_SOCKET_FOLDER
            && Path::new(SOCKET_FOLDER).is_dir()
            && (has_socket(SOCKET_FOLDER) || !has_socket(UPSTREAM_SOCKET_FOLDER))
    }

    /// With a weaker `sslmode`, `system` stays in place, so that libpq refuses it.
    fn needs_certificates(&self) -> bool {
        self.option("sslrootcert") == "system"
            && self.option("sslmode") == "verify-full"
            && ["SSL_CERT_FILE", "SSL_CERT_DIR"].iter().all(|name| env::var_os(name).is_none())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolved(rest: &str) -> Resolved {
        Resolved::of(&Url::parse(rest).unwrap()).unwrap()
    }

    #[test]
    fn only_a_full_check_against_the_system_takes_its_certificates() {
        let is_overridden =
            ["SSL_CERT_FILE", "SSL_CERT_DIR"].iter().any(|name| env::var_os(name).is_some());
        let needs = |query| resolved(&format!("db.test/shop?{query}")).needs_certificates();
        assert_eq!(needs("sslrootcert=system&sslmode=verify-full"), !is_overridden);
        assert!(!needs("sslrootcert=system&sslmode=require"));
        assert!(!needs("sslrootcert=own.pem&sslmode=verify-full"));
    }

    #[test]
    fn an_added_value_reaches_libpq_unchanged() {
        let password = b"a&b=c %41/@\xff";
        let url = Url::parse("db.test/shop?sslmode=require&").unwrap().with("password", password);
        assert_eq!(Resolved::of(&url).unwrap().password, password);
    }
}
