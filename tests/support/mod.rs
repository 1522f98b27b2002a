pub mod background;
pub mod client;
pub mod server;
pub mod weights;
pub mod yard;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use image::RgbImage;
use serde_json::Value;
use tempfile::TempDir;

/// Nothing listens here, so a download that a test did not arrange fails on loopback.
const CLOSED_PORT: &str = "http://127.0.0.1:9";
/// Recipe options for tests that need no particular features.
pub const QUICK: &str = "--preset fast --side 32 --streams object";

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../tests/fixtures")
        .join(name)
}

pub fn cosine(a: &[f32], b: &[f32]) -> f64 {
    assert_eq!(a.len(), b.len());
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| f64::from(a * b)).sum::<f64>();
    dot(a, b) / (dot(a, a) * dot(b, b)).sqrt()
}

pub fn golden(file: &Path, name: &str) -> Vec<f32> {
    let all: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    serde_json::from_value(all[name].clone()).unwrap()
}

/// A working folder with its own empty `home`, and the fixtures under `fixtures`.
pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Self(TempDir::new().unwrap());
        std::os::unix::fs::symlink(fixture(""), sandbox.path("fixtures")).unwrap();
        sandbox
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    pub fn read(&self, name: impl AsRef<Path>) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    /// The arguments are split at spaces. Unless they name a device, it is the CPU.
    pub fn command(&self, arguments: &str) -> Command {
        // Cargo's runner, such as qemu, starts the tests, but not what they start.
        let mut words = std::env::var("EDGE_CLI_RUNNER")
            .into_iter()
            .chain([env!("CARGO_BIN_EXE_edge-cli").to_owned()]);
        let mut command = Command::new(words.next().unwrap());
        command.args(words);
        command
            .current_dir(self.0.path())
            .args(arguments.split_whitespace());
        if !arguments.contains("--device") {
            command.args(["--device", "cpu"]);
        }
        command
            .env("EDGE_CLI_HOME", "home")
            .env("EDGE_CLI_SCENE_URL", CLOSED_PORT);
        for setting in [
            "EDGE_CLI_SOURCE",
            "EDGE_CLI_CONFIG",
            "EDGE_CLI_MQTT",
            "EDGE_CLI_MQTT_CA",
            "EDGE_CLI_GPU_KERNEL",
            "EDGE_CLI_PAGE",
            "EDGE_CLI_API_KEY",
            "EDGE_CLI_CACHE_LIMIT",
        ] {
            command.env_remove(setting);
        }
        for proxy in ["ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"] {
            command.env_remove(proxy).env_remove(proxy.to_lowercase());
        }
        command
    }

    /// Through `sh`, where `$EDGE` stands for the program and these arguments.
    pub fn shell(&self, arguments: &str, script: &str) -> Command {
        let inner = self.command(arguments);
        let mut shell = Command::new("sh");
        shell
            .args(["-c", &script.replace("$EDGE", "\"$@\""), "sh"])
            .arg(inner.get_program())
            .args(inner.get_args());
        for (name, value) in inner.get_envs() {
            match value {
                Some(value) => shell.env(name, value),
                None => shell.env_remove(name),
            };
        }
        shell.current_dir(self.0.path());
        shell
    }

    /// The names directly inside a folder, in order.
    pub fn names(&self, folder: &str) -> Vec<String> {
        let entries = self.path(folder).read_dir().unwrap();
        let mut names: Vec<_> = entries
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    pub fn run(&self, arguments: &str) -> Run {
        Run::of(&mut self.command(arguments))
    }

    /// The rows that `features` writes for these arguments.
    pub fn features(&self, arguments: &str) -> Vec<Vec<f32>> {
        self.run(&format!("features {arguments} -o rows.npy"))
            .exits(0);
        self.npy("rows.npy")
    }

    pub fn npy(&self, name: &str) -> Vec<Vec<f32>> {
        let bytes = self.read(name);
        let npy = npyz::NpyFile::new(&bytes[..]).unwrap();
        let &[_, columns] = npy.shape() else {
            panic!("not a matrix")
        };
        npy.into_vec::<f32>()
            .unwrap()
            .chunks(columns as usize)
            .map(<[f32]>::to_vec)
            .collect()
    }

    /// Draws `folder/CLASS/N.png` for each number. Each class is a pattern of its own.
    pub fn draw(&self, folder: &str, classes: &[&str], numbers: std::ops::Range<u64>) {
        for (pattern, class) in classes.iter().enumerate() {
            fs::create_dir_all(self.path(folder).join(class)).unwrap();
            for number in numbers.clone() {
                drawing(pattern, number)
                    .save(self.path(folder).join(class).join(format!("{number}.png")))
                    .unwrap();
            }
        }
    }
}

/// Stripes across, stripes down or checks, under noise.
pub fn drawing(pattern: usize, number: u64) -> RgbImage {
    let mut rng = fastrand::Rng::with_seed(number * 100 + pattern as u64);
    RgbImage::from_fn(32, 32, |x, y| {
        let lit = [y / 4, x / 4, x / 4 + y / 4][pattern] % 2 == 0;
        [(); 3]
            .map(|()| rng.u8(..60) + if lit { 180 } else { 0 })
            .into()
    })
}

/// Two drawings side by side.
pub fn side_by_side(left: usize, right: usize, number: u64) -> RgbImage {
    let halves = [drawing(left, number), drawing(right, number)];
    RgbImage::from_fn(64, 32, |x, y| halves[x as usize / 32][(x % 32, y)])
}

#[derive(Debug)]
pub struct Run {
    code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self {
            code: output.status.code(),
            stdout,
            stderr,
        }
    }
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(
            self.code == Some(code) && !self.stderr.contains("panicked"),
            "{self:#?}"
        );
        self
    }

    #[track_caller]
    pub fn notes(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "{text:?} is not in {self:#?}");
        self
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "{text:?} is not in {self:#?}");
        self
    }

    pub fn lines(&self) -> Vec<Value> {
        self.stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}
