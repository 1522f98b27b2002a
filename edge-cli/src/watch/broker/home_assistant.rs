//! What Home Assistant is told: which entities a sensor has, and their states in words that it
//! reads as they are meant.
//!
//! No user's text goes into a topic or a template.

use hdf_core::sensor::Scene;
use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::settings::{Settings, fits_a_name};
use crate::watch::event::Event;

/// Home Assistant says `online` here when it starts.
pub const BIRTH_TOPIC: &str = "homeassistant/status";
/// With no heartbeat for this many seconds, its entity becomes unavailable.
const HEARTBEAT_EXPIRY: u64 = 180;
/// In characters. Home Assistant drops a longer state.
const LONGEST_STATE: usize = 255;
/// Home Assistant takes these to mean that the sensor has no state, or is away.
const RESERVED: [&str; 4] = ["", "None", "unknown", "unavailable"];
/// Of two classes, one whose label has one of these words is a binary sensor's "off".
const WORDS_FOR_OFF: [&str; 12] = [
    "absent", "away", "clear", "closed", "dry", "empty", "free", "no", "none", "not", "off",
    "vacant",
];

/// What a sensor can say. A camera that has no head yet has no labels.
#[derive(Clone, Default)]
pub struct Description {
    pub labels: Vec<String>,
    /// Most heads have none.
    pub regions: Vec<String>,
}

impl Description {
    /// Of two classes, the one that a binary sensor is on for.
    fn label_for_on(&self) -> Option<&str> {
        let [first, second] = &self.labels[..] else {
            return None;
        };
        let means_off = |label: &str| {
            let label = label.to_lowercase();
            label
                .split(|letter: char| !letter.is_alphabetic())
                .any(|word| WORDS_FOR_OFF.contains(&word))
        };
        Some(if means_off(second) && !means_off(first) {
            first
        } else {
            second
        })
    }

    /// The event as JSON, with the states that Home Assistant's entities read where its label
    /// cannot serve.
    pub fn payload(&self, event: &Event) -> String {
        #[derive(Serialize)]
        struct Payload<'a> {
            #[serde(flatten)]
            event: &'a Event,
            #[serde(skip_serializing_if = "Option::is_none")]
            state: Option<String>,
            #[serde(skip_serializing_if = "Option::is_none")]
            binary: Option<&'a str>,
        }
        let mut payload = Payload {
            event,
            state: None,
            binary: None,
        };
        if let Scene::Known(label) = &event.scene {
            payload.state = state_in_place_of(label);
            payload.binary = self
                .label_for_on()
                .map(|on| if on == label { "ON" } else { "OFF" });
        }
        serde_json::to_string(&payload).expect("an event is plain data")
    }

    /// How many of the regions show each label.
    pub fn count<'a>(&self, scenes: impl Iterator<Item = &'a Scene>) -> String {
        let mut counts = vec![0; self.labels.len()];
        let mut unknown = 0;
        for scene in scenes {
            let is_shown = |label: &String| scene.reason().is_none() && label == scene.label();
            match self.labels.iter().position(is_shown) {
                Some(class) => counts[class] += 1,
                None => unknown += 1,
            }
        }
        json!({ "labels": self.labels, "counts": counts, "unknown": unknown }).to_string()
    }

    /// The topic and the message that announce each entity.
    pub fn discovery(&self, settings: &Settings) -> Vec<(String, String)> {
        let mut entities = Entities {
            settings,
            messages: Vec::new(),
        };
        if self.regions.is_empty() {
            self.announce_scene(&mut entities, None);
        } else {
            for region in &self.regions {
                self.announce_scene(&mut entities, Some(region));
            }
            for (class, label) in self.labels.iter().enumerate() {
                let count = json!({
                    "icon": "mdi:counter",
                    "state_topic": settings.topic("count"),
                    "state_class": "measurement",
                    "value_template": format!("{{{{ value_json.counts[{class}] }}}}"),
                });
                entities.add(
                    "sensor",
                    &format!("count-{}", id_of(label)),
                    Some(&format!("{label} count")),
                    count,
                );
            }
        }
        if settings.is_live {
            let picture =
                json!({ "image_topic": settings.topic("picture"), "content_type": "image/jpeg" });
            entities.add("image", "picture", Some("Last change"), picture);
            let heartbeat = json!({
                "state_topic": settings.topic("heartbeat"),
                "device_class": "timestamp",
                "entity_category": "diagnostic",
                "expire_after": HEARTBEAT_EXPIRY,
            });
            entities.add("sensor", "heartbeat", Some("Last frame"), heartbeat);
        }
        entities.messages
    }

    fn announce_scene(&self, entities: &mut Entities, region: Option<&str>) {
        let topic = state_topic(entities.settings, region);
        let id = region.map_or("scene".to_owned(), |name| format!("region-{}", id_of(name)));
        let mut scene = json!({
            "icon": "mdi:image-search",
            "state_topic": topic,
            "json_attributes_topic": topic,
            "value_template": "{{ 'None' if value_json.reason else value_json.state | \
             default(value_json.label) }}",
        });
        if !self.labels.is_empty() {
            let options = self
                .labels
                .iter()
                .map(|label| state_in_place_of(label).unwrap_or_else(|| label.clone()));
            scene["device_class"] = "enum".into();
            scene["options"] = options.collect();
        }
        let on = self.label_for_on();
        // For one of a hundred bays, the binary sensor is enough.
        if on.is_none() || region.is_none() {
            entities.add("sensor", &id, region, scene);
        }
        if let Some(on) = on {
            let binary = json!({
                "state_topic": topic,
                "json_attributes_topic": topic,
                "value_template": "{{ value_json.binary | default('None') }}",
            });
            let name = region.map_or(on.to_owned(), |region| format!("{region} {on}"));
            entities.add("binary_sensor", &id, Some(&name), binary);
        }
    }
}

