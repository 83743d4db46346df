//! What a user chooses: before the first frame, and for each one.

use std::path::PathBuf;

/// The most future frames that can be held.
pub const MAX_LOOKAHEAD: usize = 64;

/// Which stages run. Each mode includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mode {
    /// Scale-time equalization alone. Needs no ONNX Runtime.
    Fast,
    /// Adds the global flicker removal network.
    Global,
    /// Adds the repair of clipped areas from neighbouring pictures.
    Local,
    /// Adds the temporal consistency network.
    #[default]
    Full,
}

impl Mode {
    pub const ALL: [Self; 4] = [Self::Fast, Self::Global, Self::Local, Self::Full];
}

/// Where the models run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Provider {
    /// CUDA if it works, otherwise the CPU.
    #[default]
    Auto,
    Cuda,
    Cpu,
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub mode: Mode,
    /// Future frames held, which is the delay. At most [`MAX_LOOKAHEAD`].
    pub lookahead: usize,
    pub provider: Provider,
    /// Which CUDA device is used.
    pub device_id: u32,
    /// A folder with the ONNX files, in place of the built-in ones.
    pub model_dir: Option<PathBuf>,
    /// Threads for kernels and inference together; 0 is automatic.
    pub threads: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self { mode: Mode::Full, lookahead: 8, provider: Provider::Auto, device_id: 0, model_dir: None, threads: 0 }
    }
}

/// What is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Preview {
    /// The corrected picture.
    #[default]
    Output,
    /// The input on the left and the corrected picture on the right.
    Split,
    /// Twice the change, around mid-grey, with the clipped areas hatched.
    Correction,
}

/// What may change from one frame to the next.
#[derive(Clone, Copy, Debug)]
pub struct Controls {
    /// The share of the correction that is applied, from 0 to 1.
    pub strength: f32,
    pub preview: Preview,
    /// Leaves bright singular pictures, such as lightning and strobes, as they are.
    pub keep_flashes: bool,
    /// Swings of overall exposure and colour that take fewer frames than this are flicker too. 0 is automatic.
    pub timescale: u32,
    /// Stages beyond this mode are faded out and then rest, to save time.
    pub limit: Mode,
}

impl Default for Controls {
    fn default() -> Self {
        Self { strength: 1.0, preview: Preview::Output, keep_flashes: false, timescale: 0, limit: Mode::Full }
    }
}
