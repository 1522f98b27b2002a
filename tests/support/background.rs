//! Programs that keep running while a test talks to them.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::Run;

/// Only so that a broken test ends.
const PATIENCE: Duration = Duration::from_secs(120);

#[track_caller]
pub fn eventually<T>(what: impl Fn() -> String, mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = attempt() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {}", what());
        thread::sleep(Duration::from_millis(20));
    }
}

/// The lines of an output so far, and how many a test has gone past.
pub struct Lines {
    all: Arc<Mutex<Vec<String>>>,
    passed: usize,
    reader: Option<JoinHandle<()>>,
}

impl Lines {
    fn of(output: impl Read + Send + 'static) -> Self {
        let all = Arc::new(Mutex::new(Vec::new()));
        let sink = all.clone();
        let read = move || {
            BufReader::new(output)
                .lines()
                .for_each(|line| sink.lock().unwrap().push(line.unwrap()))
        };
        Self {
            all,
            passed: 0,
            reader: Some(thread::spawn(read)),
        }
    }

    /// The next line that has this text.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> String {
        self.wait_for_any(&[text])
    }

    #[track_caller]
    pub fn wait_for_any(&mut self, texts: &[&str]) -> String {
        let has_one = |line: &String| texts.iter().any(|text| line.contains(text));
        let find = || {
            self.all
                .lock()
                .unwrap()
                .iter()
                .skip(self.passed)
                .position(has_one)
        };
        self.passed += 1 + eventually(|| format!("{texts:?} in {:#?}", self.all), find);
        self.all.lock().unwrap()[self.passed - 1].clone()
    }

    fn finish(&mut self) -> String {
        self.reader.take().unwrap().join().unwrap();
        self.all.lock().unwrap().join("\n")
    }
}

/// Killed when dropped.
pub struct Background {
    child: Child,
    pub stdout: Lines,
    pub stderr: Lines,
}

impl Background {
    pub fn start(command: &mut Command) -> Self {
        Self::reading(command, Stdio::null())
    }

    pub fn reading(command: &mut Command, stdin: impl Into<Stdio>) -> Self {
        let mut child = command
            .stdin(stdin)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        Self {
            stdout: Lines::of(child.stdout.take().unwrap()),
            stderr: Lines::of(child.stderr.take().unwrap()),
            child,
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn end_with(mut self, signal: i32) -> Run {
        assert_eq!(unsafe { libc::kill(self.id() as i32, signal) }, 0);
        let status = eventually(|| "its end".to_owned(), || self.child.try_wait().unwrap());
        Run {
            code: status.code(),
            stdout: self.stdout.finish(),
            stderr: self.stderr.finish(),
        }
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
