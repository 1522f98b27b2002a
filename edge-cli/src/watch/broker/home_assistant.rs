//! What Home Assistant is told: that there is a sensor, and its state in words that it reads as they are meant.

use hdf_core::sensor::Scene;
use serde::Serialize;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::watch::event::Event;

/// In characters. Home Assistant drops a longer state.
const LONGEST_STATE: usize = 255;
/// Home Assistant takes these to mean that the sensor has no state, or is away.
const RESERVED: [&str; 4] = ["", "None", "unknown", "unavailable"];

/// The topic and the message that announce a sensor.
pub fn discovery(name: &str, state_topic: &str, availability_topic: &str) -> (String, String) {
    let id = format!("edge-cli_{name}");
    let message = json!({
        "name": "Scene",
        "unique_id": format!("{id}_scene"),
        "icon": "mdi:image-search",
        "state_topic": state_topic,
        "value_template": "{{ value_json.state | default(value_json.label) }}",
        "json_attributes_topic": state_topic,
        "availability_topic": availability_topic,
        "device": { "identifiers": [id], "name": name, "model": "edge-cli", "sw_version": env!("CARGO_PKG_VERSION") },
    });
    (format!("homeassistant/sensor/{id}/scene/config"), message.to_string())
}

/// The event as JSON, with a `state` too where its label cannot serve as one.
pub fn payload(event: &Event) -> String {
    #[derive(Serialize)]
    struct Payload<'a> {
        #[serde(flatten)]
        event: &'a Event,
        #[serde(skip_serializing_if = "Option::is_none")]
        state: Option<String>,
    }
    let state = if let Scene::Known(label) = &event.scene { state_in_place_of(label) } else { None };
    serde_json::to_string(&Payload { event, state }).expect("an event is plain data")
}

fn state_in_place_of(label: &str) -> Option<String> {
    if RESERVED.contains(&label.trim()) {
        return Some(format!("{} (scene)", label.trim()));
    }
    // The hash keeps apart two labels that differ only after the cut.
    let ending = format!("… {:.8}", hex::encode(Sha256::digest(label)));
    let start: String = label.chars().take(LONGEST_STATE - ending.chars().count()).collect();
    (label.chars().count() > LONGEST_STATE).then(|| start + &ending)
}

#[test]
fn a_label_that_home_assistant_would_misread_gets_a_state_of_its_own() {
    assert_eq!(state_in_place_of("kitchen"), None);
    assert_eq!(state_in_place_of(&"é".repeat(255)), None);
    assert_eq!(state_in_place_of(" None").unwrap(), "None (scene)");
    let [first, second] = ["a", "b"].map(|last| state_in_place_of(&("é".repeat(255) + last)).unwrap());
    assert!(first != second && first.chars().count() == 255);
}
