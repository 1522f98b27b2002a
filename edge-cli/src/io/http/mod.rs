//! What `serve` and `label` share: a server for an axum router, whose memory and patience have
//! bounds.

mod callers;
mod connections;
mod refusal;
mod upload;

use std::net::{SocketAddr, TcpListener};

use anyhow::{Result, anyhow};
use axum::Router;
use axum::body::Bytes;
use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::from_fn_with_state;
use axum::response::{IntoResponse, Response};
use tower_http::set_header::SetResponseHeaderLayer;

pub use self::callers::Callers;
pub use self::refusal::Refusal;

pub struct Server(TcpListener);

impl Server {
    pub fn bind(address: SocketAddr) -> Result<Self> {
        match TcpListener::bind(address) {
            Ok(listener) => Ok(Self(listener)),
            Err(error) => Err(anyhow!(
                "cannot listen on {address}: {error}; choose another with --port"
            )),
        }
    }

    pub fn url(&self) -> Result<String> {
        Ok(format!("http://{}/", self.0.local_addr()?))
    }

    /// Serves for good. The routes get no request that another site's page has made, and no body
    /// over `largest_body`.
    pub fn serve(self, routes: Router, callers: Callers, largest_body: usize) -> Result<()> {
        let always = |name: HeaderName, value| {
            SetResponseHeaderLayer::if_not_present(name, HeaderValue::from_static(value))
        };
        // A request passes through these from the last to the first.
        let routes = routes
            .method_not_allowed_fallback(async || Refusal::wrong_method())
            .layer(axum::extract::DefaultBodyLimit::disable())
            .layer(from_fn_with_state(callers, callers::admit))
            .layer(from_fn_with_state(largest_body, upload::bound))
            .layer(always(header::CACHE_CONTROL, "no-cache"))
            .layer(always(header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
            .layer(always(header::REFERRER_POLICY, "same-origin"));
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        runtime.block_on(connections::accept_all(self.0, routes))
    }
}

/// A file's contents, with the media type that its name's ending gives.
pub fn file(name: &str, contents: impl Into<Bytes>) -> Response {
    let media_type = mime_guess::from_path(name).first_or_octet_stream();
    (
        [(header::CONTENT_TYPE, media_type.to_string())],
        contents.into(),
    )
        .into_response()
}

/// Does work that blocks on a thread of its own, since one thread serves all the connections.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Refusal> {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.map_err(|error| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error))
}
