//! Numbers and booleans, as people spell them.

use crate::Decimal;
use crate::column::{Cell, MISSING};

/// Whether a cell of a numeric, boolean or date column stands for no value.
pub(crate) fn is_blank(cell: Cell<'_>) -> bool {
    let spelt = |text: &str| {
        ["-", "--", ".", "–", "—", "na", "n/a", "nan", "null", "none"]
            .iter()
            .any(|blank| text.eq_ignore_ascii_case(blank))
    };
    match cell {
        Cell::Text(text) => cell.is_missing() || spelt(text),
        Cell::String(text) => MISSING.contains(&text.trim()) || spelt(text.trim()),
        _ => cell.is_missing(),
    }
}

pub(crate) fn boolean(text: &str) -> Option<bool> {
    let is = |word: &str| text.eq_ignore_ascii_case(word);
    if is("true") || is("yes") { Some(true) } else { (is("false") || is("no")).then_some(false) }
}

/// A cell's number, which may be infinite but is never NaN.
///
/// With no known decimal mark, a comma is read only where it cannot mean two things.
#[inline(always)]
pub(crate) fn number(cell: Cell<'_>, decimal: Option<Decimal>) -> Option<f64> {
    let number = match cell {
        Cell::Number(number) => Some(number),
        Cell::Single(number) => Some(f64::from(number)),
        Cell::Null | Cell::Boolean(_) | Cell::Date(_) | Cell::List(_) => None,
        Cell::String(text) => spelt_number(text.trim(), decimal),
        Cell::Text(text) => spelt_number(text, decimal),
    };
    number.filter(|number| !number.is_nan())
}

fn spelt_number(text: &str, decimal: Option<Decimal>) -> Option<f64> {
    if decimal == Some(Decimal::Comma) && text.contains('.') {
        return dressed_number(text, decimal);
    }
    fast_float2::parse(text).ok().or_else(|| dressed_number(text, decimal))
}

/// The seconds in a time of day or a duration, such as 9:30 or 26:00:01.5.
pub(crate) fn clock(text: &str) -> Option<f64> {
    let (hours, rest) = text.split_once(':')?;
    let (minutes, seconds) = rest.split_once(':').unwrap_or((rest, "0"));
    let minutes = minutes.parse::<u8>().ok().filter(|&count| count < 60 && minutes.len() == 2)?;
    let seconds = seconds.parse::<f64>().ok().filter(|seconds| (0.0..61.0).contains(seconds))?;
    Some(f64::from(hours.parse::<u32>().ok()?) * 3600.0 + f64::from(minutes) * 60.0 + seconds)
}

/// The numbers in a cell such as `[0.1, 0.2]`, or NumPy's `[0.1 0.2]`.
pub(crate) fn list(text: &str) -> Option<Vec<f64>> {
    let inside = text.trim().strip_prefix('[')?.strip_suffix(']')?;
    let words = inside.split([',', ' ', '\n']).filter(|word| !word.is_empty());
    words.map(|word| fast_float2::parse(word).ok()).collect()
}

/// A number with a decimal comma, groups of thousands, a currency sign, a per cent sign or an
/// accountant's minus.
fn dressed_number(text: &str, decimal: Option<Decimal>) -> Option<f64> {
    let Some((sign, digits, power)) = undress(text) else {
        // The accounting format shows zero as a currency sign and a dash.
        return (text.len() > 1 && without_currency(text) == "-").then_some(0.0);
    };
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
    const MINUS: [char; 3] = ['-', '−', '–'];
    let text = without_currency(text.trim_start_matches('+'));
    let negative = (text.strip_prefix(MINUS))
        .or_else(|| text.strip_prefix('(')?.strip_suffix(')'))
        .or_else(|| text.strip_suffix(MINUS));
    let text = negative.map_or(text, without_currency);
    if !text.starts_with(|c: char| c.is_ascii_digit() || c == ',' || c == '.')
        || !text.contains(|c: char| c.is_ascii_digit())
    {
        return None;
    }
    let (digits, power) = match text.strip_suffix('%') {
        Some(digits) => (digits.trim_end(), "e-2"),
        None => text.split_at(text.find(['e', 'E']).unwrap_or(text.len())),
    };
    Some((if negative.is_some() { "-" } else { "" }, digits, power))
}

fn without_currency(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || "$€£¥₹₩₽₺₪".contains(c))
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
