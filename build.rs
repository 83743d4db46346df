//! Checks the ONNX Runtime location that a packager may compile in.

use std::{env, path::Path};

const ORT_PATH: &str = "BLAZEBVD_ORT_PATH";

fn main() {
    println!("cargo::rerun-if-env-changed={ORT_PATH}");
    // A relative path would be looked up beside whichever program loads the plugin.
    if let Some(path) = env::var_os(ORT_PATH)
        && !Path::new(&path).is_absolute()
    {
        println!("cargo::error={ORT_PATH} is {path:?}; give the library's absolute path");
    }
}
