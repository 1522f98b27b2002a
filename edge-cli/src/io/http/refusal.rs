//! An error as a client gets it.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::json;

use crate::io::terminal::json_line;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Refusal {
    status: StatusCode,
    cause: String,
}

impl Refusal {
    pub fn new(status: StatusCode, cause: impl ToString) -> Self {
        Self {
            status,
            cause: cause.to_string(),
        }
    }

    pub fn bad_request(cause: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, cause)
    }

    pub fn forbidden(cause: &str) -> Self {
        Self::new(StatusCode::FORBIDDEN, cause)
    }

    pub fn busy() -> Self {
        Self::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "The server is busy; try again shortly",
        )
    }

    pub fn wrong_method() -> Self {
        Self::new(
            StatusCode::METHOD_NOT_ALLOWED,
            "Use GET or POST, as the Allow header says",
        )
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let body = json_line(&json!({ "success": false, "error": self.cause }))
            .expect("it is plain data")
            + "\n";
        let mut response = (
            self.status,
            [(header::CONTENT_TYPE, "application/json")],
            body,
        )
            .into_response();
        let advice = match self.status {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, "Bearer")),
            StatusCode::SERVICE_UNAVAILABLE => Some((header::RETRY_AFTER, "1")),
            _ => None,
        };
        if let Some((name, value)) = advice {
            response
                .headers_mut()
                .insert(name, HeaderValue::from_static(value));
        }
        response
    }
}
