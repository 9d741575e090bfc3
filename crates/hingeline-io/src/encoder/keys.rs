//! Tells the numbers that only name a row from those that measure it.

use foldhash::HashSet;

use super::whole::Whole;
use crate::column::Cell;

/// With fewer rows, 1, 2, 3 and so on may well be a quantity, unless the name says otherwise.
const FEWEST_ROWS: usize = 20;
const FEWEST_NAMED_ROWS: usize = 5;
/// The seconds since 1970 of the years 1990 to 2040.
const UNIX_TIMES: std::ops::Range<i128> = 630_000_000..2_210_000_000;

impl Whole<'_> {
    /// Why this column of numbers is no feature, if it is none. The table has `all_rows` rows, of
    /// which these frames may be a sample.
    pub fn why_a_key(self, all_rows: usize) -> Option<&'static str> {
        let is_named = is_key_name(self.name());
        let (mut seen, mut count) = (HashSet::default(), 0);
        for (_, cell) in self.filled() {
            seen.insert(whole_number(cell, is_named)?);
            count += 1;
            // A join may repeat a few keys; a quantity soon repeats many values.
            if count - seen.len() > 100 + count / 100 {
                return None;
            }
        }
        let fewest = if is_named { FEWEST_NAMED_ROWS } else { FEWEST_ROWS };
        if count < fewest || count - seen.len() > count / 100 {
            return None;
        }
        let (&low, &high) = (seen.iter().min()?, seen.iter().max()?);
        let is_time = [1, 1000]
            .iter()
            .any(|unit| [low, high].iter().all(|n| UNIX_TIMES.contains(&(n / unit))));
        let digits = |number: i128| number.checked_ilog10().map_or(0, |log| log + 1);
        let long = seen.iter().filter(|number| digits(number.saturating_abs()) >= 15).count();
        let rows: usize = self.frames.iter().map(crate::Frame::rows).sum();
        // Rows with no label leave gaps.
        let is_dense =
            (high as f64 - low as f64) < 1.25 * all_rows as f64 * count as f64 / rows as f64;
        if is_dense {
            Some("it only numbers the rows")
        } else if 2 * long > seen.len()
            || (digits(low) >= 10 && digits(low) == digits(high) && !is_time)
        {
            Some("its numbers are all different, and too long to be a quantity")
        } else {
            is_named.then_some("it is named as a key, and its numbers are all different")
        }
    }
}

/// Every float past 2⁵³ is whole, so only a name makes a key of one.
fn whole_number(cell: Cell<'_>, is_named: bool) -> Option<i128> {
    let number = match cell {
        Cell::Number(number) => number,
        Cell::Single(number) if number.abs() < 2_f32.powi(24) => number.into(),
        Cell::Text(text) | Cell::String(text) => match text.parse() {
            Ok(whole) => return Some(whole),
            Err(_) => text.parse().ok()?,
        },
        _ => return None,
    };
    (number.fract() == 0.0 && (is_named || number.abs() < 2_f64.powi(53))).then_some(number as i128)
}

/// As in `id`, `customer_id`, `PassengerId` and `row`, but not `paid`.
fn is_key_name(name: &str) -> bool {
    let last = name.rsplit([' ', '_', '-', '.']).next().unwrap_or(name).to_lowercase();
    let is_camel = |stem: &str| stem.ends_with(char::is_lowercase);
    ["id", "key", "pk", "uid"].contains(&last.as_str())
        || ["index", "idx", "row", "#"].contains(&name.to_lowercase().as_str())
        || ["Id", "ID", "Key"].iter().any(|end| name.strip_suffix(end).is_some_and(is_camel))
}
