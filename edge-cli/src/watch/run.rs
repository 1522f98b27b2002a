//! From plans to running cameras: a thread each, and one engine for all.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use hdf_core::Head;
use indicatif::ProgressBar;
use signal_hook::consts::TERM_SIGNALS;

use super::broker::{Broker, BrokerOptions};
use super::collector::Collector;
use super::feed::Feed;
use super::observer::{HeadFile, Observer};
use super::plan::{CameraPlan, QuestionPlan};
use super::printer::Printer;
use super::question::{Outlet, Question};
use super::segments::{Segments, WEBVTT_HEADER};
use super::session::Session;
use super::source::Source;
use super::statistics::Statistics;
use super::stillness::Freeze;
use super::tracker::Tracker;
use super::unsure::Unsure;
use crate::io::secrets::Secrets;
use crate::io::terminal::{self, note, text_of};
use crate::io::{Usage, files};
use crate::runtime::{Device, Runtime, Taggers};
use crate::store::HeadSource;

/// Past this, something is stuck, such as a standard error that nothing reads.
const LONGEST_STOP: Duration = Duration::from_secs(15);

/// What holds for every camera.
pub struct Settings<'a> {
    pub runtime: &'a Runtime,
    pub broker: BrokerOptions,
    pub json: bool,
    pub segments: bool,
    /// May refuse a head.
    pub vet: &'a (dyn Fn(Head) -> Result<Head> + Sync),
}

/// A mistake in any plan is found before a camera starts. Later, one camera's failure leaves the others running.
pub fn run(plans: &[CameraPlan], settings: &Settings) -> Result<()> {
    let (stop, taggers) = (stop_on_signal()?, Taggers::new(settings.runtime));
    let printer = Printer::start(&stop);
    let mut cameras = Vec::new();
    for plan in plans {
        let source = in_camera(plan, Source::parse(&plan.source, &plan.trust))?;
        ensure!(!(settings.segments && source.is_live()), Usage("--segments needs a file"));
        let ask = |question| settings.question(question, plan, &source, &printer);
        let questions = in_camera(plan, plan.questions.iter().map(ask).collect::<Result<Vec<_>>>())?;
        let open = |(folder, limit): &(PathBuf, u16)| Collector::open(folder, (*limit).into(), &taggers);
        let collector = in_camera(plan, plan.collect.as_ref().map(open).transpose())?;
        cameras.push((plan, source, questions, collector));
    }
    let heads =
        cameras.iter().flat_map(|(_, _, questions, _)| questions).filter_map(|question| question.observer.head());
    let device = Device::open(settings.runtime.device, &settings.runtime.home)?;
    if heads.clone().any(|head| head.method().deep().is_some()) {
        note(format_args!("Tagging on the {}: {}", device.name(), device.detail()));
    }
    taggers.able_to_run(heads.map(Head::method))?;
    if settings.segments && !settings.json {
        printer.print(WEBVTT_HEADER.to_owned(), false);
    }

    std::thread::scope(|scope| {
        for (plan, source, questions, collector) in cameras {
            let (taggers, must_stop) = (&taggers, || stop.load(Ordering::Relaxed) || printer.has_failed());
            scope.spawn(move || {
                let outcome = in_camera(plan, follow(plan, &source, questions, collector, taggers, must_stop));
                outcome.unwrap_or_else(|error| terminal::error(format_args!("{error:#}")));
            });
        }
    });
    printer.finish()
}

fn in_camera<T>(plan: &CameraPlan, result: Result<T>) -> Result<T> {
    if let Some(name) = &plan.name { result.with_context(|| format!("the camera {name}")) } else { result }
}

