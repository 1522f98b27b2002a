//! Pictures in over HTTP, through one bounded queue to one engine. `docs/http.md` has the routes.

use std::num::NonZero;
use std::sync::mpsc::{Sender, channel};
use std::time::Instant;

use anyhow::Result;
use hdf_core::picture::DecodeError;
use hdf_core::{Head, Picture, Prediction, Tagger};
use hyper::body::Incoming;
use hyper::header::AUTHORIZATION;
use hyper::{Method, Request};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::form::Form;
use super::site::{self, Files};
use crate::io::http::{Bytes, Refusal, Reply, Server, Service};
use crate::io::inputs::Input;
use crate::io::terminal::json_line;
use crate::io::{probability, secrets};
use crate::runtime::{self, Answer, Question};

pub const KEY: &str = "EDGE_CLI_API_KEY";

const USUAL_HEADER: usize = 128 << 10;

type Asker = Sender<Result<Prediction<'static>>>;

pub struct Api {
    /// By name. The default comes first.
    pub heads: &'static [(String, Head)],
    pub page: &'static Files,
    pub key: Option<String>,
    /// The most pictures that wait or are worked on.
    pub queue: usize,
}

struct Routes {
    api: Api,
    places: Semaphore,
    questions: Sender<Question<'static, Asker>>,
}

impl Api {
    /// Until the engine or the listener fails.
    pub fn serve(self, server: Server, tagger: Tagger) -> Result<()> {
        let ((questions, waiting), queue) = (channel(), self.queue);
        let routes = Routes { api: self, places: Semaphore::new(queue), questions };
        let listener = std::thread::spawn(move || server.serve(routes));
        runtime::answer_all(tagger, waiting, queue, |question, prediction| Ok(question.asker.send(prediction)?))?;
        listener.join().expect("the listener does not panic")
    }
}

impl Service for Routes {
    const LARGEST_BODY: usize = 64 << 20;

    fn screen(&self, request: &Request<Incoming>) -> Result<(), Refusal> {
        let is_shed = request.method() == Method::POST && self.places.available_permits() == 0;
        if is_shed { Err(Refusal::busy()) } else { Ok(()) }
    }

    fn answer(&self, request: &Request<Bytes>) -> Result<Reply, Refusal> {
        let (path, is_read) = (request.uri().path(), matches!(*request.method(), Method::GET | Method::HEAD));
        let reply = match (path, request.method() == Method::POST) {
            ("/v1/tag", true) => to_json(200, &self.tag(request)?),
            ("/v1/vision/scene", true) => self.scene(request)?,
            ("/v1/tag" | "/v1/vision/scene", _) => return Err(Refusal::new(405, "Use POST")),
            ("/v1/health", _) if is_read => {
                to_json(200, &json!({ "status": "ok", "version": env!("CARGO_PKG_VERSION") }))
            }
            ("/v1/heads", _) if is_read => self.check_key(request, None).map(|()| to_json(200, &self.heads()))?,
            ("/v1/health" | "/v1/heads", _) => return Err(Refusal::new(405, "Use GET")),
            _ => {
                let file = site::find(path, self.api.page);
                let file = file.ok_or_else(|| Refusal::new(404, "Not found. To tag a picture, POST it to /v1/tag"))?;
                return if is_read { Ok(file) } else { Err(Refusal::new(405, "Use GET")) };
            }
        };
        Ok(reply)
    }

    fn word(&self, Refusal(status, cause): Refusal) -> Reply {
        to_json(status, &json!({ "success": false, "error": cause }))
    }

    fn takes_any_host(&self) -> bool {
        self.api.key.is_some()
    }
}

