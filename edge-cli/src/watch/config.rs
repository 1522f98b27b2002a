//! The file that describes several cameras. No message quotes it, since it may hold passwords.

use std::collections::HashSet;
use std::fmt::Display;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use hdf_core::sensor::Settings;
use serde::Deserialize;
use toml::Spanned;

use super::broker::{BrokerOptions, camera_name};
use super::plan::{self, CameraPlan, QuestionPlan};
use super::stream::Trust;
use crate::io::files::{self, folder_of};
use crate::io::probability;
use crate::io::secrets::Secrets;
use crate::io::terminal::text_of;
use crate::store::{COLLECTION_HEAD, HeadSource};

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
    camera: Vec<CameraTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct CameraTable {
    name: Setting,
    source: Setting,
    source_cert: Option<Setting>,
    #[serde(default)]
    source_unchecked: bool,
    collect: Option<Setting>,
    collect_limit: Option<Setting>,
    frozen_after: Option<Setting>,
    #[serde(default)]
    question: Vec<QuestionTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct QuestionTable {
    name: Setting,
    head: Option<Setting>,
    first_head: Option<Setting>,
    region: Option<Setting>,
    fps: Option<Setting>,
    threshold: Option<Setting>,
    hold: Option<Setting>,
}

pub struct Config {
    pub cameras: Vec<CameraPlan>,
    pub broker: BrokerOptions,
    pub text: String,
    pub files: Vec<NamedFile>,
}

/// A head or a certificate that a config names.
pub struct NamedFile {
    pub path: PathBuf,
    /// Where in the text.
    pub span: Range<usize>,
    /// Whether it is the `head` that lies among its camera's collected frames.
    pub is_retrained_by_label: bool,
}

impl Config {
    /// Each sensor is named by `prefix`, its camera and its question.
    pub fn read(path: &Path, prefix: Option<&str>) -> Result<Self> {
        let bytes = files::read(path)?;
        let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
        ensure!(!is_damaged, "{} is not UTF-8 text", text_of(path));
        let mut reader = Reader {
            path,
            text: &text,
            names: HashSet::new(),
            collections: HashSet::new(),
            files: Vec::new(),
        };
        let file: File = toml::from_str(&text)
            .map_err(|error| reader.mistake(error.span().unwrap_or_default(), error.message()))?;
        ensure!(
            !file.camera.is_empty(),
            "{} has no [[camera]]",
            text_of(path)
        );
        let cameras = file
            .camera
            .iter()
            .map(|camera| reader.camera(camera, prefix))
            .collect::<Result<_>>()?;
        let broker = BrokerOptions {
            mqtt: file.mqtt,
            mqtt_ca: reader.file(&file.mqtt_ca)?,
        };
        Ok(Self {
            cameras,
            broker,
            files: reader.files,
            text: text.to_string(),
        })
    }
}

struct Reader<'a> {
    path: &'a Path,
    text: &'a str,
    names: HashSet<String>,
    collections: HashSet<PathBuf>,
    files: Vec<NamedFile>,
}

