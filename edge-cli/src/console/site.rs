//! The page's routes, behind a token that only the user who started it knows.

use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Router;
use axum::body::Bytes;
use axum::extract::{Path, Query, Request, State};
use axum::http::{Method, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum::routing::{get, post};
use hdf_core::Picture;
use hdf_core::picture::Region;
use serde::Deserialize;
use serde_json::{Value, json};

use super::labeller::Labeller;
use super::live::Live;
use crate::io::http::{self, Callers, Refusal, Server};
use crate::io::inputs::Input;
use crate::io::output::jpeg;
use crate::io::secrets;

const LARGEST_BODY: usize = 4 << 20;
const THUMBNAIL_SIDE: usize = 240;
const PREVIEW_SIDE: usize = 960;

const FILES: [(&str, &str); 10] = [
    ("index.html", include_str!("page/index.html")),
    ("style.css", include_str!("page/style.css")),
    ("dom.js", include_str!("page/dom.js")),
    ("frames.js", include_str!("page/frames.js")),
    ("main.js", include_str!("page/main.js")),
    ("regions.js", include_str!("page/regions.js")),
    ("result.js", include_str!("page/result.js")),
    ("sensor.js", include_str!("page/sensor.js")),
    ("server.js", include_str!("page/server.js")),
    ("why.js", include_str!("page/why.js")),
];

/// A camera that is running, a folder of frames, or both.
pub struct Camera {
    pub name: String,
    pub live: Option<Arc<Live>>,
    pub labeller: Option<Labeller>,
}

pub struct Site {
    cameras: Cameras,
    /// The start of every address. Other users of this machine can reach the port, so that alone is
    /// no guard.
    token: Arc<str>,
}

type Cameras = Arc<[Camera]>;

impl Site {
    pub fn new(cameras: Vec<Camera>) -> Result<Self> {
        let mut token = [0; 16];
        getrandom::fill(&mut token)?;
        Ok(Self {
            cameras: cameras.into(),
            token: hex::encode(token).into(),
        })
    }

    pub fn url(&self, server: &Server) -> Result<String> {
        Ok(format!("{}{}/", server.url()?, self.token))
    }

    pub fn serve(self, server: Server, callers: Callers) -> Result<()> {
        let mut routes = Router::new();
        for (name, text) in FILES {
            let path = if name == "index.html" { "" } else { name };
            routes = routes.route(
                &format!("/{{token}}/{path}"),
                get(async move || http::file(name, text)),
            );
        }
        let routes = routes
            .route("/{token}/act", post(act))
            .route("/{token}/status", get(status))
            .route("/{token}/why", get(why))
            .route("/{token}/{view}", get(draw))
            .fallback(async || Refusal::new(StatusCode::NOT_FOUND, "Not found"))
            .layer(from_fn_with_state(self.token, admit))
            .with_state(self.cameras);
        server.serve(routes, callers, LARGEST_BODY)
    }
}

async fn admit(
    State(token): State<Arc<str>>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let given = request.uri().path().split('/').nth(1).unwrap_or_default();
    if !secrets::is_same(given, &token) {
        return Err(Refusal::forbidden("Open the address that edge-cli printed"));
    }
    if request.method() == Method::POST && !request.headers().contains_key(header::ORIGIN) {
        return Err(Refusal::forbidden("Only the page may do that"));
    }
    Ok(next.run(request).await)
}

/// What a request is about. With neither a `name` nor a `frame`, its picture is the live one.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Subject {
    camera: usize,
    /// An item of the collection.
    name: Option<String>,
    /// A frame of the timeline.
    frame: Option<String>,
    /// One of the head's named regions, in the timeline's frame or the live one.
    region: Option<String>,
    /// How many changes of the timeline are wanted.
    changes: usize,
}

impl Camera {
    fn labeller(&self) -> Result<&Labeller> {
        self.labeller
            .as_ref()
            .context("this camera collects no frames")
    }

