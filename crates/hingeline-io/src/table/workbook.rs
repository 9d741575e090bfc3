//! Excel's .xlsx. A sheet is laid out by hand, as a text table is, and so is read as one.

use std::fmt::Write;
use std::io::{self, Cursor, Read};

use bytes::Bytes;
use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx, XlsxError};

use super::typed::guarded;
use super::{Expected, TableSource, names};
use crate::error::{invalid, listed, quoted};
use crate::text::Blocks;
use crate::{Cells, Decimal, Error, ReadOptions, Result, limits};

type Workbook = Xlsx<Cursor<Bytes>>;

/// A header stands among the first cells, if anywhere.
const ROWS_FOR_HEADER: u32 = 100;

impl From<XlsxError> for Error {
    fn from(error: XlsxError) -> Self {
        invalid!("this workbook is damaged: {error}")
    }
}

/// The filled cells of one sheet, row by row.
struct Sheet {
    name: String,
    /// Each one's row and column, from 0.
    places: Vec<(u32, u32)>,
    texts: Cells,
}

impl TableSource<'_> {
    pub(crate) fn from_workbook(
        bytes: Bytes,
        options: &ReadOptions,
        expected: Option<&Expected<'_>>,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let limit = limits::DECOMPRESSED_BYTES.max(limits::WORKBOOK_EXPANSION * bytes.len() as u64);
        check_size(&bytes, limit)?;
        let sheet = guarded(|| {
            choose(&mut Xlsx::new(Cursor::new(bytes))?, limit, options, expected, notes)
        })?;
        let text = Box::new(Cursor::new(sheet.as_text(limit)?));
        let (separator, decimal) = (Some(b'\t'), options.decimal.or(Some(Decimal::Point)));
        let options = ReadOptions { separator, decimal, encoding: None, ..options.clone() };
        Self::from_text(Blocks::new(text, None)?, &options, expected, notes)
    }
}

fn too_large(limit: u64) -> Error {
    invalid!("this workbook unpacks to more than its limit of {} MiB; save it as CSV", limit >> 20)
}

/// The sizes that the archive declares refuse most at once; but they may be false.
fn check_size(bytes: &Bytes, limit: u64) -> Result<()> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(Error::invalid)?;
    if archive.decompressed_size().is_some_and(|size| size > limit.into()) {
        return Err(too_large(limit));
    }
    let mut left = limit;
    for index in 0..archive.len() {
        let entry = archive.by_index(index).map_err(Error::invalid)?;
        let size = io::copy(&mut entry.take(left + 1), &mut io::sink())
            .map_err(|error| invalid!("this workbook is damaged: {error}"))?;
        left = left.checked_sub(size).ok_or_else(|| too_large(limit))?;
    }
    Ok(())
}

/// The sheet that the options name; or else the largest that has the columns that are needed.
fn choose(
    workbook: &mut Workbook,
    limit: u64,
    options: &ReadOptions,
    expected: Option<&Expected<'_>>,
    notes: &mut Vec<String>,
) -> Result<Sheet> {
    let all = workbook.sheet_names();
    if let Some(given) = &options.sheet {
        let found = names::Finder::new(&all).by_name_or_position(given);
        let absent =
            || invalid!("--sheet names {}, but the sheets are {}", quoted(given), listed(&all));
        return Sheet::read(workbook, &all[found.ok_or_else(absent)?], &mut { limit }, limit);
    }
    let is_shown = |sheet: &&calamine::Sheet| {
        sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible
    };
    let shown: Vec<_> = workbook.sheets_metadata().iter().filter(is_shown).cloned().collect();
    let mut left = limit;
    let sheets = shown.iter().map(|sheet| Sheet::read(workbook, &sheet.name, &mut left, limit));
    let mut sheets = sheets.collect::<Result<Vec<_>>>()?;
    sheets.retain(|sheet| !sheet.places.is_empty());
    let (filled, choices) = (sheets.len(), listed(sheets.iter().map(|sheet| &sheet.name)));

    let needed =
        expected.map_or(options.target.as_deref().into_iter().collect(), |e| e.needed.clone());
    if sheets.iter().any(|sheet| sheet.has_header_with(&needed)) {
        sheets.retain(|sheet| sheet.has_header_with(&needed));
    }
    // For a model, the largest would most often be the rows that it was trained on.
    if expected.is_some() && sheets.len() > 1 {
        let choices = listed(sheets.iter().map(|sheet| &sheet.name));
        return Err(invalid!("the data could be in the sheets {choices}; choose one with --sheet"));
    }
    let sheet = sheets.into_iter().rev().max_by_key(|sheet| sheet.places.len());
    let sheet = sheet.ok_or_else(|| invalid!("there are no rows of data"))?;
    let name = quoted(&sheet.name);
    notes.extend(
        (filled > 1).then(|| format!("read the sheet {name} of {choices}; --sheet names another")),
    );
    Ok(sheet)
}

