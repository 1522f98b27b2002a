//! A PNG's chunks, read to the end of the file without decoding its pixels.
//!
//! A decoder reports only what comes before the pixels, and ImageMagick puts its metadata after
//! them.

use std::io::BufRead;

use png::{Decoded, StreamingDecoder, chunk};

/// The most text that is unpacked from one file.
const MOST_BYTES: usize = 16 << 20;
const UNPACKABLE: &str = "a chunk of its metadata cannot be unpacked";

pub struct Chunks {
    decoder: StreamingDecoder,
    /// Whether the last chunk was reached.
    pub is_whole: bool,
    /// Why there may be metadata that could not be read.
    pub fault: Option<String>,
}

pub struct Text {
    pub keyword: String,
    pub bytes: Vec<u8>,
}

impl Chunks {
    /// Leaves `source` after the last chunk.
    pub fn read(source: &mut impl BufRead) -> Self {
        let mut decoder = StreamingDecoder::new();
        decoder.set_ignore_crc(true);
        decoder.set_ignore_iccp_chunk(true);
        let mut chunks = Self {
            decoder,
            is_whole: false,
            fault: None,
        };
        if let Err(error) = chunks.read_to_end(source) {
            chunks.fault = Some(error.to_string());
        }
        chunks
    }

    fn read_to_end(&mut self, source: &mut impl BufRead) -> Result<(), png::DecodingError> {
        while !self.is_whole {
            let bytes = source.fill_buf()?;
            if bytes.is_empty() {
                return Err(std::io::Error::from(std::io::ErrorKind::UnexpectedEof).into());
            }
            let (used, event) = self.decoder.update(bytes, None)?;
            source.consume(used);
            match event {
                Decoded::ChunkComplete(chunk::IEND) => self.is_whole = true,
                Decoded::BadAncillaryChunk(chunk::tEXt | chunk::zTXt | chunk::iTXt) => {
                    self.fault = Some(UNPACKABLE.to_owned());
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub fn exif(&self) -> Option<&[u8]> {
        self.decoder.info()?.exif_metadata.as_deref()
    }

    /// Every text chunk, unpacked. One that cannot be unpacked becomes the fault.
    pub fn texts(&mut self) -> Vec<Text> {
        let Some(info) = self.decoder.info() else {
            return Vec::new();
        };
        let mut texts = Vec::new();
        for chunk in &info.uncompressed_latin1_text {
            texts.push(Text {
                keyword: chunk.keyword.clone(),
                bytes: latin1_bytes(&chunk.text),
            });
        }
        let mut budget = MOST_BYTES;
        let mut add = |keyword: String, bytes: Option<Vec<u8>>, budget: &mut usize| match bytes {
            Some(bytes) => {
                *budget = budget.saturating_sub(bytes.len());
                texts.push(Text { keyword, bytes });
            }
            None => {
                // It may have used up the budget before it failed.
                *budget /= 2;
                self.fault = Some(UNPACKABLE.to_owned());
            }
        };
        for mut chunk in info.compressed_latin1_text.iter().cloned() {
            let text = chunk
                .decompress_text_with_limit(budget)
                .and_then(|()| chunk.get_text());
            add(
                chunk.keyword,
                text.ok().map(|text| latin1_bytes(&text)),
                &mut budget,
            );
        }
        for mut chunk in info.utf8_text.iter().cloned() {
            let text = chunk
                .decompress_text_with_limit(budget)
                .and_then(|()| chunk.get_text());
            add(
                chunk.keyword,
                text.ok().map(String::into_bytes),
                &mut budget,
            );
        }
        texts
    }
}

/// The bytes as they were stored, since writers put XMP's UTF-8 into chunks that should hold
/// Latin-1.
fn latin1_bytes(text: &str) -> Vec<u8> {
    text.chars().map(|letter| letter as u8).collect()
}
