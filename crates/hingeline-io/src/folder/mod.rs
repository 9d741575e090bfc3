//! Data in which each file is a row: a folder with a subfolder for each class, or files to predict.

mod choice;
mod documents;

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::column::Cell;
use crate::error::{invalid, listed, quoted};
use crate::labels::Labels;
use crate::table::names::Finder;
use crate::{Column, Error, Result};

/// The columns that every listing has.
const FILE: &str = "file";
const LABEL: &str = "label";

const IMAGES: [&str; 5] = ["png", "jpg", "jpeg", "jpe", "jfif"];
/// Endings of files that are neither text nor an image that can be read.
const BINARY: [&str; 26] = [
    "avif", "bmp", "dcm", "gif", "heic", "ico", "psd", "tif", "tiff", "webp", "doc", "docx", "pdf",
    "xls", "xlsx", "7z", "bz2", "gz", "xz", "zip", "mp3", "mp4", "wav", "npy", "npz", "model",
];
/// What systems and archivers leave in folders, besides the names that start with a dot.
const CLUTTER: [&str; 5] = ["thumbs.db", "desktop.ini", "__macosx", "@eadir", "icon\r"];
const PARTS: [&str; 8] =
    ["train", "training", "test", "testing", "val", "valid", "validation", "dev"];

/// What the files hold.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Content {
    Images,
    Documents,
}

impl Content {
    /// What a file's name says that it holds. Documents have any ending, or none.
    fn of(path: &Path) -> Option<Self> {
        match path.extension() {
            Some(ending) if is_among(ending, &IMAGES) => Some(Self::Images),
            Some(ending) if is_among(ending, &BINARY) => None,
            _ => Some(Self::Documents),
        }
    }

    fn noun(self) -> &'static str {
        match self {
            Self::Images => "PNG or JPEG images",
            Self::Documents => "text files",
        }
    }
}

fn is_among(name: &OsStr, names: &[&str]) -> bool {
    names.iter().any(|known| name.eq_ignore_ascii_case(known))
}

struct Entry {
    path: PathBuf,
    /// The subfolder that it is under; empty if there is none.
    label: String,
}

/// Files of one kind, in the order of their names.
pub(crate) struct Listing {
    entries: Vec<Entry>,
    pub content: Content,
}

impl Listing {
    /// The files in the subfolders of `folder`. They hold `content`, or else what their names say.
    fn of_classes(
        folder: &Path,
        content: Option<Content>,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let (mut entries, subfolders) = walk(folder)?;
        let is_part = |name: &String| is_among(name.as_ref(), &PARTS);
        let is_deep = |entry: &Entry| {
            entry.path.ancestors().nth(3).is_some_and(|above| above.starts_with(folder))
        };
        if subfolders.iter().all(is_part) && entries.iter().any(is_deep) {
            let parts = listed(&subfolders);
            return Err(invalid!(
                "its subfolders {parts} are parts of the data, not classes; name one of them"
            ));
        }
        let loose: Vec<Entry> = entries.extract_if(.., |entry| entry.label.is_empty()).collect();
        if entries.is_empty() {
            return Err(invalid!(
                "a folder needs a subfolder for each class, with images or text files in it"
            ));
        }
        notes.extend(ignored(&loose, "that are in no subfolder"));

        // Each image may have a caption or two beside it.
        let count =
            |content| entries.iter().filter(|entry| Content::of(&entry.path) == content).count();
        let (images, unreadable) = (count(Some(Content::Images)), count(None));
        let content = content.unwrap_or(if 4 * images >= entries.len() {
            Content::Images
        } else {
            Content::Documents
        });
        let first_unreadable = entries.iter().find(|entry| Content::of(&entry.path).is_none());
        if let Some(entry) = first_unreadable.filter(|_| unreadable > count(Some(content))) {
            let name = quoted(entry.path.file_name().unwrap_or_default().as_encoded_bytes());
            return Err(invalid!(
                "most files, such as {name}, are not PNG, JPEG or plain text; convert them first"
            ));
        }
        let listing = Self { entries: only(entries, content, notes)?, content };
        let has_files = |name: &&String| {
            listing.entries.binary_search_by(|entry| entry.label.cmp(name)).is_ok()
        };
        let empty = listed(subfolders.iter().filter(|name| !has_files(name)));
        notes.extend((!empty.is_empty()).then(|| format!("no {} are in {empty}", content.noun())));
        Ok(listing)
    }

    /// The files among `paths`, whatever their names, and those with `content` in the folders.
    fn of_paths<'a>(
        paths: impl Iterator<Item = &'a Path>,
        content: Content,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let mut entries = Vec::new();
        for path in paths {
            if path.is_dir() {
                entries.extend(
                    only(walk(path)?.0, content, notes).map_err(|error| error.in_file(path))?,
                );
            } else {
                entries.push(Entry { path: path.to_owned(), label: String::new() });
            }
        }
        Ok(Self { entries, content })
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn path(&self, row: usize) -> &Path {
        &self.entries[row].path
    }

