//! All that one sensor has on the broker: its entities, its states, and whether those can be
//! trusted.
//!
//! It also leaves a list of its topics there. A later run reads those lists, and removes what is no
//! longer wanted.

use std::collections::{BTreeMap, BTreeSet};

use hdf_core::sensor::Scene;

use super::home_assistant::{self, BIRTH_TOPIC, Description, state_topic};
use super::outbox::Outbox;
use super::settings::Settings;
use crate::watch::event::Event;

#[derive(Default)]
pub struct Publication {
    pub outbox: Outbox,
    description: Description,
    topics: BTreeSet<String>,
    /// By region, while the camera is known to show them.
    scenes: BTreeMap<Option<String>, Scene>,
}

impl Publication {
    /// What the broker must pass on to [`Publication::hear`].
    pub fn subscriptions(settings: &Settings) -> [String; 2] {
        [BIRTH_TOPIC.to_owned(), format!("{}/+", settings.lists)]
    }

    /// Announces the sensor's entities, in place of any that it had.
    pub fn describe(&mut self, description: Description, settings: &Settings) {
        let mut topics =
            BTreeSet::from(["availability", "picture"].map(|leaf| settings.topic(leaf)));
        if description.regions.is_empty() {
            topics.insert(state_topic(settings, None));
        } else {
            topics.insert(settings.topic("count"));
            topics.extend(
                description
                    .regions
                    .iter()
                    .map(|region| state_topic(settings, Some(region))),
            );
        }
        for (topic, message) in description.discovery(settings) {
            topics.insert(topic.clone());
            self.outbox.put(topic, message);
        }
        self.remove(self.topics.difference(&topics).cloned().collect());
        let list = serde_json::to_string(&topics).expect("it is plain text");
        self.outbox
            .put(format!("{}/{}", settings.lists, settings.name), list);
        self.topics = topics;
        self.description = description;

        // Each state is published again once the new head confirms it.
        let regions = &self.description.regions;
        let has_same_spots = self.scenes.keys().all(|name| {
            name.as_ref()
                .map_or(regions.is_empty(), |name| regions.contains(name))
        });
        if self.is_online() && has_same_spots {
            self.scenes.clear();
        } else {
            self.withdraw(settings);
        }
    }

    /// Entities go before their states, since Home Assistant cannot read an empty state.
    fn remove(&mut self, mut topics: Vec<String>) {
        topics.sort_by_key(|topic| !topic.ends_with("/config"));
        for topic in topics {
            self.outbox.put(topic, "");
        }
    }

    pub fn has_state(&self, region: &Option<String>) -> bool {
        self.scenes.contains_key(region)
    }

    /// Until every region has a scene, a state that is retained from the last run could pass for
    /// news.
    fn is_online(&self) -> bool {
        self.scenes.len() >= self.description.regions.len().max(1)
    }

    pub fn publish(&mut self, event: &Event, settings: &Settings) {
        let was_online = self.is_online();
        self.scenes
            .insert(event.region.clone(), event.scene.clone());
        self.outbox.put(
            state_topic(settings, event.region.as_deref()),
            self.description.payload(event),
        );
        if self.is_online() && event.region.is_some() {
            self.outbox.put(
                settings.topic("count"),
                self.description.count(self.scenes.values()),
            );
        }
        if self.is_online() && !was_online {
            self.outbox.put(settings.topic("availability"), "online");
        }
    }

    /// A sensor that sees nothing is unavailable, until its scenes are published again.
    pub fn withdraw(&mut self, settings: &Settings) {
        for region in std::mem::take(&mut self.scenes).into_keys() {
            let topic = state_topic(settings, region.as_deref());
            if self.topics.contains(&topic) {
                self.outbox.forget(&topic);
            }
        }
        self.outbox.put(settings.topic("availability"), "offline");
    }

    /// Takes in a message from one of the [subscriptions](Self::subscriptions).
    pub fn hear(&mut self, topic: &str, payload: &[u8], is_retained: bool, settings: &Settings) {
        if topic == BIRTH_TOPIC {
            if payload == b"online" && !is_retained {
                self.outbox.resend_all();
            }
            return;
        }
        // Only what was there before this connection can be out of date.
        if !is_retained {
            return;
        }
        let sensor = topic.rsplit('/').next().unwrap_or_default();
        let is_own = sensor == settings.name;
        if !is_own && settings.siblings.iter().any(|sibling| sibling == sensor) {
            return;
        }
        let listed: Vec<String> = serde_json::from_slice(payload).unwrap_or_default();
        // Anyone can write a list, so it is believed only about that sensor's own topics.
        let own_start = format!("{}/{sensor}/", settings.prefix);
        let belongs = |topic: &str| {
            topic.starts_with(&own_start) || home_assistant::is_discovery_of(sensor, topic)
        };
        let is_gone = |topic: &String| {
            belongs(topic) && rumqttc::valid_topic(topic) && !self.topics.contains(topic)
        };
        self.remove(listed.into_iter().filter(is_gone).collect());
        if !is_own {
            self.outbox.put(topic.to_owned(), "");
        }
    }
}
