//! Dates, as people spell them.

use std::fmt;

use jiff::{SignedDuration, civil};

use crate::DateOrder;
use crate::column::Cell;

pub(crate) const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub(crate) const WEEKDAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
pub(crate) const SECONDS_IN_A_DAY: f64 = 86_400.0;
const EPOCH: civil::Date = civil::date(1970, 1, 1);

/// A date and a time of day.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment {
    /// Seconds since the start of 1970, on its own clock.
    pub(crate) seconds: f64,
    /// How many seconds that clock is ahead of UTC, if it is known.
    pub(crate) offset: Option<i32>,
}

impl Moment {
    /// Days since the start of 1970 on a clock that is `offset` ahead of UTC; as written, unless
    /// both clocks are known.
    #[inline]
    pub(crate) fn days(self, offset: Option<i32>) -> f64 {
        let shift = offset.zip(self.offset).map_or(0, |(wanted, own)| wanted - own);
        (self.seconds + f64::from(shift)) / SECONDS_IN_A_DAY
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let whole = self.seconds.floor();
        let micros = ((self.seconds - whole) * 1e6).round() as i64;
        let since = SignedDuration::from_secs(whole as i64)
            .saturating_add(SignedDuration::from_micros(micros));
        let time = civil::DateTime::from(EPOCH).saturating_add(since);
        match self.offset {
            None | Some(0) if time.time() == civil::Time::midnight() => time.date().fmt(f),
            None => time.fmt(f),
            Some(0) => write!(f, "{time}Z"),
            Some(offset) => {
                let (sign, minutes) = (if offset < 0 { '-' } else { '+' }, offset.abs() / 60);
                write!(f, "{time}{sign}{:02}:{:02}", minutes / 60, minutes % 60)
            }
        }
    }
}

/// What a text may mean as a date.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reading {
    Plain(Moment),
    /// Day and month are numbers before the year, and only this order makes sense.
    Only(DateOrder, Moment),
    Either {
        day_first: Moment,
        month_first: Moment,
    },
}

impl Reading {
    /// The date, unless it needs an order that is unknown or contradicts the one given.
    pub fn resolve(self, order: Option<DateOrder>) -> Option<Moment> {
        match (self, order) {
            (Self::Plain(date), _) | (Self::Only(_, date), None) => Some(date),
            (Self::Only(only, date), Some(order)) => (only == order).then_some(date),
            (Self::Either { day_first, .. }, Some(DateOrder::DayFirst)) => Some(day_first),
            (Self::Either { month_first, .. }, Some(DateOrder::MonthFirst)) => Some(month_first),
            (Self::Either { .. }, None) => None,
        }
    }

    pub fn order(self) -> Option<DateOrder> {
        if let Self::Only(order, _) = self { Some(order) } else { None }
    }
}

#[derive(Clone, Copy)]
enum Part {
    /// Its value and how many digits spell it.
    Number(i16, usize),
    Month(i16),
}

/// What a cell of any type may mean as a date.
#[inline]
pub(crate) fn in_cell(cell: Cell<'_>) -> Option<Reading> {
    match cell {
        Cell::Date(moment) => Some(Reading::Plain(moment)),
        Cell::Text(text) => read(text),
        Cell::String(text) => read(text.trim()),
        _ => None,
    }
}

pub(crate) fn read(text: &str) -> Option<Reading> {
    use Part::{Month, Number};
    if !(6..=60).contains(&text.len()) {
        return None;
    }
    let mut rest = text;
    let (first, second) = (part(&mut rest)?, part(&mut rest)?);
    let dotted = rest.starts_with('.');
    let parts = [first, second, part(&mut rest)?];
    let (time, offset) = time_of_day(rest)?;
    let date = |year: i16, month: i16, day: i16| {
        let year = year
            + if year >= 100 {
                0
            } else if year >= 69 {
                1900
            } else {
                2000
            };
        let date = civil::Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok()?;
        Some(Moment { seconds: date.duration_since(EPOCH).as_secs() as f64 + time, offset })
    };
    match parts {
        [Number(year, 4), Number(month, 1 | 2) | Month(month), Number(day, 1 | 2)]
        | [Number(day, 1 | 2), Month(month), Number(year, 2 | 4)]
        | [Month(month), Number(day, 1 | 2), Number(year, 2 | 4)] => {
            date(year, month, day).map(Reading::Plain)
        }
        // With dots the day comes first. 1.2.10 is a version, not a date.
        [Number(day, 1 | 2), Number(month, 1 | 2), Number(year, 4)]
        | [Number(day, 2), Number(month, 2), Number(year, 2)]
            if dotted =>
        {
            date(year, month, day).map(Reading::Plain)
        }
        [Number(a, 1 | 2), Number(b, 1 | 2), Number(year, 2 | 4)] if !dotted => {
            match (date(year, b, a), date(year, a, b)) {
                (Some(date), Some(_)) if a == b => Some(Reading::Plain(date)),
                (Some(day_first), Some(month_first)) => {
                    Some(Reading::Either { day_first, month_first })
                }
                (Some(date), None) => Some(Reading::Only(DateOrder::DayFirst, date)),
                (None, date) => date.map(|date| Reading::Only(DateOrder::MonthFirst, date)),
            }
        }
        _ => None,
    }
}

