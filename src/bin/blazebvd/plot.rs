//! Brightness before and after, as SVG.

use gst::glib::markup_escape_text;

use crate::analysis::{Analysis, Frame};

const LEFT: f64 = 50.0;
const RIGHT: f64 = 930.0;
const TOP: f64 = 50.0;
const BOTTOM: f64 = 300.0;
const LEGEND: [(&str, &str); 4] =
    [("before", "#e69f00"), ("after", "#0072b2"), ("cut", "#555555"), ("singular", "#cc2222")];

/// About five round numbers from `low` to `high`.
fn ticks(low: f64, high: f64) -> impl Iterator<Item = f64> {
    let steps = (0..).map(|i| [1.0, 2.0, 5.0][i % 3] * 10f64.powi(i as i32 / 3));
    let step = steps.take(60).find(|step| (high - low) / step <= 8.0).unwrap_or(1.0);
    ((low / step).ceil() as i64..=(high / step) as i64).map(move |i| i as f64 * step)
}

pub fn svg(analysis: &Analysis, title: &str) -> String {
    let frames = &analysis.0;
    let levels = || frames.iter().flat_map(|frame| frame.brightness);
    let (low, high) = (levels().fold(255.0, f64::min) - 2.0, levels().fold(0.0, f64::max) + 2.0);
    let last = (frames.len().max(2) - 1) as f64;
    let x = |number: f64| LEFT + (RIGHT - LEFT) * number / last;
    let y = |level: f64| BOTTOM - (BOTTOM - TOP) * (level - low) / (high - low);
    let marked = |is: fn(&Frame) -> bool| {
        (0..).zip(frames).filter(move |(_, frame)| is(frame)).map(|(n, frame)| (x(n.into()), frame))
    };

    let title = markup_escape_text(&title.replace(char::is_control, " "));
    let mut parts = vec![
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 960 350" font-family="sans-serif" font-size="13">"#
            .into(),
        r#"<rect width="960" height="350" fill="white"/>"#.into(),
        format!(r#"<text x="{LEFT}" y="20" font-size="15">{title}</text>"#),
        format!(
            r#"<text x="{LEFT}" y="40">mean brightness, 0 to 255</text><text x="{RIGHT}" y="340" text-anchor="end">frame</text>"#
        ),
    ];
    for level in ticks(low.max(0.0), high) {
        parts.push(format!(r##"<path d="M{LEFT} {:.1}H{RIGHT}" stroke="#e5e5e5"/>"##, y(level)));
        parts.push(format!(r#"<text x="44" y="{:.1}" text-anchor="end">{level}</text>"#, y(level) + 4.0));
    }
    parts.extend(ticks(0.0, last).map(|n| format!(r#"<text x="{:.1}" y="320" text-anchor="middle">{n}</text>"#, x(n))));
    for (i, (name, colour)) in (0..).zip(LEGEND) {
        parts.push(format!(r#"<text x="{}" y="40" fill="{colour}">{name}</text>"#, 700 + 60 * i));
    }
    for (side, (name, colour)) in LEGEND.into_iter().take(2).enumerate() {
        let points: String =
            marked(|_| true).map(|(x, frame)| format!("{x:.1},{:.1} ", y(frame.brightness[side]))).collect();
        parts.push(format!(
            r#"<polyline class="{name}" points="{points}" fill="none" stroke="{colour}" stroke-width="1.5"/>"#
        ));
    }
    let [.., (_, cut), (_, singular)] = LEGEND;
    for (x, _) in marked(|frame| frame.cut) {
        parts.push(format!(r#"<path class="cut" d="M{x:.1} {TOP}V{BOTTOM}" stroke="{cut}" stroke-dasharray="4"/>"#));
    }
    for (x, frame) in marked(|frame| frame.singular) {
        parts.push(format!(
            r#"<circle class="singular" cx="{x:.1}" cy="{:.1}" r="4" fill="{singular}"/>"#,
            y(frame.brightness[0])
        ));
    }
    parts.join("\n") + "\n</svg>\n"
}
