//! What a POST holds: a bare picture, or a multipart form.

use http_body_util::{BodyDataStream, Full};
use hyper::Request;
use hyper::header::CONTENT_TYPE;

use crate::io::http::{Bytes, Refusal};

#[derive(Default)]
pub struct Form {
    pub image: Option<Bytes>,
    pub api_key: Option<Bytes>,
}

impl Form {
    pub fn of(request: &Request<Bytes>) -> Result<Self, Refusal> {
        let kind = request.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
        let Some(boundary) = kind.and_then(|kind| multer::parse_boundary(kind).ok()) else {
            return Ok(Self { image: Some(request.body().clone()).filter(|body| !body.is_empty()), api_key: None });
        };
        let read = async {
            let mut parts = multer::Multipart::new(BodyDataStream::new(Full::new(request.body().clone())), boundary);
            let mut form = Self::default();
            while let Some(field) = parts.next_field().await? {
                match field.name() {
                    Some("image") => form.image = Some(field.bytes().await?),
                    Some("api_key") => form.api_key = Some(field.bytes().await?),
                    _ => {}
                }
            }
            Ok::<_, multer::Error>(form)
        };
        let form = tokio::runtime::Handle::current().block_on(read);
        form.map_err(|error| Refusal::new(400, format!("The form is malformed: {error}")))
    }
}
