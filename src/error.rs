//! What can go wrong. Every message names the cause and the remedy.

/// An error of the core.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A setting is out of range.
    #[error("{0}")]
    Settings(String),
    /// A picture does not match its format, or the format is not supported.
    #[error("{0}")]
    Format(String),
    /// ONNX Runtime could not be loaded.
    #[error(
        "cannot load ONNX Runtime ({0}); run `blazebvd fetch-runtime`, set ORT_DYLIB_PATH to the \
         library, or use mode=fast"
    )]
    Runtime(String),
    /// CUDA was asked for and does not work.
    #[error(
        "cannot use CUDA ({0}); install ONNX Runtime's GPU build (see docs/install.md) with a driver, CUDA and \
         cuDNN, or use execution-provider=cpu"
    )]
    Cuda(String),
    /// A model is missing, damaged or of the wrong shape.
    #[error("cannot use the model {file} ({cause}); export it again, or unset model-dir to use the built-in models")]
    Model { file: String, cause: String },
    /// A model failed on a picture.
    #[error("the model {file} failed ({cause}); try the built-in models, execution-provider=cpu or mode=fast")]
    Inference { file: String, cause: String },
}

pub type Result<T> = std::result::Result<T, Error>;