impl Sheet {
    /// Takes the size of the text from `left`: many cells may share one long string.
    fn read(workbook: &mut Workbook, name: &str, left: &mut u64, limit: u64) -> Result<Self> {
        let mut sheet = Self { name: name.to_owned(), places: Vec::new(), texts: Cells::default() };
        let (mut cells, mut text) = (workbook.worksheet_cells_reader(name)?, String::new());
        while let Some(cell) = cells.next_cell()? {
            text.clear();
            spell(cell.get_value(), &mut text).map_err(Error::invalid)?;
            *left = left.checked_sub(text.len() as u64).ok_or_else(|| too_large(limit))?;
            if !text.trim().is_empty() {
                sheet.places.push(cell.get_position());
                sheet.texts.push(&text);
            }
        }
        if !sheet.places.is_sorted_by(|a, b| a < b) {
            return Err(invalid!("the cells of sheet {} are out of order", quoted(name)));
        }
        Ok(sheet)
    }

    /// Whether one of the first rows has all these names.
    fn has_header_with(&self, needed: &[&str]) -> bool {
        let cells = self.places.iter().take_while(|place| place.0 < ROWS_FOR_HEADER).enumerate();
        let cells: Vec<_> =
            cells.map(|(at, place)| (place.0, names::key(self.texts.get(at)))).collect();
        cells.chunk_by(|a, b| a.0 == b.0).any(|row| {
            let keys: foldhash::HashSet<&String> = row.iter().map(|cell| &cell.1).collect();
            needed.iter().all(|name| keys.contains(&names::key(name)))
        })
    }

    /// Tab-separated lines, one for each of the sheet's rows. An empty row is a blank line.
    fn as_text(&self, limit: u64) -> Result<String> {
        let columns = || self.places.iter().map(|place| place.1 as usize);
        let (first, last) = (columns().min().unwrap_or(0), columns().max().unwrap_or(0));
        let rows = || self.places.chunk_by(|a, b| a.0 == b.0);
        let lines = self.places.last().map_or(0, |place| u64::from(place.0));
        if lines + rows().count() as u64 * (last - first) as u64 > limit {
            return Err(too_large(limit));
        }
        let (mut text, mut line, mut cell) = (String::new(), 0, 0);
        for row in rows() {
            text.extend(std::iter::repeat_n('\n', (row[0].0 - line) as usize));
            line = row[0].0;
            let mut column = first;
            for place in row {
                text.extend(std::iter::repeat_n('\t', place.1 as usize - column));
                match self.texts.get(cell) {
                    own if own.contains(['"', '\'', '\t', '\n', '\r']) => {
                        text.extend(["\"", &own.replace('"', "\"\""), "\""]);
                    }
                    own => text.push_str(own),
                }
                (column, cell) = (place.1 as usize, cell + 1);
            }
            text.extend(std::iter::repeat_n('\t', last - column));
        }
        Ok(text)
    }
}

/// Writes a cell's value, whatever its display format. An error such as `#DIV/0!` has none.
fn spell(value: &DataRef<'_>, text: &mut String) -> std::fmt::Result {
    match value {
        DataRef::Empty | DataRef::Error(_) => Ok(()),
        DataRef::Int(number) => write!(text, "{number}"),
        DataRef::Float(number) if number.abs() < 1e21 => write!(text, "{number}"),
        DataRef::Float(number) => write!(text, "{number:e}"),
        DataRef::Bool(flag) => write!(text, "{flag}"),
        DataRef::SharedString(own) => text.write_str(own),
        DataRef::String(own) | DataRef::DateTimeIso(own) | DataRef::DurationIso(own) => {
            text.write_str(own)
        }
        // A time of day or a duration is its seconds, as in the formats with types.
        DataRef::DateTime(time) if time.is_duration() || time.as_f64() < 1.0 => {
            write!(text, "{}", (time.as_f64() * 86_400_000.0).round() / 1000.0)
        }
        DataRef::DateTime(time) => {
            let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
            write!(text, "{year:04}-{month:02}-{day:02}")?;
            if (hour, minute, second, milli) == (0, 0, 0, 0) {
                return Ok(());
            }
            write!(text, "T{hour:02}:{minute:02}:{second:02}.{milli:03}")
        }
    }
}
