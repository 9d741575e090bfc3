//! Decides whether a path stands for files that are each a row.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::{Content, FILE, LABEL, Listing, is_among};
use crate::batches::Request;
use crate::encoder::Encoded;
use crate::error::invalid;
use crate::table::parquet::holds_parquet;
use crate::{Encoding, Inputs, ReadOptions, Result, SavedModel};

/// Endings of the files that hold many rows, even for a model that was trained on a folder.
const TABLES: [&str; 16] = [
    "csv", "tsv", "tab", "parquet", "pq", "arrow", "feather", "xlsx", "xls", "jsonl", "ndjson",
    "arff", "gz", "bz2", "xz", "zst",
];

impl Listing {
    /// The files that `path` stands for, unless it is a file or folder of some other format.
    pub fn open(
        path: &Path,
        options: &ReadOptions,
        request: Option<&Request<'_>>,
        notes: &mut Vec<String>,
    ) -> Result<Option<Self>> {
        let Some(request) = request else {
            return is_folder_of_files(path)
                .then(|| Self::of_classes(path, None, notes))
                .transpose();
        };
        let more = options.more_files.iter().map(PathBuf::as_path);
        match (content_for(request.inputs, path, options), request.classes) {
            (None, _) if more.len() > 0 => Err(invalid!(
                "only a model of images, or of one column of text, takes several files"
            )),
            (Some(content), None) => {
                Self::of_paths([path].into_iter().chain(more), content, notes).map(Some)
            }
            (Some(content), Some(_)) if path.is_dir() => {
                Self::of_classes(path, Some(content), notes).map(Some)
            }
            (Some(Content::Images), Some(_)) => {
                path.metadata()?;
                Err(invalid!(
                    "a model of images needs a folder here, with a subfolder for each class"
                ))
            }
            _ => Ok(None),
        }
    }
}

/// What a model takes each file at `path` to be, unless it reads rows from inside the file.
fn content_for(inputs: &Inputs, path: &Path, options: &ReadOptions) -> Option<Content> {
    match inputs {
        Inputs::Images(_) => Some(Content::Images),
        Inputs::Table(encoding) if inputs.only_text().is_some() => {
            let is_table = path == "-"
                || path.is_dir()
                || path.extension().is_some_and(|ending| is_among(ending, &TABLES));
            let are_documents = !options.more_files.is_empty()
                || is_folder_of_files(path)
                || (encoding.from_files && !is_table);
            are_documents.then_some(Content::Documents)
        }
        _ => None,
    }
}

fn is_folder_of_files(path: &Path) -> bool {
    // This spares a large folder the search for parts of a table.
    let starts_plainly = || {
        let found = WalkDir::new(path).min_depth(2).into_iter().flatten();
        found.filter(|entry| entry.file_type().is_file()).take(3).any(|entry| {
            Content::of(entry.path()) == Some(Content::Images)
                || entry.path().extension().is_some_and(|ending| ending == "txt")
        })
    };
    path.is_dir() && (starts_plainly() || !holds_parquet(path))
}

impl SavedModel {
    /// The column that names each file, if at `path` each file is a row for this model: an image or
    /// a document. It is one that [`Self::for_each_batch`] can keep.
    pub fn file_column(&self, path: &Path, options: &ReadOptions) -> Option<&'static str> {
        content_for(&self.inputs, path, options).map(|_| FILE)
    }
}

impl Encoding {
    /// This encoding of one column of text, for the table that text files make.
    pub(crate) fn for_files(&self) -> Self {
        let columns = self.columns.iter().map(|encoded| Encoded { column: 0, ..encoded.clone() });
        let names = ["text", FILE, LABEL].map(String::from).to_vec();
        Self {
            names,
            has_header: true,
            target: Some(2),
            weight: None,
            columns: columns.collect(),
            ..self.clone()
        }
    }
}
