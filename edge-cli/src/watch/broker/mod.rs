//! Publishing to an MQTT broker, from a thread that reconnects by itself.
//!
//! Only the current state is kept. While the broker is away nothing queues up, and each new
//! connection is told that state afresh.

mod home_assistant;
mod settings;
mod tls;

use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use rumqttc::{Client, ConnectReturnCode, ConnectionError, Event as Traffic, Incoming, LastWill, QoS, TlsError};

pub use self::settings::{BrokerOptions, Settings, camera_name};
use super::backoff::Backoff;
use super::event::Event;
use crate::io::terminal::note;

const QUEUE: usize = 256;
const LARGEST_PACKET: usize = 1 << 20;
const FAREWELL: Duration = Duration::from_secs(2);
const ACKNOWLEDGEMENT: Duration = Duration::from_secs(5);
/// A connection that ends sooner earns no quick retry: another client may be taking its name in turn.
const STEADY: Duration = Duration::from_secs(10);

pub struct Broker {
    shared: Arc<Shared>,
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
    /// Why the first attempt failed, if no retry would mend that.
    refusal: Option<String>,
    /// When to stop waiting for the farewell, once it has begun.
    leaving: Option<Instant>,
}

impl Broker {
    /// It waits for nothing, so a broker that is slow or silent does not hold up a camera.
    pub fn connect(settings: Settings) -> Self {
        let shared = Arc::new(Shared { settings, state: Mutex::default(), heard: Condvar::new() });
        let for_thread = Arc::clone(&shared);
        std::thread::spawn(move || for_thread.stay_connected());
        Self { shared }
    }

    /// Fails once the first attempt has met a refused login or a bad certificate, which no retry would mend.
    pub fn check_welcome(&self) -> Result<()> {
        match &self.shared.lock().refusal {
            Some(cause) => bail!("cannot use the broker at {}: {cause}", self.shared.settings.address),
            None => Ok(()),
        }
    }

    /// Says `offline` and asks to disconnect. Dropping it waits for that, for a short while from now.
    pub fn start_leaving(&self) {
        self.withdraw();
        let mut state = self.shared.lock();
        if state.leaving.is_none() {
            let is_closing = state.client.as_ref().is_some_and(|client| client.try_disconnect().is_ok());
            state.leaving = Some(Instant::now() + if is_closing { FAREWELL } else { Duration::ZERO });
        }
    }

    pub fn has_state(&self) -> bool {
        self.shared.lock().event.is_some()
    }

    /// Waits a few seconds for the broker to acknowledge all that has been published.
    pub fn has_received_all(&self) -> bool {
        let is_owed = |state: &mut State| state.client.is_none() || state.in_flight > 0 || state.behind;
        let may_yet_come = |state: &mut State| is_owed(state) && state.refusal.is_none();
        let waited = self.shared.heard.wait_timeout_while(self.shared.lock(), ACKNOWLEDGEMENT, may_yet_come);
        waited.is_ok_and(|(mut state, _)| !is_owed(&mut state))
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
        self.start_leaving();
        let state = self.shared.lock();
        let left = state.leaving.map_or(Duration::ZERO, |deadline| deadline.saturating_duration_since(Instant::now()));
        // If this times out, the will says the same.
        drop(self.shared.heard.wait_timeout_while(state, left, |state| state.client.is_some()));
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics while holding the state")
    }

    fn topic(&self, leaf: &str) -> String {
        format!("{}/{leaf}", self.settings.base)
    }

    fn stay_connected(&self) {
        let mut backoff = Backoff::default();
        let mut trouble = None;
        let Settings { address, base, .. } = &self.settings;
        for attempt in 0u64.. {
            let mut connected_at = None;
            let error = self.converse(|| {
                note(format_args!("Publishing to {base}/state at {address}"));
                (connected_at, trouble) = (Some(Instant::now()), None);
            });
            let refusal = refusal(&error);
            let cause = refusal.clone().unwrap_or_else(|| error.to_string());
            let mut state = self.lock();
            state.client = None;
            state.refusal = refusal.filter(|_| attempt == 0 && connected_at.is_none());
            self.heard.notify_all();
            if state.leaving.is_some() || state.refusal.is_some() {
                return;
            }
            drop(state);
            if trouble.as_ref() != Some(&cause) {
                note(format_args!("No connection to the broker at {address}: {cause}"));
            }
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
        let (topic, discovery) =
            home_assistant::discovery(&self.settings.name, &self.topic("state"), &self.topic("availability"));
        state.behind = false;
        state.send(topic, discovery);
        self.send_event(state);
        self.send_availability(state);
    }

    fn send_event(&self, state: &mut State) {
        if let Some(event) = &state.event {
            state.send(self.topic("state"), home_assistant::payload(event));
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

/// What no retry would mend, if anything.
fn refusal(error: &ConnectionError) -> Option<String> {
    match error {
        ConnectionError::ConnectionRefused(
            ConnectReturnCode::BadUserNamePassword | ConnectReturnCode::NotAuthorized,
        ) => Some("it refused the user name or password".to_owned()),
        ConnectionError::Tls(TlsError::Io(error)) => tls::remedy(error.get_ref()?.downcast_ref()?),
        _ => None,
    }
}
