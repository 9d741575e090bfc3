//! Opens data of any format with the reader that it calls for.

use std::path::Path;

use crate::array::Features;
use crate::batches::Request;
use crate::error::invalid;
use crate::folder::{Content, Listing};
use crate::source::Source;
use crate::table::arff::is_arff;
use crate::table::fasttext::is_fasttext;
use crate::table::json_lines::is_json_lines;
use crate::table::lines::are_sentences;
use crate::text::Blocks;
use crate::{Inputs, ReadOptions, Result, TableSource, foreign, libsvm};

/// An opened data file.
pub(crate) enum Opened<'a> {
    Text(Text<'a>),
    Array(Features),
    Images(Listing),
}

/// A file that is parsed as it is read.
pub(crate) enum Text<'a> {
    Libsvm(Blocks<'a>),
    Table(TableSource<'a>),
}

impl Text<'_> {
    /// Tells a text's format from its first lines.
    fn new(
        blocks: Blocks<'static>,
        path: &Path,
        options: &ReadOptions,
        request: Option<&Request<'_>>,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let expected = request.map(|request| request.inputs.expected(request.features));
        let (head, expected) = (blocks.head(), expected.as_ref());
        let name = path.to_string_lossy().to_lowercase();
        let named_table = name.rsplit('.').take(2).any(|end| end == "csv" || end == "tsv");
        let expects_libsvm =
            matches!(request, Some(Request { inputs: Inputs::Indices { .. }, .. }));
        Ok(Self::Table(if options.separator.is_some() {
            TableSource::from_text(blocks, options, expected, notes)?
        } else if is_json_lines(head) {
            let quietly = ReadOptions { progress: None, ..options.clone() };
            let again =
                (path.is_file() && !blocks.is_short()).then(|| Source::open(path, &quietly));
            let again =
                if let Some(Source::Text(again)) = again.transpose()? { Some(again) } else { None };
            TableSource::from_json_lines(blocks, again, request.is_none(), options.threads)?
        } else if is_arff(head) {
            TableSource::from_arff(blocks, options)?
        } else if is_fasttext(head, expected) {
            TableSource::from_fasttext(blocks)
        } else {
            foreign::check_text(head)?;
            let is_unlabelled = request.filter(|request| {
                request.classes.is_none() && !named_table && options.header != Some(true)
            });
            if let Some(column) = is_unlabelled.and_then(|request| request.inputs.only_text())
                && are_sentences(head, column)?
            {
                notes.push("each line was read as one text; for a table, give --separator".into());
                return Ok(Self::Table(TableSource::from_sentences(blocks, column)));
            }
            if !named_table && libsvm::is_libsvm(head).unwrap_or(expects_libsvm) {
                return Ok(Self::Libsvm(blocks));
            }
            TableSource::from_text(blocks, options, expected, notes)?
        }))
    }
}

impl<'a> Opened<'a> {
    /// `request` is that of the model that the data are for, if there is one.
    pub fn new(
        path: &Path,
        options: &ReadOptions,
        request: Option<&Request<'_>>,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let expected = request.map(|request| request.inputs.expected(request.features));
        let format_1 = expected.as_ref().is_some_and(|expected| expected.format_1);
        let mut unused_sheet = options.sheet.as_ref();
        let table = |table| Self::Text(Text::Table(table));
        let opened = if let Some(files) = Listing::open(path, options, request, notes)? {
            match files.content {
                Content::Images => Self::Images(files),
                Content::Documents => table(files.into_table(options)),
            }
        } else if path.is_dir() {
            let parts = TableSource::from_parquet_folder(path, format_1)?;
            table(parts.ok_or_else(|| invalid!("this is a folder, and holds no Parquet files"))?)
        } else {
            match Source::open(path, options)? {
                Source::Npy(bytes) => Self::Array(Features::from_npy(&bytes)?),
                Source::Npz(bytes) => Self::Array(Features::from_npz(&bytes)?),
                Source::Parquet(bytes) => table(TableSource::from_parquet(bytes, format_1)?),
                Source::Arrow(bytes) => table(TableSource::from_arrow_file(bytes)?),
                Source::Workbook(bytes) => {
                    unused_sheet = None;
                    table(TableSource::from_workbook(bytes, options, expected.as_ref(), notes)?)
                }
                Source::Text(blocks) => {
                    Self::Text(Text::new(blocks, path, options, request, notes)?)
                }
            }
        };
        if unused_sheet.is_some() {
            return Err(invalid!("--sheet does not apply: this is not a workbook"));
        }
        opened.check(options).map(|()| opened)
    }

    /// An option that means nothing for this format must not be dropped in silence.
    fn check(&self, options: &ReadOptions) -> Result<()> {
        let (format, is_table, is_array) = match self {
            Self::Images(_) => ("a set of images", false, false),
            Self::Text(Text::Table(table)) if table.schema.is_of_files() => {
                ("a set of text files", false, false)
            }
            Self::Text(Text::Table(_)) => ("a table", true, false),
            Self::Text(Text::Libsvm(_)) => ("LIBSVM text", false, false),
            Self::Array(_) => ("an array", false, true),
        };
        let misplaced = [
            ("--labels", options.labels.is_some() && !is_array),
            ("--target", options.target.is_some() && !is_table),
            ("--weight", options.weight.is_some() && !is_table),
            ("--ignore", !options.ignore.is_empty() && !is_table),
            ("--image-shape", options.image_shape.is_some() && !matches!(self, Self::Images(_))),
            ("--text", !options.text.is_empty() && !is_table),
            ("--numeric", !options.numeric.is_empty() && !is_table),
            ("--categorical", !options.categorical.is_empty() && !is_table),
        ];
        match misplaced.iter().find(|(_, misplaced)| *misplaced) {
            Some((option, _)) => Err(invalid!("{option} does not apply: this is {format}")),
            None => Ok(()),
        }
    }
}
