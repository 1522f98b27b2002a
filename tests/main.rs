//! The product as users run it. One test binary, because each link against Burn is slow.
#![cfg(unix)]

mod cache;
mod datasets;
mod download;
mod features;
mod formats;
#[cfg(feature = "gpu")]
mod gpu;
mod manual;
mod photos;
mod protocol;
mod reference_data;
mod scene;
mod serve;
mod support;
mod tag;
mod train;
mod watch;
mod weight_free;
