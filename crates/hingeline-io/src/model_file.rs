//! The model file: safetensors, with a JSON description and a closing checksum.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use bytemuck::Pod;
use hingeline::{Certificate, Fit, Link, Model, Multipliers, Progress, Settings};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};

use crate::error::{in_file, invalid};
use crate::export::is_liblinear;
use crate::{Classes, Error, Inputs, OutputFile, Result, SavedModel, limits};

const VERSION: u32 = 2;
const METADATA_KEY: &str = "hingeline";
const CHECKSUM_BYTES: usize = 4;

const _: () = assert!(cfg!(target_endian = "little"), "numbers are stored as they lie in memory");

#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

#[derive(Serialize, Deserialize)]
struct Description<'a> {
    version: u32,
    classes: Cow<'a, Classes>,
    inputs: Cow<'a, Inputs>,
    link: Cow<'a, Link>,
    settings: Cow<'a, Settings>,
    certificate: Cow<'a, Certificate>,
    tuning: Option<hingeline::Path>,
    fingerprint: Option<u64>,
    interface: Cow<'a, serde_json::Value>,
    imported: bool,
}

impl SavedModel {
    /// Reads a model file, ours or LIBLINEAR's.
    pub fn load(path: &Path) -> Result<Self> {
        in_file(path, || {
            let mut file = File::open(path)?;
            let size = file.metadata()?.len();
            let mut bytes = Vec::new();
            (&mut file).take(64).read_to_end(&mut bytes)?;
            if !is_ours(&bytes) && !is_liblinear(&bytes) {
                return Self::from_bytes(&bytes);
            }
            if size > limits::MODEL_BYTES {
                return Err(invalid!(
                    "a model file may have {} bytes at most",
                    limits::MODEL_BYTES
                ));
            }
            bytes.try_reserve_exact(size as usize).map_err(std::io::Error::from)?;
            file.take(limits::MODEL_BYTES).read_to_end(&mut bytes)?;
            Self::from_bytes(&bytes)
        })
    }

    /// Writes the model file. If that fails, any old file stays whole.
    pub fn save(&self, path: &Path) -> Result<()> {
        OutputFile::create(path)?.finish(&self.to_bytes()?)
    }

