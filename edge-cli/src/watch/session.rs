//! The loop that takes each of one camera's frames through the other parts.

use std::time::Duration;

use anyhow::Result;
use indicatif::ProgressBar;

use super::broker::Broker;
use super::collector::Collector;
use super::feed::{Feed, Frame, News};
use super::question::Question;
use super::statistics::Statistics;
use super::stillness::Freeze;
use super::tracker::Reason;
use crate::io::terminal::{note, percent, plain};
use crate::runtime::Taggers;

const STATUS_PERIOD: Duration = Duration::from_secs(1);
const LOG_PERIOD: Duration = Duration::from_secs(600);

pub struct Session<'a> {
    /// What its notes start with.
    pub prefix: String,
    pub taggers: &'a Taggers<'a>,
    pub questions: Vec<Question<'a>>,
    pub collector: Option<Collector<'a>>,
    pub freeze: Freeze,
    pub status: ProgressBar,
    /// For the status line, the log, and the whole run.
    pub statistics: [Statistics; 3],
}

impl Session<'_> {
    /// Until the feed ends or it `must_stop`.
    pub fn run(mut self, feed: Feed, must_stop: impl Fn() -> bool) -> Result<()> {
        let result = self.follow(feed, must_stop);
        // All start to leave before any is waited for.
        self.brokers().for_each(Broker::start_leaving);
        self.questions.clear();
        note(format_args!("{}In all: {}", self.prefix, self.statistics[2]));
        result
    }

    fn follow(&mut self, mut feed: Feed, must_stop: impl Fn() -> bool) -> Result<()> {
        while !must_stop() {
            self.brokers().try_for_each(Broker::check_welcome)?;
            for question in &mut self.questions {
                if question.observer.take_up_new_head(self.taggers) {
                    question.restart();
                }
            }
            match feed.next()? {
                News::Frame(frame) => self.look_at(&frame)?,
                News::Nothing => {}
                News::Lost => {
                    self.questions.iter_mut().for_each(Question::restart);
                    self.brokers().for_each(Broker::withdraw);
                }
                News::End(seconds) => {
                    return self.questions.iter_mut().try_for_each(|question| question.finish(seconds));
                }
            }
            self.show_statistics();
        }
        Ok(())
    }

    fn brokers(&self) -> impl Iterator<Item = &Broker> {
        self.questions.iter().flat_map(|question| &question.outlet.broker)
    }

    fn look_at(&mut self, frame: &Frame) -> Result<()> {
        let mut looks = Vec::new();
        for question in self.questions.iter_mut().filter_map(|question| question.takes(frame).then_some(question)) {
            looks.push((question.observer.look(frame)?, question));
        }
        let unread = looks.iter().filter(|(look, _)| look.reading.is_none());
        let wanted: Vec<_> =
            unread.filter_map(|(look, question)| Some((question.observer.head()?.method(), &*look.picture))).collect();
        let mut features = self.taggers.features(&wanted)?.into_iter();
        let latency = (features.len() > 0).then(|| frame.arrived.elapsed());
        if !looks.is_empty() {
            self.statistics.iter_mut().for_each(|statistics| statistics.record(latency, frame.dropped));
        }

        let is_frozen = frame.is_live && self.freeze.is_frozen(&frame.picture, frame.elapsed);
        let (mut is_doubtful, mut is_change) = (false, false);
        for (mut look, question) in looks {
            let mut reading = match look.reading.take() {
                Some(reading) => reading,
                None => question.observer.read(&look, &features.next().expect("one for each unread look"))?,
            };
            // A dark or dazzled sensor is still too, and may have been taught as a scene.
            if is_frozen && !frame.picture.is_blank() {
                reading.doubt = Some(Reason::Frozen);
            }
            let [doubt, change] = question.answer(frame, &look, reading)?;
            (is_doubtful, is_change) = (is_doubtful || doubt, is_change || change);
        }
        self.collector.iter_mut().for_each(|collector| collector.offer(frame, is_doubtful, is_change));
        Ok(())
    }

    fn show_statistics(&mut self) {
        let [for_status, for_log, _] = &mut self.statistics;
        if let Some(recent) = for_status.take_after(STATUS_PERIOD) {
            let scene = match (&self.questions[0].observer.head(), self.questions[0].tracker.candidate()) {
                (None, _) => "collecting".to_owned(),
                (_, None) => "no picture".to_owned(),
                (_, Some(seen)) => format!("{} {}", plain(&seen.scene.to_string()), percent(seen.score.into())),
            };
            self.status.set_message(format!("{scene} | {recent}"));
        }
        if let Some(recent) = for_log.take_after(LOG_PERIOD).filter(|_| self.status.is_hidden()) {
            note(format_args!("{}In the last {}: {recent}", self.prefix, humantime::format_duration(LOG_PERIOD)));
        }
    }
}