struct Entities<'a> {
    settings: &'a Settings,
    messages: Vec<(String, String)>,
}

impl Entities<'_> {
    fn add(&mut self, platform: &str, id: &str, name: Option<&str>, mut entity: Value) {
        let Settings {
            name: sensor,
            device,
            question,
            ..
        } = self.settings;
        let words: Vec<_> = question.as_deref().into_iter().chain(name).collect();
        entity["name"] = if words.is_empty() {
            "Scene".to_owned()
        } else {
            words.join(" ")
        }
        .into();
        entity["unique_id"] = format!("edge-cli_{sensor}_{id}").into();
        entity["availability_topic"] = self.settings.topic("availability").into();
        entity["device"] = json!({
            "identifiers": [format!("edge-cli_{device}")],
            "name": device,
            "model": "edge-cli",
            "sw_version": env!("CARGO_PKG_VERSION"),
        });
        self.messages.push((
            format!("homeassistant/{platform}/edge-cli_{sensor}/{id}/config"),
            entity.to_string(),
        ));
    }
}

/// Whether this is a topic that announces an entity of that sensor.
pub fn is_discovery_of(sensor: &str, topic: &str) -> bool {
    let levels: Vec<_> = topic.split('/').collect();
    matches!(levels[..], ["homeassistant", _, node, _, "config"] if node.strip_prefix("edge-cli_") == Some(sensor))
}

pub fn state_topic(settings: &Settings, region: Option<&str>) -> String {
    match region {
        Some(name) => settings.topic(&format!("regions/{}/state", id_of(name))),
        None => settings.topic("state"),
    }
}

/// A name as one level of a topic. Where it must be changed, a hash keeps it apart from others.
fn id_of(name: &str) -> String {
    const LONGEST: usize = 40;
    let plain: String = name
        .chars()
        .take(LONGEST)
        .map(|letter| if fits_a_name(letter) { letter } else { '_' })
        .collect();
    if plain == name && !name.is_empty() {
        plain
    } else {
        format!("{plain}-{:.8}", hex::encode(Sha256::digest(name)))
    }
}

fn state_in_place_of(label: &str) -> Option<String> {
    if RESERVED.contains(&label.trim()) {
        return Some(format!("{} (scene)", label.trim()));
    }
    // The hash keeps apart two labels that differ only after the cut.
    let ending = format!("… {:.8}", hex::encode(Sha256::digest(label)));
    let start: String = label
        .chars()
        .take(LONGEST_STATE - ending.chars().count())
        .collect();
    (label.chars().count() > LONGEST_STATE).then(|| start + &ending)
}

#[test]
fn a_label_that_home_assistant_would_misread_gets_a_state_of_its_own() {
    assert_eq!(state_in_place_of("kitchen"), None);
    assert_eq!(state_in_place_of(&"é".repeat(255)), None);
    assert_eq!(state_in_place_of(" None").unwrap(), "None (scene)");
    let [first, second] =
        ["a", "b"].map(|last| state_in_place_of(&("é".repeat(255) + last)).unwrap());
    assert!(first != second && first.chars().count() == 255);
}

#[test]
fn a_binary_sensor_is_on_for_the_class_that_means_something_is_there() {
    let on = |labels: &[&str]| {
        let description = Description {
            labels: labels.iter().map(|&label| label.to_owned()).collect(),
            regions: Vec::new(),
        };
        description.label_for_on().map(str::to_owned)
    };
    assert_eq!(on(&["empty", "occupied"]).unwrap(), "occupied");
    assert_eq!(on(&["car", "No car"]).unwrap(), "car");
    assert_eq!(on(&["a", "b", "c"]), None);
    assert!(
        id_of("bay-1") == "bay-1"
            && id_of("bay/#") != id_of("bay/+")
            && id_of("a/#").chars().all(fits_a_name)
    );
}
