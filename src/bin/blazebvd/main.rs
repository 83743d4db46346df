//! The `blazebvd` command: the element, between whatever reads one file and writes another.

mod analysis;
mod arguments;
mod compare;
mod graph;
mod input;
mod job;
mod output;
mod plot;
mod sequence;
mod y4m;

use std::{
    io::{Write, stderr, stdout},
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

use anyhow::{Context, Result, ensure};
use clap::ArgMatches;
use gst::prelude::*;

use analysis::Analysis;
use input::Input;
use job::Job;
use output::{Output, Staging};

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            say(&format!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}

fn say(text: &str) {
    // There is nobody left to tell that standard error is closed.
    let _ = writeln!(stderr(), "blazebvd: {}", text.replace(char::is_control, " "));
}

fn run() -> Result<()> {
    gstblazebvd::disable_telemetry();
    gst::init()?;
    gstblazebvd::element::register_static()?;
    let filter = graph::element("blazebvd post-messages=true qos=false")?;
    let interpolator = graph::element("superslomo")?;
    let matches = arguments::command(&filter, &interpolator).get_matches();
    match matches.subcommand() {
        Some(("analyze", matches)) => analyze(matches, filter),
        Some(("slomo", matches)) => slomo(matches, interpolator),
        Some(("fetch-runtime", matches)) => fetch_runtime(matches.get_flag("gpu")),
        _ => deflicker(&matches, filter),
    }
}

fn path<'a>(matches: &'a ArgMatches, name: &str) -> &'a Path {
    matches.get_one::<PathBuf>(name).expect("the argument is required")
}

fn deflicker(matches: &ArgMatches, filter: gst::Element) -> Result<()> {
    arguments::configure(&filter, matches);
    let strength = filter.property("strength");
    let filters = if matches.get_flag("compare") { compare::around(filter)? } else { vec![filter] };
    let analysis = convert(matches, filters, None)?;
    say(&analysis.summary(strength));
    Ok(())
}

fn slomo(matches: &ArgMatches, interpolator: gst::Element) -> Result<()> {
    arguments::configure(&interpolator, matches);
    let slowdown = interpolator.property("slowdown");
    let caps = gst::Caps::builder("video/x-raw").field_if_some("framerate", matches.get_one::<gst::Fraction>("rate"));
    convert(matches, vec![interpolator, graph::with_caps("capsfilter", caps.build())?], Some(slowdown)).map(drop)
}

/// `slowdown` is for filters that make frames of their own.
fn convert(matches: &ArgMatches, filters: Vec<gst::Element>, slowdown: Option<f64>) -> Result<Analysis> {
    let input = Input::open(path(matches, "IN"), matches.get_one("stills-rate").copied())?;
    let options =
        output::Options { force: matches.get_flag("force"), lossless: matches.get_flag("lossless"), slowdown };
    let (output, staging) = Output::create(path(matches, "OUT"), &input, options)?;
    let (analysis, notes) = Job::run(input, filters, output)?;
    staging.into_iter().try_for_each(Staging::commit)?;
    if !notes.is_empty() {
        say(&notes.join("; "));
    }
    Ok(analysis)
}

fn analyze(matches: &ArgMatches, filter: gst::Element) -> Result<()> {
    arguments::configure(&filter, matches);
    graph::set(&filter, "strength=0");
    let name = path(matches, "IN");
    let input = Input::open(name, matches.get_one("stills-rate").copied())?;
    let mut reports = Vec::new();
    for kind in ["json", "csv", "plot"] {
        if let Some(path) = matches.get_one::<PathBuf>(kind) {
            let to_file = (path != "-").then(|| Staging::file(path, &input.files, matches.get_flag("force")));
            reports.push((kind, to_file.transpose()?));
        }
    }
    let (analysis, _) = Job::run(input, vec![filter], Output::Nothing)?;
    let prints = reports.iter().any(|(_, file)| file.is_none());
    for (kind, file) in reports {
        let text = match kind {
            "json" => analysis.json(),
            "csv" => analysis.csv(),
            _ => plot::svg(&analysis, &name.to_string_lossy()),
        };
        match file {
            Some((staging, path)) => {
                std::fs::write(path, text).with_context(|| format!("cannot write the {kind}"))?;
                staging.commit()?;
            }
            None => stdout().write_all(text.as_bytes())?,
        }
    }
    match prints {
        true => say(&analysis.summary(1.0)),
        false => writeln!(stdout(), "{}", analysis.summary(1.0))?,
    }
    Ok(())
}

fn fetch_runtime(gpu: bool) -> Result<()> {
    let folder = gstblazebvd::fetched_runtime_folder().context("there is no home folder; set HOME")?;
    let script = include_str!("../../../scripts/fetch-onnxruntime");
    let wheel = if gpu { "onnxruntime-gpu" } else { "onnxruntime" };
    let status = Command::new("sh").args(["-c", script, "fetch", wheel]).arg(&folder).status()?;
    ensure!(status.success(), "cannot fetch ONNX Runtime; this needs Python's pip and a way to reach PyPI");
    say(&format!("ONNX Runtime is in {}", folder.display()));
    Ok(())
}
