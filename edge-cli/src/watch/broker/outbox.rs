//! The messages that the broker should hold, and which of them it has yet to be sent.

use std::collections::{BTreeMap, VecDeque};

use rumqttc::{Client, QoS};

/// A topic has one message at most, so nothing piles up while the broker is away.
#[derive(Default)]
pub struct Outbox {
    messages: BTreeMap<String, Message>,
    /// How many messages have been put, which orders them.
    turns: u64,
    unsent: VecDeque<String>,
    /// Messages of this connection that the broker has not acknowledged.
    in_flight: usize,
}

struct Message {
    payload: Vec<u8>,
    turn: u64,
}

impl Outbox {
    /// An empty payload takes the topic off the broker.
    pub fn put(&mut self, topic: String, payload: impl Into<Vec<u8>>) {
        self.turns += 1;
        self.unsent.retain(|waiting| *waiting != topic);
        self.unsent.push_back(topic.clone());
        self.messages.insert(
            topic,
            Message {
                payload: payload.into(),
                turn: self.turns,
            },
        );
    }

    /// Stops sending a topic, and leaves the broker with what it has.
    pub fn forget(&mut self, topic: &str) {
        self.messages.remove(topic);
    }

    /// Everything is sent again, in the order that it was put.
    pub fn resend_all(&mut self) {
        let mut topics: Vec<_> = self.messages.keys().cloned().collect();
        topics.sort_by_key(|topic| self.messages[topic].turn);
        self.unsent = topics.into();
    }

    pub fn start_connection(&mut self) {
        self.in_flight = 0;
        self.resend_all();
    }

    /// Sends until the client's queue is full. Each acknowledgement makes room for more.
    pub fn send(&mut self, client: &Client) {
        while let Some(topic) = self.unsent.front() {
            if let Some(message) = self.messages.get(topic) {
                if client
                    .try_publish(topic, QoS::AtLeastOnce, true, message.payload.clone())
                    .is_err()
                {
                    return;
                }
                self.in_flight += 1;
                if message.payload.is_empty() {
                    self.messages.remove(topic);
                }
            }
            self.unsent.pop_front();
        }
    }

    pub fn acknowledge(&mut self) {
        self.in_flight = self.in_flight.saturating_sub(1);
    }

    pub fn is_delivered(&self) -> bool {
        self.unsent.is_empty() && self.in_flight == 0
    }
}
