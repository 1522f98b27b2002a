use std::time::Duration;

const SHORTEST: Duration = Duration::from_millis(250);
const LONGEST: Duration = Duration::from_secs(16);

/// Waits that double while attempts keep failing.
#[derive(Default)]
pub struct Backoff(Duration);

impl Backoff {
    /// `worked_for` is how long the attempt did its job. One that fails at once earns no fresh
    /// start.
    pub fn after(&mut self, worked_for: Duration) -> Duration {
        self.0 = if worked_for > self.0 {
            SHORTEST
        } else {
            (2 * self.0).clamp(SHORTEST, LONGEST)
        };
        self.0
    }
}

#[test]
fn waits_double_up_to_a_limit_and_start_over_after_success() {
    let mut backoff = Backoff::default();
    let waits = [0; 9].map(|_| backoff.after(Duration::ZERO).as_secs_f32());
    assert_eq!(waits, [0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 16.0, 16.0]);
    assert_eq!(backoff.after(Duration::from_secs(1)), LONGEST);
    assert_eq!(backoff.after(Duration::from_secs(60)), SHORTEST);
}
