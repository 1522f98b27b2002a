//! The API's key, which a request may carry in a header or in a form.

use axum::http::{HeaderMap, StatusCode, header};

use crate::io::http::Refusal;
use crate::io::secrets;
use crate::io::terminal::text_of;

pub struct Key(String);

impl Key {
    /// It is never taken from the command line, which any local user can read.
    pub fn from_environment() -> Option<Self> {
        let key = text_of(std::env::var_os("EDGE_CLI_API_KEY")?);
        (!key.is_empty()).then_some(Self(key))
    }

    pub fn check(&self, given: Option<&[u8]>) -> Result<(), Refusal> {
        if given.is_some_and(|given| secrets::is_same(given, &self.0)) {
            return Ok(());
        }
        Err(Refusal::new(
            StatusCode::UNAUTHORIZED,
            "The API key is missing or wrong",
        ))
    }
}

/// What follows `Authorization: Bearer`, if a request has that.
pub fn bearer_token(headers: &HeaderMap) -> Option<&[u8]> {
    const SCHEME: &[u8] = b"bearer ";
    let (scheme, token) = headers
        .get(header::AUTHORIZATION)?
        .as_bytes()
        .split_at_checked(SCHEME.len())?;
    scheme.eq_ignore_ascii_case(SCHEME).then_some(token)
}
