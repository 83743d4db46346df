//! ONNX Runtime: finding it, and loading and running one model. No other module names `ort`.

use std::{borrow::Cow, env, error::Error as StdError, fmt::Display, fs, path::PathBuf, sync::Once};

use ndarray::{ArrayD, ArrayViewD, Axis};
use once_cell::sync::OnceCell;
use ort::{
    LoadDynamicError,
    environment::Environment,
    ep::{CUDA, cuda::ConvAlgorithmSearch},
    logging::LogLevel,
    session::{Session, builder::SessionBuilder},
    value::TensorRef,
};

use crate::{Error, Provider, Result, Settings, frame::THUMBNAIL};

/// The version of the models' inputs and outputs, which each file states in its metadata.
const INTERFACE_VERSION: &str = "1";

type Outcome<T> = std::result::Result<T, Box<dyn StdError>>;
/// A tensor's name, and its shape without the batch axis.
pub type Port = (&'static str, &'static [usize]);

pub struct Interface {
    pub file: &'static str,
    pub built_in: &'static [u8],
    /// In groups, since models share some.
    pub inputs: &'static [&'static [Port]],
    pub outputs: &'static [Port],
}

pub struct Model {
    session: Session,
    interface: &'static Interface,
    file: String,
}

impl Model {
    /// Loads the model and runs it once, so that every fault shows now. `Auto` is taken for the CPU.
    pub fn load(interface: &'static Interface, settings: &Settings) -> Result<Self> {
        let path = settings.model_dir.as_ref().map(|folder| folder.join(interface.file));
        let file = path.as_ref().map_or(interface.file.into(), |path| path.display().to_string());
        let unusable = |cause: &dyn Display| Error::Model { file: file.clone(), cause: one_line(cause) };
        let bytes = match path {
            Some(path) => Cow::Owned(fs::read(path).map_err(|error| unusable(&error))?),
            None => Cow::Borrowed(interface.built_in),
        };
        let mut builder = session_builder(environment()?).map_err(|error| Error::Runtime(one_line(&error)))?;
        if settings.provider == Provider::Cuda {
            let cuda = CUDA::default().with_device_id(settings.device_id as i32).with_tf32(false);
            let cuda = cuda.with_conv_algorithm_search(ConvAlgorithmSearch::Heuristic).build().error_on_failure();
            builder = builder.with_execution_providers([cuda]).map_err(|error| Error::Cuda(one_line(&error)))?;
        }
        let session = builder.commit_from_memory(&bytes).map_err(|error| unusable(&error))?;
        let mut model = Self { session, interface, file: file.clone() };
        model.check().map_err(|error| unusable(&error))?;
        Ok(model)
    }

    /// Takes and gives tensors in the interface's order, without their batch axis.
    pub fn run<const N: usize>(&mut self, inputs: &[ArrayViewD<f32>]) -> Result<[ArrayD<f32>; N]> {
        let outputs = self
            .infer(inputs)
            .map_err(|error| Error::Inference { file: self.file.clone(), cause: one_line(&error) })?;
        Ok(outputs.try_into().expect("the caller takes every output"))
    }

    fn ports(&self) -> impl Iterator<Item = &'static Port> + use<> {
        self.interface.inputs.iter().copied().flatten()
    }

    fn check(&mut self) -> Outcome<()> {
        let version = self.session.metadata()?.custom("blazebvd.interface");
        if version.as_deref() != Some(INTERFACE_VERSION) {
            let version = version.as_deref().unwrap_or("none");
            return Err(format!("its interface version is {version}, and {INTERFACE_VERSION} is needed").into());
        }
        let ones: Vec<_> = self.ports().map(|(_, shape)| ArrayD::ones(*shape)).collect();
        self.infer(&ones.iter().map(|ones| ones.view()).collect::<Vec<_>>()).map(drop)
    }

    fn infer(&mut self, inputs: &[ArrayViewD<f32>]) -> Outcome<Vec<ArrayD<f32>>> {
        let batched: Vec<_> = inputs.iter().map(|input| input.as_standard_layout().insert_axis(Axis(0))).collect();
        let named =
            self.ports().zip(&batched).map(|((name, _), input)| Ok((*name, TensorRef::from_array_view(input.view())?)));
        let outputs = self.session.run(named.collect::<Outcome<Vec<_>>>()?)?;
        let extract = |(name, shape): &Port| {
            let output =
                outputs.get(name).ok_or(format!("it has no output named {name}"))?.try_extract_array::<f32>()?;
            if output.shape().split_first() != Some((&1, shape)) {
                return Err(
                    format!("its {name} has the shape {:?}, and 1 by {shape:?} is needed", output.shape()).into()
                );
            }
            match output.fold(true, |finite, value| finite & value.is_finite()) {
                true => Ok(output.index_axis(Axis(0), 0).to_owned()),
                false => Err(format!("its {name} is not finite").into()),
            }
        };
        self.interface.outputs.iter().map(extract).collect()
    }
}