impl Reader<'_> {
    fn mistake(&self, span: Range<usize>, cause: impl Display) -> anyhow::Error {
        let line = self.text.as_bytes()[..span.start]
            .iter()
            .filter(|&&byte| byte == b'\n')
            .count();
        let secrets = Secrets::in_text(self.text.lines().nth(line).unwrap_or_default());
        anyhow!(
            "{}, line {}: {}",
            text_of(self.path),
            line + 1,
            secrets.hide(&cause.to_string())
        )
    }

    fn parse<T, E: Display>(
        &self,
        setting: &Setting,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<T> {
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
        setting
            .as_ref()
            .map(|setting| self.parse(setting, parse))
            .transpose()
    }

    /// Paths start from the config's own folder, or after `~/` from the user's.
    fn path(&self, text: &str) -> Result<PathBuf> {
        match Path::new(text).strip_prefix("~") {
            Ok(rest) => Ok(dirs::home_dir()
                .context("this user has no home folder for ~ to stand for")?
                .join(rest)),
            Err(_) if text.starts_with('~') => {
                bail!("~ stands only for your own home folder; give the whole path")
            }
            Err(_) => Ok(folder_of(self.path).join(text)),
        }
    }

    fn file(&mut self, setting: &Option<Setting>) -> Result<Option<PathBuf>> {
        let Some(setting) = setting else {
            return Ok(None);
        };
        let path = self.parse(setting, |text| {
            let path = self.path(text)?;
            files::read_start(&path, 1).map(|_| path)
        })?;
        self.files.push(NamedFile {
            path: path.clone(),
            span: setting.span(),
            is_retrained_by_label: false,
        });
        Ok(Some(path))
    }

    fn head(&mut self, setting: &Option<Setting>) -> Result<Option<PathBuf>> {
        let found = self.optional(setting, |text| {
            let choice = if text.starts_with('~') {
                self.path(text)?
            } else {
                text.into()
            };
            let source = HeadSource::named_in(&choice, folder_of(self.path))?;
            source.open().map(|_| source)
        })?;
        match found {
            Some(HeadSource::File(_)) => self.file(setting),
            built_in => Ok(built_in.map(|head| head.spelled_out().into())),
        }
    }

    fn collection(&mut self, setting: &Option<Setting>) -> Result<Option<PathBuf>> {
        let Some(setting) = setting else {
            return Ok(None);
        };
        let folder = self.parse(setting, |text| self.path(text))?;
        let is_new = self.collections.insert(
            folder
                .canonicalize()
                .or_else(|_| std::path::absolute(&folder))?,
        );
        ensure!(
            is_new,
            self.mistake(
                setting.span(),
                "another camera collects in this folder; give each its own"
            )
        );
        Ok(Some(folder))
    }

    fn question(
        &mut self,
        question: &QuestionTable,
        sensor: Option<String>,
        collection: Option<&Path>,
    ) -> Result<QuestionPlan> {
        if let Some(first_head) = &question.first_head {
            let fits = question.head.is_none() && collection.is_some();
            ensure!(
                fits,
                self.mistake(
                    first_head.span(),
                    "first-head goes in place of head, for a camera that collects"
                )
            );
        }
        let head = self.head(&question.head)?;
        if let (Some(head), Some(collection)) = (&head, collection)
            && same_file::is_same_file(head, collection.join(COLLECTION_HEAD)).unwrap_or(false)
            && let Some(named) = self.files.last_mut()
        {
            named.is_retrained_by_label = true;
        }
        Ok(QuestionPlan {
            name: sensor,
            head,
            first_head: self.head(&question.first_head)?,
            region: self.optional(&question.region, str::parse)?,
            fps: self.optional(&question.fps, plan::rate)?,
            threshold: self.optional(&question.threshold, probability)?,
            hold: self.optional(&question.hold, plan::hold)?,
            save_unsure: None,
        })
    }

    fn sensor(&mut self, parts: [Option<&str>; 3], setting: &Setting) -> Result<Option<String>> {
        let name = parts.into_iter().flatten().collect::<Vec<_>>().join("-");
        ensure!(
            self.names.insert(name.clone()),
            self.mistake(setting.span(), format_args!("the name {name} is taken"))
        );
        Ok(Some(name))
    }

    fn camera(&mut self, camera: &CameraTable, prefix: Option<&str>) -> Result<CameraPlan> {
        let name = self.parse(&camera.name, camera_name)?;
        let collection = self.collection(&camera.collect)?;
        let mut questions = Vec::new();
        for question in &camera.question {
            let own = self.parse(&question.name, camera_name)?;
            let sensor = self.sensor([prefix, Some(&name), Some(&own)], &question.name)?;
            questions.push(self.question(question, sensor, collection.as_deref())?);
        }
        if questions.is_empty() {
            questions.push(QuestionPlan {
                name: self.sensor([prefix, Some(&name), None], &camera.name)?,
                ..QuestionPlan::default()
            });
        }
        let limit = self
            .optional(&camera.collect_limit, plan::collection)?
            .unwrap_or(plan::USUAL_COLLECTION);
        let source = |text: &str| {
            self.path(text)
                .map(|file| if file.is_file() { file } else { text.into() })
        };
        Ok(CameraPlan {
            full_name: Some(prefix.map_or(name.clone(), |prefix| format!("{prefix}-{name}"))),
            name: Some(name),
            source: self.parse(&camera.source, source)?.into(),
            trust: Trust::new(self.file(&camera.source_cert)?, camera.source_unchecked),
            collect: collection.map(|folder| (folder, limit)),
            frozen_after: self
                .optional(&camera.frozen_after, plan::duration)?
                .unwrap_or(Settings::FROZEN_AFTER),
            questions,
        })
    }
}
