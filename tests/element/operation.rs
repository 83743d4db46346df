//! What an operator sets and sees.

use gst::{ClockTime, glib, prelude::*};
use gst_controller::prelude::*;

use crate::{common::model_folder, rig::*};

#[test]
fn each_frame_has_a_message_and_counts_in_the_stats() {
    let rig = Rig::new("post-messages=true strength=0", &small());
    let provider = rig.element.property_value("active-provider");
    assert_ne!(glib::EnumValue::from_value(&provider).unwrap().1.nick(), "auto");
    let given = frames(&small(), 0..20);
    assert!(rig.process(&given).iter().map(bytes).eq(given.iter().map(bytes)));
    let messages = rig.messages("blazebvd");
    assert!(
        messages.iter().map(|message| message.get::<ClockTime>("running-time").unwrap()).eq((0..20).map(|t| FRAME * t))
    );
    assert!(messages.iter().any(|message| message.get::<f64>("flicker").unwrap() > 0.01));
    let stats = rig.element.property::<gst::Structure>("stats");
    assert_eq!(["frames", "frames-full", "frames-fast"].map(|name| stats.get::<u64>(name).unwrap()), [20, 20, 0]);
    assert!(stats.get::<u64>("time-tcm").unwrap() > 0);
}

#[test]
fn strength_follows_a_controller_at_the_time_of_each_frame() {
    let (rig, given) = (Rig::new("mode=fast", &small()), frames(&small(), 0..30));
    let source = gst_controller::InterpolationControlSource::new();
    source.set(ClockTime::ZERO, 1.0);
    source.set(FRAME * 15, 0.0);
    rig.element
        .add_control_binding(&gst_controller::DirectControlBinding::new(&rig.element, "strength", &source))
        .unwrap();
    let changed: Vec<_> = rig.process(&given).iter().zip(&given).map(|(a, b)| bytes(a) != bytes(b)).collect();
    assert_eq!(changed.iter().rposition(|&changed| changed), Some(14));
}

#[test]
fn a_live_stream_that_runs_late_sheds_stages_and_no_frames() {
    // No processor does a frame in a microsecond.
    let hurried = gst_video::VideoInfo::builder(small().format(), 64, 48).fps((1_000_000, 1)).build().unwrap();
    for (properties, expected) in [("", &["local", "global", "fast"][..]), ("qos=false", &[])] {
        let rig = Rig::idle(properties, true);
        rig.start(&hurried);
        assert!(rig.drain.peer_query(&mut gst::query::Latency::new()));
        assert_eq!(rig.process(&frames(&hurried, 0..130)).len(), 130);
        let limits: Vec<String> =
            rig.messages("blazebvd-limit").iter().map(|limit| limit.get("mode").unwrap()).collect();
        assert_eq!(limits, expected);
    }
}

#[test]
fn a_late_sink_costs_no_frames() {
    let rig = Rig::new("mode=fast", &small());
    rig.drain.push_event(gst::event::Qos::new(gst::QOSType::Underflow, 2.0, 9_000_000_000, ClockTime::SECOND));
    assert_eq!(rig.process(&frames(&small(), 0..12)).len(), 12);
}

#[test]
fn a_missing_model_stops_the_start() {
    let (rig, folder) = (Rig::idle("", false), model_folder());
    std::fs::remove_file(folder.path().join("tcm.onnx")).unwrap();
    rig.element.set_property("model-dir", folder.path());
    assert!(rig.element.set_state(gst::State::Paused).is_err());
    assert!(rig.error().contains("tcm.onnx"));
}

#[test]
fn the_reference_lists_every_property_and_format() {
    let (rig, page) = (Rig::idle("", false), include_str!("../../docs/element.md"));
    let section = |title: &str| page.split("\n## ").find(|section| section.starts_with(title)).unwrap();
    let rows = section("Properties").lines().filter(|line| line.starts_with("| `"));
    let cells = |row: &'static str| {
        row.split('|').skip(1).take(2).map(|cell| cell.trim().trim_matches('`').to_owned()).collect()
    };
    let mut documented: Vec<Vec<_>> = rows.map(cells).collect();

    let default = |spec: &glib::ParamSpec| {
        let value = rig.element.property_value(spec.name());
        match glib::EnumValue::from_value(&value) {
            _ if !spec.flags().contains(glib::ParamFlags::WRITABLE) => "read-only".to_owned(),
            Some((_, choice)) => choice.nick().to_owned(),
            None if value.get::<Option<&str>>() == Ok(None) => "none".to_owned(),
            None => value.serialize().unwrap().into(),
        }
    };
    let specs = rig.element.list_properties();
    let own = specs.iter().filter(|spec| spec.owner_type() != gst::Object::static_type());
    let mut actual: Vec<_> = own.map(|spec| vec![spec.name().to_owned(), default(spec)]).collect();
    documented.sort();
    actual.sort();
    assert_eq!(documented, actual);

    let caps = rig.element.pad_template("sink").unwrap().caps().clone();
    for format in caps.structure(0).unwrap().get::<gst::List>("format").unwrap().iter() {
        assert!(section("Video").contains(&format!("`{}`", format.get::<&str>().unwrap())), "{format:?}");
    }
}