    /// The subject's picture, and the region of it that is meant.
    fn picture_of(&self, subject: &Subject) -> Result<(Arc<Picture>, Option<Region>)> {
        let decode = |input: Input| anyhow::Ok(Arc::new(input.picture()?.into_picture()));
        if let Some(name) = &subject.name {
            let item = self.labeller()?.item(name)?;
            return Ok((decode(item.input)?, item.region));
        }
        if let Some(frame) = &subject.frame {
            let labeller = self.labeller()?;
            let picture = decode(Input::file(labeller.timeline.frame_named(frame)?))?;
            return Ok((
                picture,
                labeller.heads_region_named(subject.region.as_deref()),
            ));
        }
        let view = self
            .live
            .as_ref()
            .and_then(|live| live.view())
            .context("the camera gives no picture")?;
        let spot = view
            .spots
            .iter()
            .find(|spot| spot.can_be_corrected && spot.name == subject.region);
        Ok((Arc::clone(&view.picture), spot.and_then(|spot| spot.region)))
    }
}

/// Does work for the subject's camera, which may take a while.
async fn with_camera<T: Send + 'static>(
    cameras: Cameras,
    subject: Subject,
    work: impl FnOnce(&Camera, &Subject) -> Result<T> + Send + 'static,
) -> Result<T, Refusal> {
    let outcome = http::blocking(move || {
        work(
            cameras
                .get(subject.camera)
                .context("there is no such camera")?,
            &subject,
        )
    });
    outcome
        .await?
        .map_err(|error| Refusal::bad_request(format!("{error:#}")))
}

fn to_json(value: Value) -> Response {
    http::file("reply.json", value.to_string())
}

async fn act(
    State(cameras): State<Cameras>,
    Query(subject): Query<Subject>,
    body: Bytes,
) -> Result<Response, Refusal> {
    let action = serde_json::from_slice(&body).map_err(Refusal::bad_request)?;
    with_camera(cameras, subject, |camera, _| camera.labeller()?.act(action))
        .await
        .map(to_json)
}

/// The page asks for this every second.
async fn status(
    State(cameras): State<Cameras>,
    Query(subject): Query<Subject>,
) -> Result<Response, Refusal> {
    let names: Vec<_> = cameras.iter().map(|camera| camera.name.clone()).collect();
    let describe = move |camera: &Camera, subject: &Subject| {
        let timeline = camera
            .labeller
            .as_ref()
            .map(|labeller| labeller.timeline.entries(subject.changes));
        Ok(json!({
            "cameras": names,
            "isLive": camera.live.is_some(),
            "collects": camera.labeller.is_some(),
            "now": camera.live.as_ref().and_then(|live| live.view()),
            "timeline": timeline.unwrap_or_default(),
        }))
    };
    with_camera(cameras, subject, describe).await.map(to_json)
}

async fn why(
    State(cameras): State<Cameras>,
    Query(subject): Query<Subject>,
) -> Result<Response, Refusal> {
    let explain = |camera: &Camera, subject: &Subject| {
        let (picture, region) = camera.picture_of(subject)?;
        camera.labeller()?.explain(&picture, region)
    };
    with_camera(cameras, subject, explain).await.map(to_json)
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum View {
    Whole,
    Thumbnail,
    Heat,
}

#[derive(Deserialize)]
struct ViewPath {
    view: View,
}

async fn draw(
    State(cameras): State<Cameras>,
    Path(ViewPath { view }): Path<ViewPath>,
    Query(subject): Query<Subject>,
) -> Result<Response, Refusal> {
    let render = move |camera: &Camera, subject: &Subject| {
        let (picture, region) = camera.picture_of(subject)?;
        let image = match view {
            View::Whole => picture.fitted(PREVIEW_SIDE),
            View::Thumbnail => picture.within(region).fitted(THUMBNAIL_SIDE),
            View::Heat => camera.labeller()?.heat_map(&picture, region)?,
        };
        jpeg(&image, 85)
    };
    Ok(http::file(
        "frame.jpg",
        with_camera(cameras, subject, render).await?,
    ))
}