/// Takes the next number or month from `rest`, passing over punctuation and a weekday's name.
fn part(rest: &mut &str) -> Option<Part> {
    *rest = rest.trim_start_matches([' ', '-', '/', '.', ',', '年', '月']);
    let digits = take(rest, u8::is_ascii_digit);
    if !digits.is_empty() {
        let suffixes = ["st", "nd", "rd", "th", "日"];
        *rest = suffixes.iter().find_map(|suffix| rest.strip_prefix(suffix)).unwrap_or(rest);
        return Some(Part::Number(digits.parse().ok()?, digits.len()));
    }
    let word = Some(take(rest, u8::is_ascii_alphabetic)).filter(|word| word.len() >= 3)?;
    let starts = |name: &str| name.get(..word.len()).is_some_and(|s| s.eq_ignore_ascii_case(word));
    match MONTHS.into_iter().chain(WEEKDAYS).position(starts)? {
        month @ ..12 => Some(Part::Month(month as i16 + 1)),
        _ => part(rest),
    }
}

/// The seconds since midnight in what follows a date, and the offset from UTC if it gives one.
fn time_of_day(text: &str) -> Option<(f64, Option<i32>)> {
    let mut rest = text.trim_start_matches([' ', ',', 'T']);
    if rest.is_empty() {
        return Some((0.0, None));
    }
    let mut clock = [0.0; 3];
    for (place, field) in clock.iter_mut().enumerate() {
        match rest.strip_prefix(':') {
            Some(after) if place > 0 => rest = after,
            None if place == 2 => break,
            None if place == 0 => {}
            _ => return None,
        }
        let digits = take(&mut rest, |byte| byte.is_ascii_digit() || *byte == b'.');
        *field = fast_float2::parse(digits).ok().filter(|&value: &f64| value < 61.0)?;
    }
    let [mut hours, minutes, seconds] = clock;
    rest = rest.trim_start();
    let half = |name: &str| rest.get(..2).is_some_and(|half| half.eq_ignore_ascii_case(name));
    if half("am") || half("pm") {
        hours = hours % 12.0 + if half("pm") { 12.0 } else { 0.0 };
        rest = rest[2..].trim_start();
    }
    let is_zone = rest.len() <= 12
        && rest.bytes().all(|byte| byte.is_ascii_alphanumeric() || b" +-:".contains(&byte));
    (is_zone && hours <= 24.0).then(|| ((hours * 60.0 + minutes) * 60.0 + seconds, offset(rest)))
}

/// The seconds ahead of UTC that `Z`, `GMT`, `+01:00` or `UTC-0500` stands for.
pub(super) fn offset(zone: &str) -> Option<i32> {
    let named = ["Z", "UTC", "GMT"].iter().find_map(|name| zone.strip_prefix(name));
    if named == Some("") {
        return Some(0);
    }
    let (sign, mut rest) = named.unwrap_or(zone).split_at_checked(1)?;
    let sign = [("+", 60), ("-", -60)].into_iter().find(|known| known.0 == sign)?.1;
    let digits = take(&mut rest, u8::is_ascii_digit);
    let (hours, minutes) = match rest.strip_prefix(':') {
        Some(minutes) => (digits, minutes.get(..2)?),
        None if digits.len() == 4 => digits.split_at(2),
        None => (digits, "0"),
    };
    let [hours, minutes] = [hours, minutes].map(|part| part.parse::<u8>().ok().map(i32::from));
    Some(sign * (60 * hours? + minutes?))
}

fn take<'a>(rest: &mut &'a str, wanted: impl Fn(&u8) -> bool) -> &'a str {
    let taken;
    (taken, *rest) = rest.split_at(rest.bytes().take_while(wanted).count());
    taken
}
