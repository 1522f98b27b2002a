//! The system's libheif, loaded when the first HEIC or AVIF file is read. So one binary runs with
//! it or without it.
//!
//! SAFETY, for every call here: the signatures are those of `heif.h`, which keeps them stable
//! within `libheif.so.1`, and each pointer comes from the library and is released once, after
//! whatever borrows from it.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::marker::PhantomData;
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use image::RgbaImage;
use libloading::Library;

const NAMES: &[&str] = if cfg!(target_os = "macos") {
    &["libheif.1.dylib", "/opt/homebrew/lib/libheif.1.dylib"]
} else if cfg!(windows) {
    &["heif.dll", "libheif.dll"]
} else {
    &["libheif.so.1"]
};
const COLOURS_RGB: c_int = 1;
const LAYOUT_RGBA: c_int = 11;
const CHANNEL_INTERLEAVED: c_int = 10;

type Object = *mut c_void;

#[repr(C)]
struct Status {
    code: c_int,
    subcode: c_int,
    message: *const c_char,
}

/// Why libheif failed.
pub enum Failure {
    CutShort,
    NoMemory,
    /// Distributions ship each codec as a package of its own.
    NoCodec,
    Unsupported(String),
    Damaged(String),
}

impl Status {
    fn result(self) -> Result<(), Failure> {
        let message = || unsafe { text(self.message) };
        match (self.code, self.subcode) {
            (0, _) => Ok(()),
            (_, 100) => Err(Failure::CutShort),
            (6, _) => Err(Failure::NoMemory),
            (11, _) | (4, 3000) => Err(Failure::NoCodec),
            (4, _) => Err(Failure::Unsupported(message())),
            _ => Err(Failure::Damaged(message())),
        }
    }
}

/// Declares a struct of functions, and `load`, which finds each by its name.
macro_rules! functions {
    ($($name:ident: $kind:ty,)*) => {
        #[expect(non_snake_case, reason = "the fields have the names of the C functions")]
        pub struct LibHeif {
            $($name: $kind,)*
            /// From release 1.12 on.
            is_premultiplied: Option<unsafe extern "C" fn(Object) -> c_int>,
            _library: Library,
        }

        impl LibHeif {
            fn load(name: &str) -> Option<Self> {
                unsafe {
                    let library = Library::new(name).ok()?;
                    // From release 1.13 on, this loads the codecs.
                    if let Ok(init) = library.get::<unsafe extern "C" fn(Object) -> Status>("heif_init") {
                        init(null_mut());
                    }
                    Some(Self {
                        $($name: *library.get(concat!("heif_", stringify!($name))).ok()?,)*
                        is_premultiplied: library.get("heif_image_handle_is_premultiplied_alpha").ok().map(|found| *found),
                        _library: library,
                    })
                }
            }
        }
    };
}

functions! {
    get_version_number: unsafe extern "C" fn() -> u32,
    context_alloc: unsafe extern "C" fn() -> Object,
    context_free: unsafe extern "C" fn(Object),
    context_read_from_memory_without_copy: unsafe extern "C" fn(Object, *const u8, usize, *const c_void) -> Status,
    context_get_primary_image_handle: unsafe extern "C" fn(Object, *mut Object) -> Status,
    image_handle_release: unsafe extern "C" fn(Object),
    image_handle_get_width: unsafe extern "C" fn(Object) -> c_int,
    image_handle_get_height: unsafe extern "C" fn(Object) -> c_int,
    image_handle_get_raw_color_profile_size: unsafe extern "C" fn(Object) -> usize,
    image_handle_get_raw_color_profile: unsafe extern "C" fn(Object, *mut u8) -> Status,
    image_handle_get_number_of_metadata_blocks: unsafe extern "C" fn(Object, *const c_char) -> c_int,
    image_handle_get_list_of_metadata_block_IDs: unsafe extern "C" fn(Object, *const c_char, *mut u32, c_int) -> c_int,
    image_handle_get_metadata_type: unsafe extern "C" fn(Object, u32) -> *const c_char,
    image_handle_get_metadata_content_type: unsafe extern "C" fn(Object, u32) -> *const c_char,
    image_handle_get_metadata_size: unsafe extern "C" fn(Object, u32) -> usize,
    image_handle_get_metadata: unsafe extern "C" fn(Object, u32, *mut u8) -> Status,
    decode_image: unsafe extern "C" fn(Object, *mut Object, c_int, c_int, *const c_void) -> Status,
    image_release: unsafe extern "C" fn(Object),
    image_get_width: unsafe extern "C" fn(Object, c_int) -> c_int,
    image_get_height: unsafe extern "C" fn(Object, c_int) -> c_int,
    image_get_plane_readonly: unsafe extern "C" fn(Object, c_int, *mut c_int) -> *const u8,
}

/// One of the library's objects, with the function that releases it.
struct Owned(Object, unsafe extern "C" fn(Object));

impl Drop for Owned {
    fn drop(&mut self) {
        if !self.0.is_null() {
            unsafe { self.1(self.0) }
        }
    }
}

