use std::io::Cursor;

use hdf_core::picture::{DecodeError, Format};
use image::RgbImage;
use image::buffer::ConvertBuffer;
use js_sys::Uint8ClampedArray;
use wasm_bindgen::Clamped;
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    #[derive(Clone)]
    #[wasm_bindgen(typescript_type = "ImageData")]
    pub type ImageData;

    #[wasm_bindgen(constructor)]
    fn new(data: &Uint8ClampedArray, width: u32) -> ImageData;

    #[wasm_bindgen(method, getter)]
    fn data(this: &ImageData) -> Clamped<Vec<u8>>;

    #[wasm_bindgen(method, getter)]
    fn width(this: &ImageData) -> u32;

    #[wasm_bindgen(method, getter)]
    fn height(this: &ImageData) -> u32;
}

impl From<RgbImage> for ImageData {
    fn from(image: RgbImage) -> Self {
        let opaque: image::RgbaImage = image.convert();
        Self::new(&opaque.as_raw()[..].into(), image.width())
    }
}

/// Decoded pixels.
#[wasm_bindgen]
pub struct Picture(pub(crate) hdf_core::Picture);

#[wasm_bindgen]
impl Picture {
    /// Decodes a file as `edge-cli` does. For HEIC and AVIF, which only the browser can decode, it
    /// throws a `NotSupportedError`. Given a head's `detail`, a large JPEG comes reduced, and
    /// sooner.
    pub fn decode(bytes: &[u8], detail: Option<u32>) -> Result<Picture, js_sys::Error> {
        let picture = hdf_core::Picture::read_reduced(
            Cursor::new(bytes),
            detail.unwrap_or(u32::MAX),
            &mut |_| {},
        );
        picture.map(Self).map_err(|error| match error {
            DecodeError::NeedsHeif(format) => {
                let error = js_sys::Error::new(match format {
                    // Every browser that runs the page has a decoder for it.
                    Format::Avif => {
                        "this AVIF is damaged, or of a kind that this browser cannot decode"
                    }
                    _ => "this browser cannot decode HEIC; convert it to JPEG",
                });
                error.set_name("NotSupportedError");
                error
            }
            other => js_sys::Error::new(&other.to_string()),
        })
    }

    /// Takes opaque pixels, such as a camera's. Pass them unscaled: a canvas resizes differently.
    #[wasm_bindgen(js_name = fromImageData)]
    pub fn from_image_data(image: &ImageData) -> Result<Picture, JsError> {
        let pixels: Vec<[u8; 3]> = image
            .data()
            .as_chunks()
            .0
            .iter()
            .map(|&[r, g, b, _]| [r, g, b])
            .collect();
        let picture =
            hdf_core::Picture::from_rgb(image.width(), image.height(), pixels.into_flattened());
        picture
            .map(Self)
            .ok_or_else(|| JsError::new("the picture has no pixels"))
    }

    /// Its width or height, whichever is more.
    #[wasm_bindgen(getter)]
    pub fn longest(&self) -> u32 {
        self.0.size().0.max(self.0.size().1)
    }

    /// Upright, and resized so that its longer side is `longest`, from 1 to 4,096.
    pub fn preview(&self, longest: usize) -> ImageData {
        self.0.fitted(longest.clamp(1, 4096)).into()
    }
}
