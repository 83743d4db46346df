//! The element's figures for each frame, and what is made of them.

use serde_json::{Value, json};

/// Of the JSON and the CSV. Columns may be added within a version.
const FORMAT_VERSION: u32 = 1;
const COLUMNS: [&str; 9] =
    ["frame", "time", "brightness_before", "brightness_after", "flicker", "divergence", "clipped", "singular", "cut"];

/// Brightness and flicker are in 255ths of the range from black to white.
pub struct Frame {
    pub seconds: Option<f64>,
    /// Before and after.
    pub brightness: [f64; 2],
    flicker: f64,
    divergence: f64,
    clipped: f64,
    pub singular: bool,
    pub cut: bool,
}

#[derive(Default)]
pub struct Analysis(pub Vec<Frame>);

fn rounded(value: f64) -> f64 {
    (value * 1e4).round() / 1e4
}

fn rms(values: impl Iterator<Item = f64>) -> f64 {
    let (count, sum) = values.fold((0, 0.0), |(count, sum), value| (count + 1, sum + value * value));
    (sum / f64::from(count.max(1))).sqrt()
}

impl Analysis {
    /// Keeps the message if it is one of the element's.
    pub fn take(&mut self, message: &gst::StructureRef) {
        let number = |name| message.get::<f64>(name).unwrap_or_default();
        if message.name() == "blazebvd" {
            self.0.push(Frame {
                seconds: message
                    .get::<Option<gst::ClockTime>>("running-time")
                    .ok()
                    .flatten()
                    .map(|time| time.seconds_f64()),
                brightness: ["brightness-before", "brightness-after"].map(|name| 255.0 * number(name)),
                flicker: 255.0 * number("flicker"),
                divergence: number("divergence"),
                clipped: number("clipped"),
                singular: message.get("singular") == Ok(true),
                cut: message.get("cut") == Ok(true),
            });
        }
    }

    /// How far brightness strays from a steady course within shots, with `strength` of the correction. For
    /// independent jumps, this is their standard deviation.
    fn jitter(&self, strength: f64) -> f64 {
        let level = |frame: &Frame| frame.brightness[0] + strength * (frame.brightness[1] - frame.brightness[0]);
        let within_shots = self.0.windows(3).filter(|three| !three[1].cut && !three[2].cut);
        rms(within_shots.map(|three| level(&three[0]) - 2.0 * level(&three[1]) + level(&three[2]))) / 6f64.sqrt()
    }

    fn correction(&self) -> f64 {
        rms(self.0.iter().map(|frame| frame.flicker))
    }

    fn count(&self, is: fn(&Frame) -> bool) -> usize {
        self.0.iter().filter(|frame| is(frame)).count()
    }

    pub fn summary(&self, strength: f64) -> String {
        let (before, after, correction) = (self.jitter(0.0), self.jitter(strength), strength * self.correction());
        let (frames, cuts, singular) =
            (self.0.len(), self.count(|frame| frame.cut), self.count(|frame| frame.singular));
        format!(
            "flicker of brightness {before:.2} levels before, {after:.2} after; correction {correction:.2} levels; \
             frames {frames}, cuts {cuts}, singular {singular}"
        )
    }

    /// In the order of [`COLUMNS`].
    fn rows(&self) -> impl Iterator<Item = [Value; COLUMNS.len()]> {
        self.0.iter().enumerate().map(|(number, frame)| {
            let [before, after] = frame.brightness;
            let [a, b, c, d, e] =
                [before, after, frame.flicker, frame.divergence, frame.clipped].map(|x| rounded(x).into());
            [number.into(), frame.seconds.map(rounded).into(), a, b, c, d, e, frame.singular.into(), frame.cut.into()]
        })
    }

    pub fn json(&self) -> String {
        let frames: Vec<Value> = self.rows().map(|row| COLUMNS.into_iter().zip(row).collect()).collect();
        let summary = json!({
            "flicker_before": rounded(self.jitter(0.0)),
            "flicker_after": rounded(self.jitter(1.0)),
            "correction": rounded(self.correction()),
        });
        format!("{:#}\n", json!({ "version": FORMAT_VERSION, "summary": summary, "frames": frames }))
    }

    pub fn csv(&self) -> String {
        let cell = |value: Value| if value.is_null() { String::new() } else { value.to_string() };
        [COLUMNS.join(",")]
            .into_iter()
            .chain(self.rows().map(|row| row.map(cell).join(",")))
            .map(|line| line + "\n")
            .collect()
    }
}