impl LibHeif {
    /// `None` if it is not installed.
    pub fn get() -> Option<&'static Self> {
        static LOADED: LazyLock<Option<LibHeif>> =
            LazyLock::new(|| NAMES.iter().find_map(|name| LibHeif::load(name)));
        LOADED.as_ref()
    }

    /// Major and minor.
    pub fn version(&self) -> (u8, u8) {
        let [major, minor, ..] = unsafe { (self.get_version_number)() }.to_be_bytes();
        (major, minor)
    }

    /// A file's primary picture.
    pub fn open<'a>(&'static self, bytes: &'a [u8]) -> Result<Primary<'a>, Failure> {
        unsafe {
            let context = Owned((self.context_alloc)(), self.context_free);
            (self.context_read_from_memory_without_copy)(
                context.0,
                bytes.as_ptr(),
                bytes.len(),
                null(),
            )
            .result()?;
            let mut handle = Owned(null_mut(), self.image_handle_release);
            (self.context_get_primary_image_handle)(context.0, &mut handle.0).result()?;
            Ok(Primary {
                library: self,
                handle,
                _context: context,
                bytes: PhantomData,
            })
        }
    }
}

pub struct Primary<'a> {
    library: &'static LibHeif,
    // Fields are dropped in this order.
    handle: Owned,
    _context: Owned,
    bytes: PhantomData<&'a [u8]>,
}

/// A block of metadata.
pub struct Block {
    /// Such as `Exif`, or a media type.
    pub kind: String,
    pub bytes: Vec<u8>,
}

impl Primary<'_> {
    pub fn size(&self) -> (u32, u32) {
        let width = unsafe { (self.library.image_handle_get_width)(self.handle.0) };
        let height = unsafe { (self.library.image_handle_get_height)(self.handle.0) };
        (width.cast_unsigned(), height.cast_unsigned())
    }

    pub fn is_premultiplied(&self) -> bool {
        self.library
            .is_premultiplied
            .is_some_and(|ask| unsafe { ask(self.handle.0) } != 0)
    }

    pub fn colour_profile(&self) -> Option<Vec<u8>> {
        unsafe {
            let mut profile =
                vec![0; (self.library.image_handle_get_raw_color_profile_size)(self.handle.0)];
            if profile.is_empty() {
                return None;
            }
            (self.library.image_handle_get_raw_color_profile)(self.handle.0, profile.as_mut_ptr())
                .result()
                .ok()?;
            Some(profile)
        }
    }

    pub fn metadata(&self) -> Result<Vec<Block>, Failure> {
        let library = self.library;
        let handle = self.handle.0;
        let mut blocks = Vec::new();
        unsafe {
            let count = (library.image_handle_get_number_of_metadata_blocks)(handle, null());
            let mut ids = vec![0; count.max(0) as usize];
            (library.image_handle_get_list_of_metadata_block_IDs)(
                handle,
                null(),
                ids.as_mut_ptr(),
                count,
            );
            for id in ids {
                let mut kind = text((library.image_handle_get_metadata_type)(handle, id));
                if kind == "mime" {
                    kind = text((library.image_handle_get_metadata_content_type)(handle, id));
                }
                let mut bytes = vec![0; (library.image_handle_get_metadata_size)(handle, id)];
                (library.image_handle_get_metadata)(handle, id, bytes.as_mut_ptr()).result()?;
                blocks.push(Block { kind, bytes });
            }
        }
        Ok(blocks)
    }

    /// With the container's rotation and mirroring applied.
    pub fn decode(&self) -> Result<RgbaImage, Failure> {
        let library = self.library;
        let mut image = Owned(null_mut(), library.image_release);
        unsafe {
            (library.decode_image)(
                self.handle.0,
                &mut image.0,
                COLOURS_RGB,
                LAYOUT_RGBA,
                null(),
            )
            .result()?;
            let width = (library.image_get_width)(image.0, CHANNEL_INTERLEAVED);
            let height = (library.image_get_height)(image.0, CHANNEL_INTERLEAVED);
            let mut stride = 0;
            let plane =
                (library.image_get_plane_readonly)(image.0, CHANNEL_INTERLEAVED, &mut stride);
            if plane.is_null() || width <= 0 || height <= 0 || stride / 4 < width {
                return Err(Failure::Damaged("libheif gave no pixels".to_owned()));
            }
            let mut pixels = RgbaImage::new(width as u32, height as u32);
            for (y, row) in pixels.chunks_exact_mut(4 * width as usize).enumerate() {
                row.copy_from_slice(std::slice::from_raw_parts(
                    plane.add(y * stride as usize),
                    row.len(),
                ));
            }
            Ok(pixels)
        }
    }
}

/// # Safety
/// It must be null, or a C string.
unsafe fn text(start: *const c_char) -> String {
    if start.is_null() {
        return String::new();
    }
    unsafe { CStr::from_ptr(start) }
        .to_string_lossy()
        .into_owned()
}
