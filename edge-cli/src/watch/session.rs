//! The loop that takes each of one camera's frames through the other parts.

use std::time::Duration;

use anyhow::{Context, Result};
use hdf_core::sensor::{Sensor, Shift};
use indicatif::ProgressBar;

use super::broker::Broker;
use super::collector::Collector;
use super::feed::{Feed, News};
use super::frame::{Frame, Knock};
use super::page::PageFeed;
use super::question::Question;
use super::statistics::Statistics;
use crate::io::terminal::{note, percent, plain};
use crate::runtime::Worker;

const STATUS_PERIOD: Duration = Duration::from_secs(1);
const LOG_PERIOD: Duration = Duration::from_secs(600);

pub struct Session<'a> {
    /// What its notes start with.
    pub prefix: String,
    pub worker: &'a Worker,
    pub questions: Vec<Question<'a>>,
    pub collector: Option<Collector<'a>>,
    pub page: Option<PageFeed>,
    pub status: ProgressBar,
    pub counts: Counts,
}

/// The same frames, counted over three spans of time.
pub struct Counts {
    for_status: Statistics,
    for_log: Statistics,
    whole_run: Statistics,
}

impl Counts {
    pub fn new() -> Self {
        Self {
            for_status: Statistics::new(),
            for_log: Statistics::new(),
            whole_run: Statistics::new(),
        }
    }

    fn record(&mut self, latency: Option<Duration>, dropped: u64) {
        for statistics in [&mut self.for_status, &mut self.for_log, &mut self.whole_run] {
            statistics.record(latency, dropped);
        }
    }
}

impl Session<'_> {
    /// Until the feed ends or it `must_stop`.
    pub fn run(mut self, feed: Feed, must_stop: impl Fn() -> bool) -> Result<()> {
        let result = self.follow(feed, must_stop);
        // All start to leave before any is waited for.
        for broker in self.brokers() {
            broker.start_leaving();
        }
        self.questions.clear();
        note(format_args!(
            "{}In all: {}",
            self.prefix, self.counts.whole_run
        ));
        result
    }

    fn follow(&mut self, mut feed: Feed, must_stop: impl Fn() -> bool) -> Result<()> {
        while !must_stop() {
            for broker in self.brokers() {
                broker.check_welcome()?;
            }
            for question in &mut self.questions {
                question.take_up_new_head(self.worker);
            }
            if self.questions.iter().any(Question::has_region) {
                feed.keep_full_size();
            }
            if let Some(collector) = &mut self.collector {
                let regions = self
                    .questions
                    .iter()
                    .flat_map(Question::fixed_regions)
                    .collect();
                collector.judge_by(regions, &must_stop)?;
            }
            match feed.next()? {
                News::Frame(frame) => self.look_at(*frame)?,
                News::Nothing => {}
                News::Lost => self.lose_picture(),
                News::End(seconds) => {
                    for question in &mut self.questions {
                        question.finish(seconds)?;
                    }
                    return Ok(());
                }
            }
            self.show_statistics();
        }
        Ok(())
    }

    fn brokers(&self) -> impl Iterator<Item = &Broker> {
        self.questions
            .iter()
            .flat_map(|question| &question.outlet.broker)
    }

    fn lose_picture(&mut self) {
        for sensor in self
            .questions
            .iter_mut()
            .flat_map(|question| &mut question.sensor)
        {
            sensor.restart();
        }
        for broker in self.brokers() {
            broker.withdraw();
        }
        if let Some(page) = &self.page {
            page.show_no_picture();
        }
    }

    /// The jobs of all the questions go to the engine as one batch.
    fn look_at(&mut self, mut frame: Frame) -> Result<()> {
        let mut jobs = Vec::new();
        let mut begun = Vec::new();
        for (at, question) in self.questions.iter_mut().enumerate() {
            if let Some(sensor) = question.sensor_for(&frame)? {
                let (own_jobs, pending) = sensor.begin(&frame.picture, frame.elapsed);
                let places = jobs.len()..jobs.len() + own_jobs.len();
                jobs.extend(own_jobs);
                begun.push((at, pending, places));
            }
        }
        frame.knock = Knock::of(self.shift());
        let findings = self.worker.submit(jobs).wait()?;
        if !begun.is_empty() {
            let latency = (!findings.is_empty()).then(|| frame.arrived.elapsed());
            self.counts.record(latency, frame.dropped);
        }

        let mut is_doubtful = false;
        let mut is_change = false;
        for (at, pending, places) in begun {
            let question = &mut self.questions[at];
            let sensor = question.sensor.as_mut().context("there is no head")?;
            let update = sensor.finish(pending, &findings[places])?;
            let events = question.report(&frame, &update)?;
            if let Some(page) = &mut self.page {
                page.record(&frame, question, &events);
            }
            is_doubtful |= update.is_doubtful;
            is_change |= !events.is_empty();
        }
        if let Some(collector) = &mut self.collector {
            collector.offer(&frame, is_doubtful, is_change);
        }
        if let Some(page) = &self.page {
            page.show(frame, &self.questions);
        }
        Ok(())
    }

    /// Heads may have been taught at different times, so the one that learns from the frames that
    /// are kept is asked first.
    fn shift(&self) -> Shift {
        let taught = self
            .questions
            .iter()
            .find(|question| question.is_taught_by_page);
        let question = taught.or(self.questions.first());
        let sensor = question.and_then(|question| question.sensor.as_ref());
        sensor.map(Sensor::shift).unwrap_or_default()
    }

    fn show_statistics(&mut self) {
        if let Some(recent) = self.counts.for_status.take_after(STATUS_PERIOD) {
            self.status
                .set_message(format!("{} | {recent}", self.first_scene()));
        }
        if let Some(recent) = self.counts.for_log.take_after(LOG_PERIOD)
            && self.status.is_hidden()
        {
            note(format_args!(
                "{}In the last {}: {recent}",
                self.prefix,
                humantime::format_duration(LOG_PERIOD)
            ));
        }
    }

    /// What the status line says of the first question.
    fn first_scene(&self) -> String {
        let Some(spot) = self.questions[0].spots().first() else {
            return "collecting".to_owned();
        };
        match spot.latest() {
            Some(seen) => format!(
                "{} {}",
                plain(&seen.scene.to_string()),
                percent(seen.score.into())
            ),
            None => "no picture".to_owned(),
        }
    }
}
