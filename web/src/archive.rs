//! Zip files, in which the page saves and opens a lesson.

use std::io::{Cursor, Read, Write};

use js_sys::Uint8Array;
use wasm_bindgen::prelude::*;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

#[wasm_bindgen]
pub struct Archive(ZipArchive<Cursor<Vec<u8>>>);

#[wasm_bindgen]
impl Archive {
    /// Pictures are compressed already, so they are only stored.
    #[wasm_bindgen(unchecked_return_type = "Uint8Array<ArrayBuffer>")]
    pub fn pack(paths: Vec<String>, files: Vec<Uint8Array>) -> Result<Vec<u8>, JsError> {
        let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
        for (path, file) in paths.into_iter().zip(files) {
            writer.start_file(
                path,
                SimpleFileOptions::default().compression_method(CompressionMethod::Stored),
            )?;
            writer.write_all(&file.to_vec())?;
        }
        Ok(writer.finish()?.into_inner())
    }

    pub fn open(bytes: Vec<u8>) -> Result<Archive, JsError> {
        ZipArchive::new(Cursor::new(bytes))
            .map(Self)
            .map_err(|_| JsError::new("it is not a zip file, or is cut short"))
    }

    #[wasm_bindgen(getter)]
    pub fn paths(&self) -> Result<Vec<String>, JsError> {
        self.0.file_names().map(|path| Ok(path?.into())).collect()
    }

    /// Up to `most` of the bytes at that place in `paths`.
    #[wasm_bindgen(unchecked_return_type = "Uint8Array<ArrayBuffer>")]
    pub fn read(&mut self, index: usize, most: u32) -> Result<Vec<u8>, JsError> {
        let mut bytes = Vec::new();
        self.0
            .by_index(index)?
            .take(most.into())
            .read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}
