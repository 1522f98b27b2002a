use std::env::args_os;

use anyhow::{Result, bail};
use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<()> {
    let [_, wasm, folder] = &args_os().collect::<Vec<_>>()[..] else {
        bail!("usage: hdf-bindgen IN.wasm OUT_DIR")
    };
    Bindgen::new()
        .input_path(wasm)
        .out_name("hdf")
        .web(true)?
        .typescript(true)
        .omit_default_module_path(false)
        .remove_name_section(true)
        .remove_producers_section(true)
        .generate(folder)
}
