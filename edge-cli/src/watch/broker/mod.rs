//! Publishing to an MQTT broker, from a thread that reconnects by itself.
//!
//! Only the current state is kept. While the broker is away nothing queues up, and each new
//! connection is told that state afresh.

mod settings;

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use rumqttc::{Client, ConnectReturnCode, ConnectionError, Event as Traffic, Incoming, LastWill, QoS};
use serde_json::json;

pub use self::settings::{BrokerOptions, Settings, camera_name};
use super::backoff::Backoff;
use super::tracker::Event;
use crate::io::terminal::note;

const QUEUE: usize = 256;
const LARGEST_PACKET: usize = 1 << 20;
const FIRST_ATTEMPT: Duration = Duration::from_secs(3);
const FAREWELL: Duration = Duration::from_secs(2);

#[derive(PartialEq)]
enum Login {
    Refused,
    NotRefused,
}

pub struct Broker {
    shared: Arc<Shared>,
    /// The outcome of the first attempt. It closes when the thread ends.
    from_thread: Receiver<Login>,
}

struct Shared {
    settings: Settings,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// While connected.
    client: Option<Client>,
    has_picture: bool,
    event: Option<Event>,
    /// Whether the queue refused a message, which leaves the broker out of date.
    behind: bool,
    leaving: bool,
}

impl Broker {
    /// Fails only if the broker refuses the login, which no retry would mend.
    pub fn connect(settings: Settings) -> Result<Self> {
        let (shared, (sender, from_thread)) = (Arc::new(Shared { settings, state: Mutex::default() }), channel());
        let for_thread = Arc::clone(&shared);
        std::thread::spawn(move || for_thread.stay_connected(&sender));
        if from_thread.recv_timeout(FIRST_ATTEMPT) == Ok(Login::Refused) {
            bail!("cannot log in to the broker at {}", shared.settings.address);
        }
        Ok(Self { shared, from_thread })
    }

    pub fn is_connected(&self) -> bool {
        self.shared.lock().client.is_some()
    }

    pub fn publish(&self, event: &Event) {
        let mut state = self.shared.lock();
        let is_first = state.event.replace(event.clone()).is_none();
        self.shared.send_event(&mut state);
        if is_first {
            self.shared.send_availability(&mut state);
        }
    }

    /// A sensor that sees nothing is unavailable. When it sees again, its state is repeated.
    pub fn set_has_picture(&self, has_picture: bool) {
        let mut state = self.shared.lock();
        if std::mem::replace(&mut state.has_picture, has_picture) != has_picture && state.event.is_some() {
            if has_picture {
                self.shared.send_event(&mut state);
            }
            self.shared.send_availability(&mut state);
        }
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.set_has_picture(false);
        self.shared.lock().leaving = true;
        let is_closing = self.shared.lock().client.as_ref().is_some_and(|client| client.try_disconnect().is_ok());
        // If this times out, the will says the same.
        while is_closing && self.from_thread.recv_timeout(FAREWELL).is_ok() {}
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics while holding the state")
    }

    fn topic(&self, leaf: &str) -> String {
        format!("{}/{leaf}", self.settings.base)
    }

    fn stay_connected(&self, first_attempt: &Sender<Login>) {
        let (mut backoff, mut first_attempt, mut trouble) = (Backoff::default(), Some(first_attempt), None);
        let mut tell = |login| first_attempt.take().map(|waiter| waiter.send(login));
        let Settings { address, base, .. } = &self.settings;
        loop {
            let mut connected_at = None;
            let error = self.converse(|| {
                note(format_args!("Publishing to {base}/state at {address}"));
                (connected_at, trouble) = (Some(Instant::now()), None);
                tell(Login::NotRefused);
            });
            self.lock().client = None;
            let is_refusal = matches!(
                error,
                ConnectionError::ConnectionRefused(
                    ConnectReturnCode::BadUserNamePassword | ConnectReturnCode::NotAuthorized
                )
            );
            let cause = if is_refusal { "it refused the user name or password".to_owned() } else { error.to_string() };
            if self.lock().leaving {
                return;
            }
            if trouble.as_ref() != Some(&cause) {
                note(format_args!("No connection to the broker at {address}: {cause}"));
            }
            tell(if is_refusal { Login::Refused } else { Login::NotRefused });
            trouble = Some(cause);
            std::thread::sleep(backoff.after(connected_at.map_or(Duration::ZERO, |since| since.elapsed())));
        }
    }

    /// One connection, from its start to what ended it.
    fn converse(&self, mut on_connect: impl FnMut()) -> ConnectionError {
        let mut options = self.settings.connection.clone();
        options.set_last_will(LastWill::new(self.topic("availability"), "offline", QoS::AtLeastOnce, true));
        options.set_max_packet_size(LARGEST_PACKET, LARGEST_PACKET);
        let (client, mut connection) = Client::new(options, QUEUE);
        for traffic in connection.iter() {
            let mut state = self.lock();
            match traffic {
                Err(error) => return error,
                Ok(Traffic::Incoming(Incoming::ConnAck(_))) => {
                    state.client = Some(client.clone());
                    self.send_everything(&mut state);
                    on_connect();
                }
                Ok(Traffic::Incoming(_)) if state.behind => self.send_everything(&mut state),
                Ok(_) => {}
            }
        }
        ConnectionError::RequestsDone
    }

    fn send_everything(&self, state: &mut State) {
        let (name, topic) = (&self.settings.name, self.topic("state"));
        let id = format!("edge-cli_{name}");
        let discovery = json!({
            "name": "Scene",
            "unique_id": format!("{id}_scene"),
            "icon": "mdi:image-search",
            "state_topic": topic,
            "value_template": "{{ value_json.label }}",
            "json_attributes_topic": topic,
            "availability_topic": self.topic("availability"),
            "device": { "identifiers": [id], "name": name, "model": "edge-cli", "sw_version": env!("CARGO_PKG_VERSION") },
        });
        state.behind = false;
        state.send(format!("homeassistant/sensor/{id}/scene/config"), discovery.to_string());
        self.send_event(state);
        self.send_availability(state);
    }

    fn send_event(&self, state: &mut State) {
        if let Some(event) = &state.event {
            state.send(self.topic("state"), serde_json::to_string(event).expect("an event is plain data"));
        }
    }

    /// Not online before the first event, or the state retained from the last run would pass for news.
    fn send_availability(&self, state: &mut State) {
        let word = if state.has_picture && state.event.is_some() { "online" } else { "offline" };
        state.send(self.topic("availability"), word.to_owned());
    }
}

impl State {
    fn send(&mut self, topic: String, payload: String) {
        let refused = |client: &Client| client.try_publish(topic, QoS::AtLeastOnce, true, payload).is_err();
        self.behind |= self.client.as_ref().is_some_and(refused);
    }
}