    /// The content of the model file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let Fit { model, certificate, history, multipliers } = &self.fit;
        if !self.is_consistent() {
            return Err(invalid!("the model's labels or feature names do not match its weights"));
        }
        let description = serde_json::to_string(&Description {
            version: VERSION,
            classes: Cow::Borrowed(&self.classes),
            inputs: Cow::Borrowed(&self.inputs),
            link: Cow::Borrowed(model.link()),
            settings: Cow::Borrowed(&self.settings),
            certificate: Cow::Borrowed(certificate),
            tuning: self.tuning.clone(),
            fingerprint: self.fingerprint,
            interface: Cow::Borrowed(&self.interface),
            imported: self.imported,
        })
        .map_err(Error::invalid)?;
        // JSON has no infinity: never write a file that would not open again.
        serde_json::from_str::<Description<'_>>(&description).map_err(|_| {
            invalid!("the model cannot be saved: it holds a number that is not finite")
        })?;

        let scores = model.score_count();
        let history: Vec<_> =
            history.iter().map(|at| [at.step as f64, at.seconds, at.objective, at.gap]).collect();
        let mut tensors = vec![
            ("weights", tensor(Dtype::F64, &[model.features(), scores], model.weights())?),
            ("bias", tensor(Dtype::F64, &[scores], model.bias())?),
            ("history", tensor(Dtype::F64, &[history.len(), 4], &history)?),
            // Tensors are laid out from the widest type down, so this one ends the file.
            ("checksum", tensor(Dtype::U8, &[CHECKSUM_BYTES], &[0_u8; CHECKSUM_BYTES])?),
        ];
        if let Some(Multipliers { rows, coefficients }) = multipliers {
            tensors.push(("support", tensor(Dtype::U32, &[rows.len()], rows)?));
            tensors.push(("multipliers", tensor(Dtype::F64, &[rows.len(), scores], coefficients)?));
        }
        let metadata = HashMap::from([(METADATA_KEY.to_owned(), description)]);
        let mut bytes = safetensors::serialize(tensors, Some(metadata)).map_err(Error::invalid)?;
        if let Some((content, checksum)) = bytes.split_last_chunk_mut() {
            *checksum = crc32fast::hash(content).to_le_bytes();
        }
        Ok(bytes)
    }

    /// Reads the content of a model file, ours or LIBLINEAR's.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        if is_liblinear(bytes) {
            return Self::from_liblinear(bytes);
        } else if !is_ours(bytes) {
            return Err(invalid!("this is not a model file of Hingeline or LIBLINEAR"));
        }
        let intact = bytes
            .split_last_chunk()
            .is_some_and(|(content, checksum)| crc32fast::hash(content).to_le_bytes() == *checksum);
        if !intact {
            return Err(damaged("its checksum does not match, so it was cut short or altered"));
        }
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(damaged)?;
        let json = header.metadata().as_ref().and_then(|metadata| metadata.get(METADATA_KEY));
        let json = json.ok_or_else(|| damaged("it has no description"))?;
        let Versioned { version } = serde_json::from_str(json).map_err(damaged)?;
        // Format 2 only adds to format 1, and what it adds has defaults.
        if !(1..=VERSION).contains(&version) {
            return Err(invalid!(
                "this model file has version {version}; it needs a newer Hingeline"
            ));
        }
        let description: Description<'_> = serde_json::from_str(json).map_err(damaged)?;

        let tensors = SafeTensors::deserialize(bytes).map_err(damaged)?;
        let floats = |name| numbers::<f64>(&tensors, name, Dtype::F64);
        let model = Model::new(floats("weights")?, floats("bias")?, description.link.into_owned())?;
        let history = floats("history")?;
        let history = history.as_chunks().0.iter().map(|&[step, seconds, objective, gap]| {
            Progress { step: step as usize, seconds, objective, gap }
        });
        let multipliers = match numbers(&tensors, "support", Dtype::U32) {
            Ok(rows) => Some(Multipliers { rows, coefficients: floats("multipliers")? }),
            Err(_) => None,
        };
        let certificate = description.certificate.into_owned();
        let saved = Self {
            fit: Fit { model, certificate, history: history.collect(), multipliers },
            settings: description.settings.into_owned(),
            classes: description.classes.into_owned(),
            inputs: description.inputs.into_owned(),
            tuning: description.tuning,
            fingerprint: description.fingerprint,
            interface: description.interface.into_owned(),
            imported: description.imported,
        };
        if saved.is_consistent() { Ok(saved) } else { Err(damaged("its parts differ in size")) }
    }
}

pub(crate) fn is_ours(bytes: &[u8]) -> bool {
    bytes.get(8..).is_some_and(|header| header.starts_with(br#"{"__metadata__":{"hingeline""#))
}

fn damaged(reason: impl std::fmt::Display) -> Error {
    invalid!("the model file is damaged: {reason}")
}

fn tensor<'a, T: Pod>(dtype: Dtype, shape: &[usize], values: &'a [T]) -> Result<TensorView<'a>> {
    TensorView::new(dtype, shape.to_vec(), bytemuck::cast_slice(values)).map_err(Error::invalid)
}

fn numbers<T: Pod>(tensors: &SafeTensors<'_>, name: &str, dtype: Dtype) -> Result<Vec<T>> {
    match tensors.tensor(name) {
        Ok(tensor) if tensor.dtype() == dtype => Ok(bytemuck::pod_collect_to_vec(tensor.data())),
        _ => Err(damaged(format_args!("it has no {name} of type {dtype}"))),
    }
}