    /// The rows in runs of `size`.
    pub fn runs(&self, size: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        let rows = self.len();
        (0..rows).step_by(size).map(move |start| start..rows.min(start + size))
    }

    fn names(&self, rows: Range<usize>) -> Column {
        Column::Strings(rows.map(|row| Some(self.path(row).to_string_lossy())).collect())
    }

    /// Subfolders named 0 to 9 are numbers, as they would be in a table; but one named NA is a class.
    fn labels(&self, rows: Range<usize>) -> Column {
        let labels = self.entries[rows].iter().map(|entry| entry.label.as_str());
        match labels.clone().any(|label| Cell::Text(label.trim()).is_missing()) {
            true => Column::Strings(labels.map(Some).collect()),
            false => Column::Text(labels.collect()),
        }
    }

    pub fn all_labels(&self) -> Result<Labels> {
        let mut labels = Labels::default();
        labels.extend(&self.labels(0..self.len()), &[]).map(|()| labels)
    }

    /// The columns that `--keep` names.
    pub fn kept(&self, keep: &[String], rows: Range<usize>) -> Result<Vec<Column>> {
        let names = [FILE, LABEL].map(String::from);
        let column = |name: &String| match Finder::new(&names).for_option("--keep", name)? {
            0 => Ok(self.names(rows.clone())),
            _ => Ok(self.labels(rows.clone())),
        };
        keep.iter().map(column).collect()
    }
}

/// The files under `folder` at any depth, and the names of its own subfolders.
fn walk(folder: &Path) -> Result<(Vec<Entry>, Vec<String>)> {
    let is_shown =
        |name: &OsStr| !name.as_encoded_bytes().starts_with(b".") && !is_among(name, &CLUTTER);
    let is_wanted = |entry: &DirEntry| entry.depth() == 0 || is_shown(entry.file_name());
    let (mut entries, mut subfolders) = (Vec::new(), Vec::<String>::new());
    for found in WalkDir::new(folder).follow_links(true).into_iter().filter_entry(is_wanted) {
        let found = match found {
            Ok(found) => found,
            // Editors mark open files with hidden links that lead nowhere.
            Err(error)
                if error.depth() > 0
                    && error
                        .path()
                        .and_then(Path::file_name)
                        .is_some_and(|name| !is_shown(name)) =>
            {
                continue;
            }
            Err(error) => {
                let path = error.path().unwrap_or(folder).to_owned();
                let circle = || invalid!("this link leads back to a folder that holds it");
                return Err(error.into_io_error().map_or_else(circle, Error::from).in_file(&path));
            }
        };
        if found.file_type().is_file() {
            let label =
                subfolders.last().filter(|_| found.depth() > 1).cloned().unwrap_or_default();
            entries.push(Entry { path: found.into_path(), label });
        } else if found.file_type().is_dir() && found.depth() == 1 {
            subfolders.push(found.file_name().to_string_lossy().into_owned());
        }
    }
    entries.sort_unstable_by(|a, b| {
        (&a.label, a.path.as_os_str()).cmp(&(&b.label, b.path.as_os_str()))
    });
    subfolders.sort_unstable();
    Ok((entries, subfolders))
}

/// Leaves out the stray files, with a note.
fn only(mut entries: Vec<Entry>, content: Content, notes: &mut Vec<String>) -> Result<Vec<Entry>> {
    let strays: Vec<Entry> =
        entries.extract_if(.., |entry| Content::of(&entry.path) != Some(content)).collect();
    if entries.is_empty() {
        return Err(invalid!("it holds no {}", content.noun()));
    }
    notes.extend(ignored(&strays, &format!("that are not {}", content.noun())));
    Ok(entries)
}

fn ignored(entries: &[Entry], which: &str) -> Option<String> {
    let first = &entries.first()?.path;
    Some(format!("ignored {} file(s) {which}, such as {first:?}", entries.len()))
}

/// The content of a file; `-` is standard input.
pub(crate) fn read_at_most(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let (mut bytes, past) = (Vec::new(), limit as u64 + 1);
    let mut size = 0;
    if path == Path::new("-") {
        io::stdin().take(past).read_to_end(&mut bytes)?;
    } else {
        let file = File::open(path)?;
        size = file.metadata()?.len();
        if size < past {
            bytes.reserve(size as usize + 1);
            file.take(past).read_to_end(&mut bytes)?;
        }
    }
    if size.max(bytes.len() as u64) >= past {
        return Err(invalid!("it is past the limit of {} MiB for one file", limit >> 20));
    }
    Ok(bytes)
}
