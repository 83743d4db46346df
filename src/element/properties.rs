//! The element's properties, and the core's settings that they stand for.

use gst::{glib, prelude::*};

use super::messages;
use crate::{Controls, MAX_LOOKAHEAD, Mode, Preview, Provider, Settings, Stats};

const DEFAULT_STRENGTH: f64 = 1.0;
/// Long enough to repair a flash in both fields of 1080i on two cores.
const DEFAULT_DEADLINE: gst::ClockTime = gst::ClockTime::from_mseconds(200);
const MAX_DEADLINE: gst::ClockTime = gst::ClockTime::from_seconds(60);
const MAX_THREADS: u32 = 256;
const MAX_TIMESCALE: u32 = 10_000;

/// Declares a GObject enum with the variants of one of the core's, and the conversions.
macro_rules! mirror {
    ($core:ident as $name:ident, $type_name:literal, $($variant:ident: $nick:literal, $text:literal;)+) => {
        #[derive(Clone, Copy, glib::Enum)]
        #[enum_type(name = $type_name)]
        enum $name {
            $(#[enum_value(name = $text, nick = $nick)] $variant,)+
        }

        impl From<$core> for $name {
            fn from(value: $core) -> Self {
                match value { $($core::$variant => Self::$variant,)+ }
            }
        }

        impl From<$name> for $core {
            fn from(value: $name) -> Self {
                match value { $($name::$variant => Self::$variant,)+ }
            }
        }
    };
}

mirror!(Mode as ModeValue, "GstBlazeBvdMode",
    Fast: "fast", "Histogram equalisation over time; needs no ONNX Runtime";
    Global: "global", "Adds the global flicker removal network";
    Local: "local", "Adds local repair of clipped areas";
    Full: "full", "Adds the temporal consistency network";
);

mirror!(Provider as ProviderValue, "GstBlazeBvdProvider",
    Auto: "auto", "CUDA if it works, otherwise the CPU";
    Cuda: "cuda", "An NVIDIA GPU";
    Cpu: "cpu", "The CPU";
);

mirror!(Preview as ViewValue, "GstBlazeBvdView",
    Output: "output", "The corrected picture";
    Split: "split", "The input on the left, the corrected picture on the right";
    Correction: "correction", "Twice the change around mid-grey, with clipped areas hatched";
);

pub fn nick(mode: Mode) -> String {
    let value = ModeValue::from(mode).to_value();
    glib::EnumValue::from_value(&value).expect("every mode is registered").1.nick().into()
}

pub struct Properties {
    pub settings: Settings,
    controls: Controls,
    /// Kept apart so that it reads back as it was set.
    strength: f64,
    pub deadline: gst::ClockTime,
    pub post_messages: bool,
    /// `Auto` while the element is stopped.
    pub active_provider: Provider,
    pub stats: Stats,
}

impl Default for Properties {
    fn default() -> Self {
        Self {
            settings: Settings::default(),
            controls: Controls::default(),
            strength: DEFAULT_STRENGTH,
            deadline: DEFAULT_DEADLINE,
            post_messages: false,
            active_provider: Provider::Auto,
            stats: Stats::default(),
        }
    }
}

impl Properties {
    pub fn controls(&self, limit: Mode) -> Controls {
        Controls { strength: self.strength as f32, limit, ..self.controls }
    }

    pub fn specs() -> Vec<glib::ParamSpec> {
        let defaults = Settings::default();
        vec![
            glib::ParamSpecEnum::builder_with_default("mode", ModeValue::from(defaults.mode))
                .nick("Mode")
                .blurb("Which stages run")
                .mutable_ready()
                .build(),
            glib::ParamSpecUInt::builder("lookahead")
                .nick("Look-ahead")
                .blurb("Future frames held, which is the delay (0 = strictly causal)")
                .maximum(MAX_LOOKAHEAD as u32)
                .default_value(defaults.lookahead as u32)
                .mutable_ready()
                .build(),
            glib::ParamSpecDouble::builder("strength")
                .nick("Strength")
                .blurb("Share of the correction that is applied (0 = picture unchanged)")
                .minimum(0.0)
                .maximum(1.0)
                .default_value(DEFAULT_STRENGTH)
                .mutable_playing()
                .controllable()
                .build(),
            glib::ParamSpecEnum::builder_with_default("execution-provider", ProviderValue::from(defaults.provider))
                .nick("Execution provider")
                .blurb("Where the models run")
                .mutable_ready()
                .build(),
            glib::ParamSpecUInt::builder("device-id")
                .nick("Device ID")
                .blurb("Which CUDA device is used")
                .maximum(i32::MAX as u32)
                .default_value(defaults.device_id)
                .mutable_ready()
                .build(),
            glib::ParamSpecEnum::builder_with_default("active-provider", ProviderValue::Auto)
                .nick("Active provider")
                .blurb("The execution provider in use (auto = not started)")
                .read_only()
                .build(),
            glib::ParamSpecString::builder("model-dir")
                .nick("Model folder")
                .blurb("Folder of ONNX files, in place of the built-in models")
                .mutable_ready()
                .build(),
            glib::ParamSpecUInt::builder("n-threads")
                .nick("Threads")
                .blurb("Threads for picture processing and inference together (0 = automatic)")
                .maximum(MAX_THREADS)
                .default_value(defaults.threads as u32)
                .mutable_ready()
                .build(),
            glib::ParamSpecBoolean::builder("keep-flashes")
                .nick("Keep flashes")
                .blurb("Leave flashes of up to three pictures, such as lightning and strobes, as they are")
                .mutable_playing()
                .build(),
            glib::ParamSpecUInt::builder("timescale")
                .nick("Time scale")
                .blurb("Swings of exposure and colour that take fewer frames than this are flicker too (0 = automatic)")
                .maximum(MAX_TIMESCALE)
                .mutable_playing()
                .build(),
            glib::ParamSpecEnum::builder_with_default("view", ViewValue::Output)
                .nick("View")
                .blurb("What is shown")
                .mutable_playing()
                .build(),
            glib::ParamSpecUInt64::builder("processing-deadline")
                .nick("Processing deadline")
                .blurb("Nanoseconds that are added to a live stream's latency for processing")
                .maximum(MAX_DEADLINE.nseconds())
                .default_value(DEFAULT_DEADLINE.nseconds())
                .mutable_ready()
                .build(),
            glib::ParamSpecBoolean::builder("post-messages")
                .nick("Post messages")
                .blurb("Post each frame's figures on the bus")
                .mutable_playing()
                .build(),
            glib::ParamSpecBoxed::builder::<gst::Structure>("stats")
                .nick("Statistics")
                .blurb("Totals and time per stage since the element last started")
                .read_only()
                .build(),
        ]
    }

    pub fn set(&mut self, name: &str, value: &glib::Value) {
        let settings = &mut self.settings;
        match name {
            "mode" => settings.mode = checked::<ModeValue>(value).into(),
            "lookahead" => settings.lookahead = checked::<u32>(value) as usize,
            "strength" => self.strength = checked(value),
            "execution-provider" => settings.provider = checked::<ProviderValue>(value).into(),
            "device-id" => settings.device_id = checked(value),
            "model-dir" => settings.model_dir = checked(value),
            "n-threads" => settings.threads = checked::<u32>(value) as usize,
            "keep-flashes" => self.controls.keep_flashes = checked(value),
            "timescale" => self.controls.timescale = checked(value),
            "view" => self.controls.preview = checked::<ViewValue>(value).into(),
            "processing-deadline" => self.deadline = gst::ClockTime::from_nseconds(checked(value)),
            "post-messages" => self.post_messages = checked(value),
            _ => unreachable!("GObject has checked the name"),
        }
    }

    pub fn get(&self, name: &str) -> glib::Value {
        let settings = &self.settings;
        match name {
            "mode" => ModeValue::from(settings.mode).to_value(),
            "lookahead" => (settings.lookahead as u32).to_value(),
            "strength" => self.strength.to_value(),
            "execution-provider" => ProviderValue::from(settings.provider).to_value(),
            "device-id" => settings.device_id.to_value(),
            "active-provider" => ProviderValue::from(self.active_provider).to_value(),
            "model-dir" => settings.model_dir.to_value(),
            "n-threads" => (settings.threads as u32).to_value(),
            "keep-flashes" => self.controls.keep_flashes.to_value(),
            "timescale" => self.controls.timescale.to_value(),
            "view" => ViewValue::from(self.controls.preview).to_value(),
            "processing-deadline" => self.deadline.nseconds().to_value(),
            "post-messages" => self.post_messages.to_value(),
            "stats" => messages::stats(&self.stats).to_value(),
            _ => unreachable!("GObject has checked the name"),
        }
    }
}

fn checked<'a, T: glib::value::FromValue<'a>>(value: &'a glib::Value) -> T {
    value.get().expect("GObject has checked the type")
}
