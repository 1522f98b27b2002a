//! The labelling page's routes, behind a token that only the user who started it knows.

use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::body::Bytes;
use axum::extract::{Path, Query, Request, State};
use axum::http::{Method, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum::routing::{get, post};
use serde::Deserialize;

use super::labeller::{Labeller, View};
use crate::io::http::{self, Callers, Refusal, Server};
use crate::io::secrets;

const LARGEST_BODY: usize = 4 << 20;

pub struct Site {
    labeller: Arc<Labeller>,
    /// The start of every address. Other users of this machine can reach the port, so that is not enough.
    token: Arc<str>,
}

impl Site {
    pub fn new(labeller: Labeller) -> Result<Self> {
        let mut token = [0; 16];
        getrandom::fill(&mut token)?;
        Ok(Self { labeller: Arc::new(labeller), token: hex::encode(token).into() })
    }

    pub fn url(&self, server: &Server) -> Result<String> {
        Ok(format!("{}{}/", server.url()?, self.token))
    }

    pub fn serve(self, server: Server) -> Result<()> {
        let fixed = |name: &'static str, text: &'static str| get(async move || http::file(name, text));
        let routes = Router::new()
            .route("/{token}/", fixed("index.html", include_str!("page/index.html")))
            .route("/{token}/label.js", fixed("label.js", include_str!("page/label.js")))
            .route("/{token}/style.css", fixed("style.css", include_str!("page/style.css")))
            .route("/{token}/act", post(act))
            .route("/{token}/{view}", get(draw))
            .fallback(async || Refusal::new(StatusCode::NOT_FOUND, "Not found"))
            .layer(from_fn_with_state(self.token, admit))
            .with_state(self.labeller);
        server.serve(routes, Callers::ThisMachine, LARGEST_BODY)
    }
}

async fn admit(State(token): State<Arc<str>>, request: Request, next: Next) -> Result<Response, Refusal> {
    let given = request.uri().path().split('/').nth(1).unwrap_or_default();
    if !secrets::is_same(given, &token) {
        return Err(Refusal::forbidden("Open the address that `edge-cli label` printed"));
    }
    if request.method() == Method::POST && !request.headers().contains_key(header::ORIGIN) {
        return Err(Refusal::forbidden("Only the page may do that"));
    }
    Ok(next.run(request).await)
}

async fn act(State(labeller): State<Arc<Labeller>>, body: Bytes) -> Result<Response, Refusal> {
    let action = serde_json::from_slice(&body).map_err(Refusal::bad_request)?;
    let state = http::blocking(move || labeller.act(action)).await?.map_err(refusal_of)?;
    Ok(http::file("state.json", state.to_string()))
}

#[derive(Deserialize)]
struct ViewPath {
    view: View,
}

#[derive(Deserialize)]
struct FrameQuery {
    name: String,
}

async fn draw(
    State(labeller): State<Arc<Labeller>>,
    Path(ViewPath { view }): Path<ViewPath>,
    Query(FrameQuery { name }): Query<FrameQuery>,
) -> Result<Response, Refusal> {
    let jpeg = http::blocking(move || labeller.draw(view, &name)).await?.map_err(refusal_of)?;
    Ok(http::file("frame.jpg", jpeg))
}

fn refusal_of(error: anyhow::Error) -> Refusal {
    Refusal::bad_request(format!("{error:#}"))
}
