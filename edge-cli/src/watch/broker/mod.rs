//! Publishing to an MQTT broker, from a thread that reconnects by itself.
//!
//! Only the current state is kept. While the broker is away nothing queues up, and each new
//! connection is told that state afresh.

mod settings;
mod tls;

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use rumqttc::{Client, ConnectReturnCode, ConnectionError, Event as Traffic, Incoming, LastWill, QoS, TlsError};
use serde_json::json;

pub use self::settings::{BrokerOptions, Settings, camera_name};
use super::backoff::Backoff;
use super::tracker::Event;
use crate::io::terminal::note;

const QUEUE: usize = 256;
const LARGEST_PACKET: usize = 1 << 20;
const FIRST_ATTEMPT: Duration = Duration::from_secs(3);
const FAREWELL: Duration = Duration::from_secs(2);
const ACKNOWLEDGEMENT: Duration = Duration::from_secs(5);
/// A connection that ends sooner earns no quick retry: another client may be taking its name in turn.
const STEADY: Duration = Duration::from_secs(10);

/// What no retry would mend, if anything.
type Refusal = Option<String>;

pub struct Broker {
    shared: Arc<Shared>,
    /// The outcome of the first attempt. It closes when the thread ends.
    from_thread: Receiver<Refusal>,
}

struct Shared {
    settings: Settings,
    state: Mutex<State>,
    heard: Condvar,
}

#[derive(Default)]
struct State {
    /// While connected.
    client: Option<Client>,
    /// Messages of this connection that the broker has not acknowledged.
    in_flight: usize,
    /// The scene, while the camera is known to show it.
    event: Option<Event>,
    /// Whether the queue refused a message, which leaves the broker out of date.
    behind: bool,
    leaving: bool,
}

impl Broker {
    /// Fails only if the broker refuses the login or has a bad certificate, which no retry would mend.
    pub fn connect(settings: Settings) -> Result<Self> {
        let (shared, (sender, from_thread)) =
            (Arc::new(Shared { settings, state: Mutex::default(), heard: Condvar::new() }), channel());
        let for_thread = Arc::clone(&shared);
        std::thread::spawn(move || for_thread.stay_connected(&sender));
        if let Ok(Some(cause)) = from_thread.recv_timeout(FIRST_ATTEMPT) {
            bail!("cannot use the broker at {}: {cause}", shared.settings.address);
        }
        Ok(Self { shared, from_thread })
    }

    pub fn has_state(&self) -> bool {
        self.shared.lock().event.is_some()
    }

    /// Waits a few seconds for the broker to acknowledge all that has been published.
    pub fn has_received_all(&self) -> bool {
        let is_owed = |state: &mut State| state.client.is_none() || state.in_flight > 0 || state.behind;
        let waited = self.shared.heard.wait_timeout_while(self.shared.lock(), ACKNOWLEDGEMENT, is_owed);
        waited.is_ok_and(|(_, wait)| !wait.timed_out())
    }

    pub fn publish(&self, event: &Event) {
        let mut state = self.shared.lock();
        let is_first = state.event.replace(event.clone()).is_none();
        self.shared.send_event(&mut state);
        if is_first {
            self.shared.send_availability(&mut state);
        }
    }

    /// A sensor that sees nothing is unavailable, until a scene is published again.
    pub fn withdraw(&self) {
        let mut state = self.shared.lock();
        if state.event.take().is_some() {
            self.shared.send_availability(&mut state);
        }
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.withdraw();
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

    fn stay_connected(&self, first_attempt: &Sender<Refusal>) {
        let (mut backoff, mut first_attempt, mut trouble) = (Backoff::default(), Some(first_attempt), None);
        let mut tell = |refusal| first_attempt.take().map(|waiter| waiter.send(refusal));
        let Settings { address, base, .. } = &self.settings;
        loop {
            let mut connected_at = None;
            let error = self.converse(|| {
                note(format_args!("Publishing to {base}/state at {address}"));
                (connected_at, trouble) = (Some(Instant::now()), None);
                tell(None);
            });
            self.lock().client = None;
            let refusal = refusal(&error);
            let cause = refusal.clone().unwrap_or_else(|| error.to_string());
            if self.lock().leaving {
                return;
            }
            if trouble.as_ref() != Some(&cause) {
                note(format_args!("No connection to the broker at {address}: {cause}"));
            }
            tell(refusal);
            trouble = Some(cause);
            let lasted = connected_at.map(|since| since.elapsed()).filter(|&lasted| lasted > STEADY);
            std::thread::sleep(backoff.after(lasted.unwrap_or_default()));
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
                    (state.client, state.in_flight) = (Some(client.clone()), 0);
                    self.send_everything(&mut state);
                    on_connect();
                }
                Ok(Traffic::Incoming(packet)) => {
                    state.in_flight = state.in_flight.saturating_sub(matches!(packet, Incoming::PubAck(_)).into());
                    if state.behind {
                        self.send_everything(&mut state);
                    }
                }
                Ok(_) => {}
            }
            self.heard.notify_all();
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
        let word = if state.event.is_some() { "online" } else { "offline" };
        state.send(self.topic("availability"), word.to_owned());
    }
}

impl State {
    fn send(&mut self, topic: String, payload: String) {
        match self.client.as_ref().map(|client| client.try_publish(topic, QoS::AtLeastOnce, true, payload)) {
            Some(Ok(())) => self.in_flight += 1,
            Some(Err(_)) => self.behind = true,
            None => {}
        }
    }
}

fn refusal(error: &ConnectionError) -> Refusal {
    match error {
        ConnectionError::ConnectionRefused(
            ConnectReturnCode::BadUserNamePassword | ConnectReturnCode::NotAuthorized,
        ) => Some("it refused the user name or password".to_owned()),
        ConnectionError::Tls(TlsError::Io(error)) => tls::remedy(error.get_ref()?.downcast_ref()?),
        _ => None,
    }
}
