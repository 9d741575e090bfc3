//! Tells a table's titles and header from its data.

use foldhash::HashSet;

use super::layout::Row;
use super::values::{boolean, is_blank, number};
use super::{Expected, date, names};
use crate::column::Cell;
use crate::error::invalid;
use crate::{Decimal, Result};

const MOST_TITLES: usize = 100;

/// What stands above the data.
pub(super) struct Start {
    /// How many rows come before the header or, with none, before the data.
    pub titles: usize,
    pub header: Option<Vec<String>>,
}

pub(super) fn find(
    rows: &[Row<'_>],
    width: usize,
    given: Option<bool>,
    expected: Option<&Expected<'_>>,
) -> Result<Start> {
    let typed = typed_columns(rows, width);
    let titles = count_titles(rows, width, &typed, given, expected);
    let (first, below) = (&rows[titles], &rows[titles + 1..]);
    let below: Vec<&Row<'_>> = below.iter().filter(|row| row.cells.len() == width).collect();
    let mut cells: Vec<String> = first.cells.iter().map(|cell| cell.to_string()).collect();

    if cells.len() != width {
        if given == Some(false) || cells.iter().any(|cell| is_value(cell)) {
            // A row of data with the wrong length, which the parser will report.
            return Ok(Start { titles, header: None });
        }
        let column = |j: usize| below.iter().map(move |row| &*row.cells[j]);
        if first.filled() == width && cells[width..].iter().all(String::is_empty) {
            cells.truncate(width);
        } else if cells.len() + 1 == width && column(width - 1).all(str::is_empty) {
            cells.push(String::new());
        } else if cells.len() + 1 == width && are_row_names(column(0).collect()) {
            // R writes no name above its row names.
            cells.insert(0, String::new());
        }
        return Ok(Start { titles, header: Some(cells) });
    }
    // NumPy writes its header as a comment.
    if let Some(name) = cells[0].strip_prefix("# ") {
        cells[0] = name.to_owned();
    }
    let is_header =
        given.or_else(|| is_header(&cells, &below, &typed, expected)).ok_or_else(|| {
            invalid!("this row could be column names or data; give --header or --no-header")
                .at(first.line)
        })?;
    Ok(Start { titles, header: is_header.then_some(cells) })
}

fn are_row_names(cells: Vec<&str>) -> bool {
    let distinct = cells.iter().collect::<HashSet<_>>().len() == cells.len();
    distinct && cells.iter().all(|cell| cell.parse::<u64>().is_ok() || !is_value(cell))
}

pub(super) fn is_value(cell: &str) -> bool {
    let is_number = |mark| number(Cell::Text(cell), Some(mark)).is_some();
    is_number(Decimal::Point)
        || is_number(Decimal::Comma)
        || boolean(cell).is_some()
        || date::read(cell).is_some()
}

/// Which columns hold mostly numbers, dates or booleans, going by the last rows.
fn typed_columns(rows: &[Row<'_>], width: usize) -> Vec<bool> {
    let full: Vec<_> = rows.iter().filter(|row| row.cells.len() == width).collect();
    let last = &full[(full.len() / 2).max(full.len().saturating_sub(100))..];
    let is_typed = |j: usize| {
        let cells = last.iter().map(|row| &*row.cells[j]).filter(|c| !is_blank(Cell::Text(c)));
        let (values, others): (Vec<&str>, Vec<_>) = cells.partition(|cell| is_value(cell));
        values.len() > 4 * others.len()
    };
    (0..width).map(is_typed).collect()
}

/// How many cells of a row, in typed columns, are words, and how many are values.
fn words_and_values<T: AsRef<str>>(cells: &[T], typed: &[bool]) -> (usize, usize) {
    let cells = cells.iter().map(T::as_ref).zip(typed);
    let cells = cells.filter(|&(cell, &typed)| typed && !is_blank(Cell::Text(cell)));
    let (values, words): (Vec<_>, Vec<_>) = cells.partition(|(cell, _)| is_value(cell));
    (words.len(), values.len())
}

/// How many rows stand above the table. A row that could be data is never counted.
fn count_titles(
    rows: &[Row<'_>],
    width: usize,
    typed: &[bool],
    given: Option<bool>,
    expected: Option<&Expected<'_>>,
) -> usize {
    let top = &rows[..rows.len().min(MOST_TITLES)];
    let named = |expected| {
        let is_header =
            |row: &Row<'_>| row.cells.len() + 1 >= width && has_names(&row.cells, expected);
        let is_short = |row: &Row<'_>| row.filled() < width || row.cells.len() != width;
        top.iter().position(is_header).filter(|&at| top[..at].iter().all(is_short))
    };
    let header = match expected {
        _ if given == Some(false) => None,
        Some(expected) if let Some(at) = named(expected) => Some(at),
        // With no names to go by, only words above numbers are sure to be a header.
        Some(_) => clear_header(rows, width, typed).filter(|_| typed.contains(&true)),
        None => clear_header(rows, width, typed),
    };
    // With no header to end them, titles are only the lines that are too short to be rows.
    let is_title = |row: &&Row<'_>| {
        let is_short = (row.filled() == 1 && width > 2) || 2 * row.filled() < width;
        let is_comment = row.cells[0].starts_with('#') || row.cells[0].starts_with("sep=");
        match row.cells.len() == width {
            true => row.filled() == 0 && expected.is_none(),
            false => row.filled() == 0 || is_comment || (is_short && !is_data(row)),
        }
    };
    header.unwrap_or_else(|| top.iter().take_while(is_title).count().min(rows.len() - 1))
}

/// The place of the first row that is as full as the data are, if it is plainly a header and the
/// rows above it are plainly not data.
fn clear_header(rows: &[Row<'_>], width: usize, typed: &[bool]) -> Option<usize> {
    let whole = || rows.iter().filter(|row| row.cells.len() == width);
    let mut fills: Vec<usize> = whole().map(Row::filled).filter(|&cells| cells > 0).collect();
    fills.sort_unstable();
    let usual = *fills.get(fills.len() / 2)?;
    let is_full = |row: &Row<'_>| row.cells.len() == width && 2 * row.filled() > usual;
    let at = rows.iter().take(MOST_TITLES).position(is_full)?;
    let (above, below) = (&rows[..at], &rows[at + 1..]);
    let is_plain = if typed.contains(&true) {
        matches!(words_and_values(&rows[at].cells, typed), (1.., 0))
            && above.iter().all(|row| 2 * row.filled() <= width || !is_data(row))
    } else {
        // Among words alone, a title fills one cell, which no row of data does, and no name comes
        // back in its column.
        let is_lone = |row: &Row<'_>| row.filled() == 1;
        let repeats = |row: &Row<'_>| {
            row.cells
                .iter()
                .zip(&rows[at].cells)
                .any(|(cell, name)| cell == name && !name.is_empty())
        };
        let is_title = |row: &Row<'_>| {
            row.filled() == 0
                || row.cells.len() != width
                || (is_lone(row) && !below.iter().any(is_lone))
        };
        above.iter().all(is_title) && !below.iter().any(repeats)
    };
    is_plain.then_some(at)
}

/// Whether a row has all the names that a model needs, or most of those that it knows.
fn has_names<T: AsRef<str>>(cells: &[T], expected: &Expected<'_>) -> bool {
    let keys: HashSet<String> = cells.iter().map(|cell| names::key(cell.as_ref())).collect();
    let count = |names: &mut dyn Iterator<Item = &str>| {
        let words = names.filter(|name| !is_value(name) && !names::is_unnamed(name));
        let (found, absent): (Vec<_>, Vec<_>) =
            words.partition(|name| keys.contains(&names::key(name)));
        (found.len(), absent.len())
    };
    let (found, absent) = count(&mut expected.names.iter().map(String::as_str));
    found > absent || (found > 0 && matches!(count(&mut expected.needed.iter().copied()), (1.., 0)))
}

fn is_data(row: &Row<'_>) -> bool {
    row.cells.iter().any(|cell| is_value(cell))
}

/// Whether the first row is a header, if the rows below it show that.
fn is_header(
    cells: &[String],
    below: &[&Row<'_>],
    typed: &[bool],
    expected: Option<&Expected<'_>>,
) -> Option<bool> {
    if expected.is_some_and(|expected| has_names(cells, expected)) {
        return Some(true);
    }
    // Of the text columns that repeat their values, how many repeat the first row's?
    let (mut repeated, mut novel) = (0, 0);
    for j in (0..cells.len()).filter(|&j| !typed[j] && !is_blank(Cell::Text(&cells[j]))) {
        let values: HashSet<&str> = below.iter().map(|row| &*row.cells[j]).collect();
        if values.contains(cells[j].as_str()) {
            repeated += 1;
        } else if 5 * values.len() <= below.len() && !below.is_empty() {
            novel += 1;
        }
    }
    let numbers: Vec<&String> = cells.iter().filter(|cell| is_value(cell)).collect();
    let counts_from = |first: usize| {
        numbers.len() > 1 && numbers.iter().zip(first..).all(|(cell, n)| **cell == n.to_string())
    };
    let (words, values) = words_and_values(cells, typed);
    // pandas names columns 0, 1, 2 and so on when nobody else has.
    if counts_from(0) && repeated == 0 {
        let is_whole = |cell: &str| cell.parse::<i64>().is_ok();
        let all_whole = below.iter().all(|row| row.cells.iter().all(|cell| is_whole(cell)));
        let could_be_data = numbers.len() < 4 && numbers.len() == cells.len() && all_whole;
        let has_other_words =
            numbers.len() < cells.len() && words + novel == 0 && numbers.len() < 3;
        return (!could_be_data && !has_other_words).then_some(true);
    }
    match (words, values) {
        (1.., 0) => Some(true),
        (0, 1..) if novel == 0 || repeated > 0 => Some(false),
        (_, 1..) if repeated == 0 && (counts_from(1) || words > values) => Some(true),
        (_, 1..) if repeated > novel => Some(false),
        (_, 1..) => None,
        _ if repeated > novel => Some(false),
        _ if repeated > 0 => None,
        _ => match expected {
            None => Some(true),
            // No name can show that the guess was wrong, so it would cost a row unnoticed.
            Some(expected) if novel > 0 && expected.names.is_empty() => None,
            Some(_) => Some(novel > 0),
        },
    }
}