impl Routes {
    fn check_key(&self, request: &Request<Bytes>, in_form: Option<&[u8]>) -> Result<(), Refusal> {
        let Some(key) = &self.api.key else { return Ok(()) };
        let header = request.headers().get(AUTHORIZATION).and_then(|value| value.as_bytes().split_at_checked(7));
        let in_header = header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"bearer ")).map(|(_, key)| key);
        let is_right = in_header.into_iter().chain(in_form).any(|given| secrets::is_same(given, key));
        is_right.then_some(()).ok_or_else(|| Refusal::new(401, "The API key is missing or wrong"))
    }

    fn heads(&self) -> Value {
        let describe = |(at, (name, head)): (usize, &(String, Head))| {
            let labels: Vec<_> = head.classes().iter().map(|class| &class.label).collect();
            json!({ "name": name, "default": at == 0, "labels": labels })
        };
        json!({ "heads": self.api.heads.iter().enumerate().map(describe).collect::<Vec<_>>() })
    }

    /// DeepStack's form of the answer.
    fn scene(&self, request: &Request<Bytes>) -> Result<Reply, Refusal> {
        #[derive(Serialize)]
        struct Scene<'a> {
            success: bool,
            label: &'a str,
            confidence: f32,
            duration: u128,
        }
        let (start, answer) = (Instant::now(), self.tag(request)?);
        // Its clients have no other way to hear of a doubt.
        let best = answer.tags.first().filter(|_| answer.familiar);
        let (label, confidence) = best.map_or(("unknown", 0.0), |tag| (&tag.label, tag.score));
        Ok(to_json(200, &Scene { success: true, label, confidence, duration: start.elapsed().as_millis() }))
    }

    fn tag(&self, request: &Request<Bytes>) -> Result<Answer, Refusal> {
        let Form { image, api_key } = Form::of(request)?;
        self.check_key(request, api_key.as_deref())?;
        let (mut head, mut top, mut threshold) = (&self.api.heads[0].1, Answer::USUAL_TOP, 0.0);
        for (name, value) in url::form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes()) {
            let wrong = |advice: &str| Refusal::new(400, format!("{name}: {advice}"));
            match &*name {
                "head" => {
                    let found = self.api.heads.iter().find(|(name, _)| *name == value);
                    head = &found.ok_or_else(|| wrong("give one of the names from /v1/heads"))?.1;
                }
                "top" => top = value.parse().map(NonZero::get).map_err(|_| wrong("give a whole number from 1"))?,
                "threshold" => threshold = probability(&value).map_err(wrong)?,
                _ => return Err(wrong("the query takes only head, top and threshold")),
            }
        }
        let image =
            image.ok_or_else(|| Refusal::new(400, "Send a picture as the body, or as the form's file `image`"))?;
        // This spares it the queue. Any other fault, or a header that lies further in, shows when it is decoded.
        if let Err(error @ (DecodeError::TooManyPixels { .. } | DecodeError::TooLong { .. })) =
            Picture::check(&image[..image.len().min(USUAL_HEADER)])
        {
            return Err(refusal(&error.into()));
        }

        let _place = self.places.try_acquire().map_err(|_| Refusal::busy())?;
        let (input, (asker, reply)) = (Input::bytes(image), channel());
        let stopped = || Refusal::new(500, "The engine has stopped");
        self.questions.send(Question::new(input.clone(), head, asker)).map_err(|_| stopped())?;
        let prediction = reply.recv().map_err(|_| stopped())?.map_err(|error| refusal(&error))?;
        Ok(Answer::new(&input, &prediction, top, threshold))
    }
}

fn to_json(status: u16, value: &impl Serialize) -> Reply {
    Reply(status, ".json", (json_line(value).expect("these values are all plain") + "\n").into())
}

fn refusal(error: &anyhow::Error) -> Refusal {
    let status = match error.downcast_ref() {
        Some(DecodeError::TooManyPixels { .. } | DecodeError::TooLong { .. } | DecodeError::TooMuchMemory) => 413,
        Some(_) => 400,
        None => 500,
    };
    Refusal::new(status, format!("{error:#}"))
}