/// Gives `load` the provider that `settings` asks for. `Auto` becomes CUDA if that works, and otherwise the CPU.
pub fn on_a_provider<T>(settings: &Settings, load: impl Fn(&Settings) -> Result<T>) -> Result<T> {
    let on = |provider| load(&Settings { provider, ..settings.clone() });
    match settings.provider {
        Provider::Auto => on(Provider::Cuda).or_else(|_| on(Provider::Cpu)),
        provider => on(provider),
    }
}

/// Where `blazebvd fetch-runtime` puts ONNX Runtime for this user.
pub fn fetched_runtime_folder() -> Option<PathBuf> {
    Some(env::home_dir()?.join(".local/lib/blazebvd"))
}

/// The models are too small to gain from threads of their own. The core runs them side by side.
fn session_builder(environment: &Environment) -> Outcome<SessionBuilder> {
    Ok(Session::builder(environment)?
        .with_intra_threads(1)?
        .with_flush_to_zero()?
        .with_log_level(LogLevel::Fatal)?
        .with_dimension_override("height", THUMBNAIL.0 as i64)?
        .with_dimension_override("width", THUMBNAIL.1 as i64)?)
}

/// A process can only ever have one, so it is never dropped.
fn environment() -> Result<&'static Environment> {
    static ENVIRONMENT: OnceCell<Environment> = OnceCell::new();
    ENVIRONMENT.get_or_try_init(|| {
        disable_telemetry();
        let paths = match env::var_os("ORT_DYLIB_PATH").filter(|path| !path.is_empty()) {
            Some(path) => vec![PathBuf::from(path)],
            None => (option_env!("BLAZEBVD_ORT_PATH").map(PathBuf::from).into_iter())
                .chain(fetched_runtime_folder().map(|folder| folder.join("libonnxruntime.so")))
                .chain(["libonnxruntime.so.1", "libonnxruntime.so"].map(PathBuf::from))
                .collect(),
        };
        let mut causes = Vec::new();
        for path in paths {
            match ort::init_from(&path) {
                Ok(builder) => {
                    let environment =
                        builder.with_telemetry(false).build().map_err(|error| Error::Runtime(one_line(&error)))?;
                    // Its errors reach the caller; it need not print them as well.
                    environment.set_log_level(LogLevel::Fatal);
                    return Ok(environment);
                }
                Err(LoadDynamicError::Dlopen { error, .. }) => causes.push(one_line(error.source().unwrap_or(&error))),
                Err(error) => causes.push(one_line(&error)),
            }
        }
        Err(Error::Runtime(causes.join("; ")))
    })
}

/// Sets `ORT_DISABLE_TELEMETRY=1` unless the variable is set: nothing else stops all of ONNX
/// Runtime's telemetry. The first [`Deflicker`](crate::Deflicker) that needs the models does so too,
/// but changing the environment can race with C code that reads it, so call this before starting threads.
#[allow(unsafe_code)]
pub fn disable_telemetry() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        if env::var_os("ORT_DISABLE_TELEMETRY").is_none() {
            // SAFETY: Rust's own readers take a lock. For others, this is done once and as early as we can.
            unsafe { env::set_var("ORT_DISABLE_TELEMETRY", "1") };
        }
    });
}

fn one_line(cause: &dyn Display) -> String {
    cause.to_string().split_whitespace().collect::<Vec<_>>().join(" ")
}
