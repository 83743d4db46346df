//! The command line. The elements' own properties become its flags.

use std::path::PathBuf;

use clap::{
    Arg, ArgAction, ArgMatches, Command, arg,
    builder::{ArgPredicate, PossibleValue},
    value_parser,
};
use gst::{glib, prelude::*};

/// Properties that are of use only inside a pipeline.
const HIDDEN: [&str; 5] = ["name", "parent", "qos", "post-messages", "processing-deadline"];

pub fn command(filter: &gst::Element, interpolator: &gst::Element) -> Command {
    let file = |argument: Arg| argument.value_parser(value_parser!(PathBuf));
    let input = [
        file(arg!(<IN> "A video, a folder or pattern of stills (%04d or *), or - for Y4M on standard input")),
        arg!(--"stills-rate" <RATE> "Frames a second of stills, as 24 or 30000/1001 [default: 25]").value_parser(rate),
        arg!(-f --force "Replace files that exist, but never the input"),
    ];
    let output = [
        file(arg!(<OUT> "An .mp4, .mov, .mkv, .webm or .y4m file, a folder or pattern of stills, or - for Y4M")),
        arg!(--lossless "Encode without any loss; best in .mkv"),
    ];
    let analyze = Command::new("analyze")
        .about("Measures flicker and writes no video")
        .args(input.clone())
        .arg(file(arg!(--json <FILE> "Write each frame's figures as JSON; - is standard output")))
        .arg(file(arg!(--csv <FILE> "The same as CSV")))
        .arg(file(arg!(--plot <FILE> "Plot brightness before and after as SVG")))
        .args(flags(filter).filter(|flag| !["strength", "view"].contains(&flag.get_id().as_str())));
    let slomo = Command::new("slomo")
        .about("Draws frames between those of a video, to slow it down or to change its rate")
        .args(input.clone())
        .args(output.clone())
        .arg(arg!(--rate <RATE> "Frames a second of the output [default: the input's]").value_parser(rate))
        .args(flags(interpolator))
        .mut_arg("slowdown", |flag| flag.default_value("2").default_value_if("rate", ArgPredicate::IsPresent, "1"));
    let fetch = Command::new("fetch-runtime")
        .about("Fetches ONNX Runtime for this user, after `cargo install`")
        .arg(arg!(--gpu "Fetch the build for CUDA"));
    Command::new("blazebvd")
        .about("Removes flicker from video")
        .version(env!("CARGO_PKG_VERSION"))
        .args_conflicts_with_subcommands(true)
        .subcommand_negates_reqs(true)
        .arg_required_else_help(true)
        .disable_help_subcommand(true)
        .args(input)
        .args(output)
        .arg(arg!(--compare "Write before and after side by side"))
        .args(flags(filter))
        .subcommands([analyze, slomo, fetch])
}

fn rate(text: &str) -> Result<gst::Fraction, &'static str> {
    let rate = match text.split_once('/') {
        Some((over, under)) => {
            over.parse().ok().zip(under.parse().ok()).filter(|&(_, under)| under > 0).map(Into::into)
        }
        None => text.parse().ok().and_then(gst::Fraction::approximate_f64),
    };
    rate.filter(|rate| rate.numer() > 0).ok_or("give a rate such as 24, 29.97 or 30000/1001")
}

fn flags(element: &gst::Element) -> impl Iterator<Item = Arg> {
    let is_flag =
        |spec: &glib::ParamSpec| spec.flags().contains(glib::ParamFlags::WRITABLE) && !HIDDEN.contains(&spec.name());
    element.list_properties().into_iter().filter(is_flag).map(|spec| flag(&spec).help_heading("Filter"))
}

fn flag(spec: &glib::ParamSpec) -> Arg {
    let flag = Arg::new(spec.name()).long(spec.name()).help(spec.blurb().unwrap_or_default().to_owned());
    if let Some(spec) = spec.downcast_ref::<glib::ParamSpecEnum>() {
        let class = spec.enum_class();
        let values = class
            .values()
            .iter()
            .map(|value| PossibleValue::new(value.nick().to_owned()).help(value.name().to_owned()));
        let default = class.value(spec.default_value_as_i32()).map(|value| value.nick().to_owned());
        flag.value_name("NAME").value_parser(values.collect::<Vec<_>>()).default_values(default)
    } else if let Some(spec) = spec.downcast_ref::<glib::ParamSpecUInt>() {
        let range = value_parser!(u32).range(i64::from(spec.minimum())..=i64::from(spec.maximum()));
        flag.value_name("N").value_parser(range).default_value(spec.default_value().to_string())
    } else if let Some(spec) = spec.downcast_ref::<glib::ParamSpecDouble>() {
        let (least, most) = (spec.minimum(), spec.maximum());
        let number = move |text: &str| {
            let value = text.parse().ok().filter(|value: &f64| (least..=most).contains(value));
            value.ok_or(format!("give a number from {least} to {most}"))
        };
        flag.value_name("X").value_parser(number).default_value(spec.default_value().to_string())
    } else if spec.value_type() == glib::Type::BOOL {
        flag.action(ArgAction::SetTrue)
    } else {
        flag.value_name("PATH")
    }
}

/// Sets the properties of `element` that have flags. Their values have been checked.
pub fn configure(element: &gst::Element, matches: &ArgMatches) {
    for flag in flags(element) {
        let name = flag.get_id().as_str();
        for value in matches.try_get_raw(name).into_iter().flatten().flatten() {
            match element.property_type(name) {
                Some(glib::Type::STRING) => element.set_property(name, std::path::Path::new(value)),
                _ => element.set_property_from_str(name, &value.to_string_lossy()),
            }
        }
    }
}
