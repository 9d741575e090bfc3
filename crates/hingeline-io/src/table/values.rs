//! Numbers and booleans, as people spell them.

use crate::Decimal;
use crate::frame::Cell;

/// Whether a cell of a numeric, boolean or date column stands for no value.
pub(crate) fn is_blank(cell: Cell<'_>) -> bool {
    let spelt = |text: &str| {
        ["-", "--", ".", "–", "—", "na", "n/a", "nan", "null", "none"]
            .iter()
            .any(|blank| text.eq_ignore_ascii_case(blank))
    };
    cell.is_missing() || matches!(cell, Cell::Text(text) if spelt(text))
}

pub(crate) fn boolean(text: &str) -> Option<bool> {
    let is = |word: &str| text.eq_ignore_ascii_case(word);
    if is("true") || is("yes") { Some(true) } else { (is("false") || is("no")).then_some(false) }
}

/// A cell's number, which may be infinite but is never NaN.
///
/// With no known decimal mark, a comma is read only where it cannot mean two things.
#[inline]
pub(crate) fn number(cell: Cell<'_>, decimal: Option<Decimal>) -> Option<f64> {
    let number = match cell {
        Cell::Number(number) => Some(number),
        Cell::Text(text) if decimal == Some(Decimal::Comma) && text.contains('.') => {
            dressed_number(text, decimal)
        }
        Cell::Text(text) => fast_float2::parse(text).ok().or_else(|| dressed_number(text, decimal)),
    };
    number.filter(|number| !number.is_nan())
}

/// A number with a decimal comma, groups of thousands, a currency sign or a per cent sign.
fn dressed_number(text: &str, decimal: Option<Decimal>) -> Option<f64> {
    let (sign, digits, power) = undress(text)?;
    let read = |mark| plain_digits(digits, mark);
    let plain = match decimal {
        Some(Decimal::Point) => read(Decimal::Point)?,
        // A column that was typed with points stays readable, where a point can mean nothing else.
        Some(Decimal::Comma) => read(Decimal::Comma).or_else(|| read(Decimal::Point))?,
        None if digits.contains(',') => read(only_mark(digits)?)?,
        None => read(Decimal::Point)?,
    };
    fast_float2::parse(format!("{sign}{plain}{power}")).ok()
}

/// Splits a number into its sign, its digits and marks, and its power of ten.
fn undress(text: &str) -> Option<(&str, &str, &str)> {
    let is_dress = |c: char| matches!(c, '$' | '€' | '£' | '¥' | '₹') || c.is_whitespace();
    let text = text.trim_start_matches('+').trim_matches(is_dress);
    let negative = text.strip_prefix(['-', '−']);
    let text = negative.unwrap_or(text).trim_start_matches(is_dress);
    if !text.starts_with(|c: char| c.is_ascii_digit() || c == ',') {
        return None;
    }
    let (digits, power) = match text.strip_suffix('%') {
        Some(digits) => (digits.trim_end(), "e-2"),
        None => text.split_at(text.find(['e', 'E']).unwrap_or(text.len())),
    };
    Some((if negative.is_some() { "-" } else { "" }, digits, power))
}

/// `digits` with a decimal point and no groups, if they are well formed for `mark`.
fn plain_digits(digits: &str, mark: Decimal) -> Option<String> {
    let (mark, group) = if mark == Decimal::Point { ('.', ',') } else { (',', '.') };
    let (whole, fraction) = digits.split_once(mark).unwrap_or((digits, ""));
    let all_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let mut groups = whole.split([group, ' ', '\'', '\u{a0}', '\u{202f}']);
    let mut plain = groups.next().filter(|first| all_digits(first))?.to_owned();
    let may_lead = (1..=3).contains(&plain.len()) && !plain.starts_with('0');
    for group in groups {
        plain += (may_lead && group.len() == 3 && all_digits(group)).then_some(group)?;
    }
    all_digits(fraction).then(|| format!("{plain}.{fraction}"))
}

fn only_mark(digits: &str) -> Option<Decimal> {
    match [Decimal::Point, Decimal::Comma].map(|mark| plain_digits(digits, mark).is_some()) {
        [true, false] => Some(Decimal::Point),
        [false, true] => Some(Decimal::Comma),
        _ => None,
    }
}

/// What one cell says about the decimal mark.
pub(crate) enum MarkClue {
    Shows(Decimal),
    /// As in 1,234 or 1.234.
    Ambiguous,
}

pub(crate) fn mark_clue(text: &str) -> Option<MarkClue> {
    let (_, digits, _) = undress(text).filter(|(_, digits, _)| digits.contains(['.', ',']))?;
    let either = || plain_digits(digits, Decimal::Point).map(|_| MarkClue::Ambiguous);
    only_mark(digits).map(MarkClue::Shows).or_else(either)
}
