//! The file that describes several cameras. No message quotes it, since it may hold passwords.

use std::collections::HashSet;
use std::fmt::Display;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use serde::Deserialize;
use toml::Spanned;

use super::broker::{BrokerOptions, camera_name};
use super::plan::{self, CameraPlan, QuestionPlan};
use super::stream::Trust;
use crate::io::files::{self, folder_of};
use crate::io::probability;
use crate::io::secrets::Secrets;
use crate::io::terminal::text_of;
use crate::store::HeadSource;

/// Read as the option of the same name reads its argument.
type Setting = Spanned<Scalar>;

#[derive(Deserialize)]
#[serde(untagged, expecting = "give a number, or text in quotes")]
enum Scalar {
    Text(String),
    Number(f64),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct File {
    mqtt: Option<String>,
    mqtt_ca: Option<Setting>,
    #[serde(default)]
    camera: Vec<Camera>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Camera {
    name: Setting,
    source: Setting,
    source_cert: Option<Setting>,
    #[serde(default)]
    source_unchecked: bool,
    collect: Option<Setting>,
    collect_limit: Option<Setting>,
    frozen_after: Option<Setting>,
    #[serde(default)]
    question: Vec<Question>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Question {
    name: Setting,
    head: Option<Setting>,
    region: Option<Setting>,
    fps: Option<Setting>,
    threshold: Option<Setting>,
    hold: Option<Setting>,
}

pub struct Config {
    pub cameras: Vec<CameraPlan>,
    pub broker: BrokerOptions,
    pub text: String,
    /// The heads and certificates that it names, with where in the text.
    pub files: Vec<(PathBuf, Range<usize>)>,
}

impl Config {
    /// Each sensor is named by `prefix`, its camera and its question.
    pub fn read(path: &Path, prefix: Option<&str>) -> Result<Self> {
        let bytes = files::read(path)?;
        let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
        ensure!(!is_damaged, "{} is not UTF-8 text", text_of(path));
        let mut reader = Reader { path, text: &text, names: HashSet::new(), files: Vec::new() };
        let file: File =
            toml::from_str(&text).map_err(|error| reader.mistake(error.span().unwrap_or_default(), error.message()))?;
        ensure!(!file.camera.is_empty(), "{} has no [[camera]]", text_of(path));
        let cameras = file.camera.iter().map(|camera| reader.camera(camera, prefix)).collect::<Result<_>>()?;
        let broker = BrokerOptions { mqtt: file.mqtt, mqtt_ca: reader.file(&file.mqtt_ca)? };
        Ok(Self { cameras, broker, files: reader.files, text: text.to_string() })
    }
}

struct Reader<'a> {
    path: &'a Path,
    text: &'a str,
    names: HashSet<String>,
    files: Vec<(PathBuf, Range<usize>)>,
}

impl Reader<'_> {
    fn mistake(&self, span: Range<usize>, cause: impl Display) -> anyhow::Error {
        let line = self.text.as_bytes()[..span.start].iter().filter(|&&byte| byte == b'\n').count();
        let secrets = Secrets::in_text(self.text.lines().nth(line).unwrap_or_default());
        anyhow!("{}, line {}: {}", text_of(self.path), line + 1, secrets.hide(&cause.to_string()))
    }

    fn parse<T, E: Display>(&self, setting: &Setting, parse: impl FnOnce(&str) -> Result<T, E>) -> Result<T> {
        let parsed = match setting.get_ref() {
            Scalar::Text(text) => parse(text),
            Scalar::Number(number) => parse(&number.to_string()),
        };
        parsed.map_err(|cause| self.mistake(setting.span(), format_args!("{cause:#}")))
    }

    fn optional<T, E: Display>(
        &self,
        setting: &Option<Setting>,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<Option<T>> {
        setting.as_ref().map(|setting| self.parse(setting, parse)).transpose()
    }

    /// Paths start from the config's own folder.
    fn beside(&self, text: &str) -> PathBuf {
        folder_of(self.path).join(text)
    }

    fn file(&mut self, setting: &Option<Setting>) -> Result<Option<PathBuf>> {
        let path =
            self.optional(setting, |text| files::read_start(&self.beside(text), 1).map(|_| self.beside(text)))?;
        self.files.extend(path.clone().zip(setting.as_ref().map(Spanned::span)));
        Ok(path)
    }

    fn head(&mut self, setting: &Option<Setting>) -> Result<Option<PathBuf>> {
        let found = self.optional(setting, |text| {
            let source = HeadSource::named_in(Path::new(text), folder_of(self.path))?;
            source.open().map(|_| source)
        })?;
        match found {
            Some(HeadSource::File(_)) => self.file(setting),
            built_in => Ok(built_in.map(|head| head.spelled_out().into())),
        }
    }

    fn sensor(&mut self, parts: [Option<&str>; 3], setting: &Setting) -> Result<Option<String>> {
        let name = parts.into_iter().flatten().collect::<Vec<_>>().join("-");
        ensure!(
            self.names.insert(name.clone()),
            self.mistake(setting.span(), format_args!("the name {name} is taken"))
        );
        Ok(Some(name))
    }

    fn camera(&mut self, camera: &Camera, prefix: Option<&str>) -> Result<CameraPlan> {
        let (name, mut questions) = (self.parse(&camera.name, camera_name)?, Vec::new());
        for question in &camera.question {
            let own = self.parse(&question.name, camera_name)?;
            questions.push(QuestionPlan {
                name: self.sensor([prefix, Some(&name), Some(&own)], &question.name)?,
                head: self.head(&question.head)?,
                region: self.optional(&question.region, str::parse)?,
                fps: self.optional(&question.fps, plan::rate)?,
                threshold: self.optional(&question.threshold, probability)?,
                hold: self.optional(&question.hold, str::parse)?,
                save_unsure: None,
            });
        }
        if questions.is_empty() {
            questions.push(QuestionPlan {
                name: self.sensor([prefix, Some(&name), None], &camera.name)?,
                ..QuestionPlan::default()
            });
        }
        let limit = self.optional(&camera.collect_limit, plan::collection)?.unwrap_or(plan::USUAL_COLLECTION);
        let source =
            |text: &str| anyhow::Ok(Some(self.beside(text)).filter(|file| file.is_file()).unwrap_or(text.into()));
        Ok(CameraPlan {
            name: Some(name),
            source: self.parse(&camera.source, source)?.into(),
            trust: Trust::new(self.file(&camera.source_cert)?, camera.source_unchecked),
            collect: self.optional(&camera.collect, |text| anyhow::Ok((self.beside(text), limit)))?,
            frozen_after: self.optional(&camera.frozen_after, plan::duration)?.unwrap_or(plan::USUAL_FREEZE),
            questions,
        })
    }
}
