//! Pictures at any time between two others, by Super SloMo's method.

use std::sync::Arc;

use ndarray::{Array2, Array4, Axis, aview1, stack};

use crate::{
    Error, Picture, PlaneMut, Provider, Result, Settings,
    frame::{Canvas, GRID, Part, THUMBNAIL, Thumbnail, View},
    inference::{Interface, Model, on_a_provider},
    stages::{
        blend::{self, FINE, Guard, Warpable},
        raft::{LINK_CHANNELS, Raft},
    },
    threads::{self, Threads},
    window::Window,
};

const LUMA: &[usize] = &[1, FINE.0, FINE.1];

static INTERFACE: Interface = Interface {
    file: "interpolation.onnx",
    built_in: include_bytes!("../models/interpolation.onnx"),
    inputs: &[&[("before", LUMA), ("after", LUMA), ("links", &[2, LINK_CHANNELS, GRID.0, GRID.1]), ("time", &[1])]],
    outputs: &[blend::MAPS],
};

/// Holds the last two progressive frames that were [pushed](Self::push), and [draws](Self::draw) those between.
pub struct Interpolator {
    threads: Threads,
    provider: Provider,
    /// One for each direction, to run side by side.
    rafts: [Raft; 2],
    model: Model,
    /// Finds the cuts.
    window: Window,
    /// The earlier one first.
    held: Vec<Held>,
    is_cut: bool,
    /// RAFT's, from the later frame to the earlier and back. They are found when they are first needed.
    links: Option<Array4<f32>>,
    failure: Option<Error>,
}

struct Held {
    frame: Arc<dyn Picture>,
    thumbnail: Thumbnail,
    /// What the model sees. It and `samples` are made when they are first needed.
    luma: Option<Array2<f32>>,
    samples: Warpable,
}

impl Interpolator {
    /// Loads and tries the models. `settings.mode` and `settings.lookahead` play no part.
    ///
    /// # Errors
    /// If ONNX Runtime, CUDA or a model is needed and cannot be used.
    pub fn new(settings: &Settings) -> Result<Self> {
        let threads = Threads::new(settings.threads)?;
        let (provider, rafts, model) = on_a_provider(settings, |settings| {
            let load_rafts = || Result::Ok([Raft::load(settings)?, Raft::load(settings)?]);
            let (rafts, model) = threads.lend(|| threads::join(load_rafts, || Model::load(&INTERFACE, settings)));
            Ok((settings.provider, rafts?, model?))
        })?;
        let window = Window::default();
        Ok(Self {
            threads,
            provider,
            rafts,
            model,
            window,
            held: Vec::new(),
            is_cut: false,
            links: None,
            failure: None,
        })
    }

    /// The provider in use, which is never `Auto`.
    pub fn provider(&self) -> Provider {
        self.provider
    }

    /// Takes the next frame, and lets go of the one before the last.
    ///
    /// # Errors
    /// If its format is not supported or its planes are too small. It is then left out.
    pub fn push(&mut self, picture: impl Picture) -> Result<()> {
        let thumbnail =
            self.threads.lend(|| Result::Ok(Thumbnail::new(&View::new(&picture, Part::Whole)?, THUMBNAIL)))?;
        if self.held.last().is_some_and(|last| last.frame.format() != picture.format()) {
            self.reset();
        }
        self.window.push(&thumbnail);
        (self.is_cut, self.links) = (self.window.shot().at == 0, None);
        self.window.advance();
        let samples = if self.held.len() == 2 { self.held.remove(0).samples } else { Warpable::default() };
        self.held.push(Held { frame: Arc::new(picture), thumbnail, luma: None, samples });
        Ok(())
    }

    /// Writes the picture at `time`, from 0 for the earlier frame to 1 for the later. At those two times, across a
    /// cut and where a model fails, that is a copy of the nearer frame. A separate alpha plane is not written.
    ///
    /// # Errors
    /// If no frame is held, or `planes` are too small.
    pub fn draw(&mut self, time: f32, planes: &mut [PlaneMut]) -> Result<()> {
        let nearer = if time > 0.5 { self.held.last() } else { self.held.first() };
        let nearer = nearer.ok_or(Error::Format("there is no frame to draw; push one first".into()))?.frame.clone();
        let (source, canvas) = (View::new(&*nearer, Part::Whole)?, Canvas::new(nearer.format(), planes, Part::Whole)?);
        self.threads.clone().lend(|| {
            let maps = (time > 0.0 && time < 1.0 && !self.is_cut).then(|| self.plan(time));
            match (maps.transpose(), &self.held[..]) {
                (Ok(Some(maps)), [before, after]) => {
                    blend::blend(&source, [&before.samples, &after.samples], &maps, 1.0, Guard::Runs, canvas);
                }
                (maps, _) => {
                    self.failure = maps.err().or(self.failure.take());
                    canvas.copy_all(&source);
                }
            }
        });
        Ok(())
    }

    fn plan(&mut self, time: f32) -> Result<ndarray::ArrayD<f32>> {
        let ([before, after], [first, second]) = (&mut self.held[..], &mut self.rafts) else {
            unreachable!("a shot's first frame counts as a cut")
        };
        let links = match &mut self.links {
            Some(links) => links,
            unknown => {
                let (earlier, later) = (&before.thumbnail, &after.thumbnail);
                let (back, forth) = threads::join(|| first.link(earlier, later), || second.link(later, earlier));
                let links = stack![Axis(0), back?.backward, forth?.backward];
                unknown.insert(links.into_dimensionality().expect("the shape was checked"))
            }
        };
        let [before, after] = [before.luma()?, after.luma()?].map(|luma| luma.view().insert_axis(Axis(0)).into_dyn());
        let [maps] = self.model.run(&[before, after, links.view().into_dyn(), aview1(&[time]).into_dyn()])?;
        Ok(maps)
    }

    /// Why a model has failed since the last call.
    pub fn take_failure(&mut self) -> Option<Error> {
        self.failure.take()
    }

    /// Lets go of both frames and forgets the stream.
    pub fn reset(&mut self) {
        (self.window, self.held) = Default::default();
    }
}

impl Held {
    fn luma(&mut self) -> Result<&Array2<f32>> {
        let view = View::new(&*self.frame, Part::Whole)?;
        Ok(self.luma.get_or_insert_with(|| {
            self.samples.load(&view);
            Thumbnail::new(&view, FINE).pixels.index_axis_move(Axis(0), 0)
        }))
    }
}
