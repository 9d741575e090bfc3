//! Names the formats that people bring and that are not read, so that no table is guessed from one.

use crate::Error;
use crate::error::invalid;

const AS_TABLE: &str = "save it as CSV or Parquet";
const AS_ARRAY: &str = "save it as .npy or CSV";
const UNPACK: &str = "unpack it first";

/// A format's name, the advice, and the bytes that mark it with their place.
const MARKS: [(&str, &str, usize, &[u8]); 25] = [
    ("a MATLAB .mat file", AS_ARRAY, 0, b"MATLAB 5.0 MAT"),
    ("a MATLAB .mat file", AS_ARRAY, 0, b"MATLAB 7.3 MAT"),
    ("an HDF5 file", AS_ARRAY, 0, b"\x89HDF\r\n"),
    ("a NetCDF file", AS_ARRAY, 0, b"CDF\x01"),
    ("an IDX file, as of MNIST", AS_ARRAY, 0, b"\0\0\x08"),
    ("a Matrix Market file", "save it as .npz with SciPy", 0, b"%%MatrixMarket"),
    ("a Stata .dta file", AS_TABLE, 0, b"<stata_dta>"),
    ("an SPSS .sav file", AS_TABLE, 0, b"$FL2@(#)"),
    ("an SPSS .zsav file", AS_TABLE, 0, b"$FL3@(#)"),
    ("a SAS data set", AS_TABLE, 12, b"\xc2\xea\x81\x60"),
    ("a SAS transport file", AS_TABLE, 0, b"HEADER RECORD*******LIB"),
    ("an R .rds file", AS_TABLE, 0, b"X\n\0\0\0"),
    ("an R .RData file", AS_TABLE, 4, b"\nX\n\0\0\0"),
    ("an SQLite database", AS_TABLE, 0, b"SQLite format 3\0"),
    ("a DuckDB database", AS_TABLE, 8, b"DUCK\x40\0"),
    ("an Avro file", AS_TABLE, 0, b"Obj\x01"),
    ("a Feather file of version 1", "save it as Feather of version 2", 0, b"FEA1\0"),
    ("an Excel .xls workbook, or one with a password", "save it as .xlsx", 0, b"\xd0\xcf\x11\xe0"),
    ("a PDF document", AS_TABLE, 0, b"%PDF-"),
    ("a PNG image", "give a folder of images", 0, b"\x89PNG"),
    ("a JPEG image", "give a folder of images", 0, b"\xff\xd8\xff"),
    ("a tar archive", UNPACK, 257, b"ustar"),
    ("a 7z archive", UNPACK, 0, b"7z\xbc\xaf"),
    ("a RAR archive", UNPACK, 0, b"Rar!\x1a"),
    ("LZ4-compressed", UNPACK, 0, b"\x04\x22\x4d\x18"),
];

pub(crate) fn refusal(format: &str, advice: &str) -> Error {
    invalid!("this is {format}, which Hingeline does not read; {advice}")
}

/// Refuses a file whose first bytes mark another format.
pub(crate) fn check_marks(head: &[u8]) -> Result<(), Error> {
    let marked =
        MARKS.iter().find(|(.., at, mark)| head.get(*at..).is_some_and(|h| h.starts_with(mark)));
    let (format, advice) = match (marked, head) {
        (Some(&(format, advice, ..)), _) => (format, advice),
        (_, [102..=115, 1 | 2, 1, 0, ..]) => ("a Stata .dta file", AS_TABLE),
        (_, [0x80, 2..=5, ..]) => ("a Python pickle", AS_TABLE),
        (_, [b'O', b'R', b'C', ..]) if head.contains(&0) => ("an ORC file", AS_TABLE),
        _ if crate::model_file::is_ours(head) => {
            return Err(invalid!("this is a model file, where data were expected"));
        }
        _ => return Ok(()),
    };
    Err(refusal(format, advice))
}

/// Refuses text that is neither a table nor any other format that is read.
pub(crate) fn check_text(head: &[u8]) -> Result<(), Error> {
    let start = head.trim_ascii_start();
    let start = &start[..start.len().min(4096)];
    let count = |wanted: fn(&u8) -> bool| start.iter().filter(|byte| wanted(byte)).count();
    let text = String::from_utf8_lossy(start).to_lowercase();
    let dense: String = text.split_whitespace().take(3).collect();
    let tags = ["<?xml", "<!doctype", "<html", "<table"];
    if count(|byte| matches!(byte, 1..=8 | 14..=26)) > start.len() / 50 {
        Err(refusal("a binary format", AS_TABLE))
    } else if count(|&byte| byte == 0) > start.len() / 4 {
        Err(invalid!("this is binary, not UTF-8 text; if it is UTF-16, give --encoding utf-16le"))
    } else if tags.iter().any(|tag| text.starts_with(tag)) || is_markup(&text) {
        Err(refusal("XML or HTML", AS_TABLE))
    } else if ["{\"", "[{", "[[", "[\""].iter().any(|opening| dense.starts_with(opening)) {
        Err(refusal("one JSON document", "save it as JSON Lines, with one object on each line"))
    } else if is_vowpal_wabbit(&text) {
        Err(refusal(
            "Vowpal Wabbit's format",
            "save it as LIBSVM text; if it is a table, give --separator",
        ))
    } else {
        Ok(())
    }
}

/// A table may have tags in its cells, but not around each of its lines.
fn is_markup(text: &str) -> bool {
    let is_tagged = |line: &str| line.trim().starts_with('<') && line.trim().ends_with('>');
    let first = text.lines().next().unwrap_or_default();
    is_tagged(first)
        && !first.contains([',', ';', '\t', '|'])
        && text.lines().take(3).all(is_tagged)
}

/// Lines such as `1 2.0 'tag|space a:0.5 b`.
fn is_vowpal_wabbit(text: &str) -> bool {
    let is_example = |line: &str| {
        line.split_once('|').is_some_and(|(label, features)| {
            let is_number = |word: &str| word.parse::<f64>().is_ok();
            let is_entry = |word: &str| {
                word.split_once(':')
                    .is_some_and(|(name, value)| !name.is_empty() && is_number(value))
            };
            let is_spaced = label.ends_with(' ') || label.contains(" '");
            let has_namespace = features.starts_with(char::is_alphabetic) && features.contains(' ');
            label.split(' ').next().is_some_and(is_number)
                && is_spaced
                && !line.contains(['\t', ','])
                && (has_namespace || features.split(' ').any(is_entry) || !features.contains('|'))
        })
    };
    let mut lines = text.lines().filter(|line| !line.trim().is_empty()).take(3).peekable();
    lines.peek().is_some_and(|first| first.split_whitespace().count() > 3 || first.contains(':'))
        && lines.all(is_example)
}