fn follow<'a>(
    plan: &CameraPlan,
    source: &Source,
    mut questions: Vec<Question<'a>>,
    mut collector: Option<Collector<'a>>,
    taggers: &'a Taggers<'a>,
    must_stop: impl Fn() -> bool,
) -> Result<()> {
    // The feed keeps the pace of the fastest question.
    let fps = questions.iter().try_fold(0.0, |most, question| question.fps.map(|fps| fps.max(most)));
    questions.iter_mut().for_each(|question| _ = question.fps.take_if(|own| Some(*own) == fps));
    let full_size = questions.iter().any(|question| question.observer.has_region());
    if let Some(collector) = &mut collector {
        collector.take_stock(&must_stop)?;
    }
    let session = Session {
        prefix: plan.name.iter().map(|name| format!("{name}: ")).collect(),
        taggers,
        questions,
        collector,
        freeze: Freeze::new(plan.frozen_after),
        status: if plan.name.is_none() { terminal::status_line() } else { ProgressBar::hidden() },
        statistics: [(); 3].map(|()| Statistics::new()),
    };
    session.run(Feed::start(source, full_size, fps)?, must_stop)
}

impl Settings<'_> {
    fn question<'a>(
        &self,
        plan: &QuestionPlan,
        camera: &CameraPlan,
        source: &Source,
        printer: &'a Printer,
    ) -> Result<Question<'a>> {
        // Two watchers of one camera differ in their head or their region.
        let address = text_of(&camera.source);
        let mut subject = Secrets::named_in(&address).hide(&address);
        subject.extend(plan.head.iter().map(|head| format!("\n{}", text_of(head))));
        subject.extend(plan.region.map(|region| format!("\n{region}")));
        let broker = self.broker.settings(plan.name.as_deref(), &subject)?;
        let observer = self.observer(plan, camera)?;
        let fps =
            source.recording().map_or(plan.fps.unwrap_or(f64::INFINITY), |recording| recording.sampling(plan.fps));
        Ok(Question {
            tracker: Tracker::new(observer.head().map_or(&[], Head::classes), plan.threshold, plan.hold, fps),
            observer,
            fps: plan.fps,
            due: 0.0,
            unsure: plan.save_unsure.as_ref().map(|(folder, limit)| Unsure::new(folder, *limit)).transpose()?,
            outlet: Outlet {
                name: camera.name.as_ref().and(plan.name.clone()),
                printer,
                json: self.json,
                segments: self.segments.then(Segments::default),
                broker: broker.map(Broker::connect),
                is_live: source.is_live(),
                has_delivered: true,
            },
        })
    }

    /// With no choice, a head's file may yet appear. A camera that collects has no head until then.
    fn observer(&self, plan: &QuestionPlan, camera: &CameraPlan) -> Result<Observer> {
        let (path, otherwise) = match plan.head.as_deref().map(HeadSource::named).transpose()? {
            Some(HeadSource::File(path)) => (Some(path), None),
            Some(built_in) => (None, Some(built_in)),
            None => {
                let first = plan.first_head.as_deref().map(HeadSource::named).transpose()?;
                let otherwise = first.or(camera.collect.is_none().then_some(HeadSource::FAST));
                (Some(camera.unnamed_head(&self.runtime.home)), otherwise)
            }
        };
        // The file is stamped before it is read.
        let file = path.clone().map(HeadFile::new);
        let source = path.filter(|path| files::is_present(path)).map(HeadSource::File).or(otherwise);
        let head = source.map(|source| (self.vet)(source.open()?)).transpose()?;
        Ok(Observer::new(head, file, plan.region))
    }
}

/// A second signal ends the program at once, and so does a first one that has had no effect for a while.
fn stop_on_signal() -> Result<Arc<AtomicBool>> {
    let stop = Arc::new(AtomicBool::new(false));
    for &signal in TERM_SIGNALS {
        signal_hook::flag::register_conditional_shutdown(signal, 1, Arc::clone(&stop))?;
        signal_hook::flag::register(signal, Arc::clone(&stop))?;
    }
    let stopped = Arc::clone(&stop);
    std::thread::spawn(move || {
        while !stopped.load(Ordering::Relaxed) {
            std::thread::sleep(Duration::from_secs(1));
        }
        std::thread::sleep(LONGEST_STOP);
        signal_hook::low_level::exit(1);
    });
    Ok(stop)
}
