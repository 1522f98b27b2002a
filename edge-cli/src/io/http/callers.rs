//! Keeping out other sites' pages, and other machines where there is no key.

use axum::extract::{Request, State};
use axum::http::{HeaderMap, Version, header};
use axum::middleware::Next;
use axum::response::Response;
use url::{Host, Url};

use super::Refusal;

/// Proxies add these to say whom they speak for.
const PROXY_HEADERS: [&str; 6] = [
    "forwarded",
    "via",
    "x-forwarded-for",
    "x-forwarded-host",
    "x-forwarded-proto",
    "x-real-ip",
];

/// Who may call a server.
#[derive(Clone, Copy, PartialEq)]
pub enum Callers {
    /// Only programs on this machine, by a name for loopback.
    ThisMachine,
    /// Anyone, since the routes ask for a secret.
    Anyone,
}

pub async fn admit(
    State(callers): State<Callers>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let host = request
        .headers()
        .get(header::HOST)
        .and_then(|host| host.to_str().ok())
        .unwrap_or_default();
    if callers == Callers::ThisMachine {
        // Another site could point its own name at 127.0.0.1, and so read a private head.
        if !is_loopback(host) {
            return Err(Refusal::forbidden("Use localhost or 127.0.0.1"));
        }
        if is_from_a_proxy(&request) {
            return Err(Refusal::forbidden(
                "This request has a proxy's headers or uses HTTP/1.0, as nginx does. \
                 Behind a proxy, the server needs a key",
            ));
        }
    }
    if is_from_another_site(request.headers(), host) {
        return Err(Refusal::forbidden(
            "Only this server's own page may do that",
        ));
    }
    Ok(next.run(request).await)
}

fn is_loopback(host: &str) -> bool {
    let Ok(address) = Url::parse(&format!("http://{host}")) else {
        return false;
    };
    match address.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        Some(Host::Domain(name)) => name == "localhost",
        None => false,
    }
}

/// By default nginx adds no header and rewrites `Host` to name loopback. Only its use of HTTP/1.0
/// gives it away.
fn is_from_a_proxy(request: &Request) -> bool {
    request.version() < Version::HTTP_11
        || PROXY_HEADERS
            .iter()
            .any(|&name| request.headers().contains_key(name))
}

/// A browser names the page behind every POST, and other programs name none.
fn is_from_another_site(headers: &HeaderMap, host: &str) -> bool {
    let Some(origin) = headers.get(header::ORIGIN) else {
        return false;
    };
    // A proxy in front may speak TLS, so the scheme can be either.
    let own = ["http", "https"].map(|scheme| format!("{scheme}://{host}"));
    !own.iter()
        .any(|own| own.as_bytes().eq_ignore_ascii_case(origin.as_bytes()))
}
