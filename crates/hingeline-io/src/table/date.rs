//! Dates, as people spell them. A time of day is taken as written, whatever its zone.

use jiff::civil;

use crate::DateOrder;

const MONTHS: [&str; 12] = [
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
const WEEKDAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
const SECONDS_IN_A_DAY: f64 = 86_400.0;

/// The names of the categories that a date is given: its month, then its weekday.
pub(crate) fn calendar_names() -> impl Iterator<Item = &'static str> {
    MONTHS.into_iter().chain(WEEKDAYS)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Date {
    /// Days since the start of 1970, with the time as a fraction.
    pub days: f64,
    /// The places of its month and weekday among [`calendar_names`].
    pub calendar: [u32; 2],
}

/// What a text may mean as a date.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reading {
    Plain(Date),
    /// Day and month are numbers before the year, and only this order makes sense.
    Only(DateOrder, Date),
    Either {
        day_first: Date,
        month_first: Date,
    },
}

impl Reading {
    /// The date, unless it needs an order that is unknown or contradicts the one given.
    pub fn resolve(self, order: Option<DateOrder>) -> Option<Date> {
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

pub(crate) fn read(text: &str) -> Option<Reading> {
    use Part::{Month, Number};
    if !(6..=60).contains(&text.len()) {
        return None;
    }
    let mut rest = text;
    let (first, second) = (part(&mut rest)?, part(&mut rest)?);
    let dotted = rest.starts_with('.');
    let parts = [first, second, part(&mut rest)?];
    let time = time_of_day(rest)?;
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
        let days = date.duration_since(civil::date(1970, 1, 1)).as_secs() as f64;
        let weekday = MONTHS.len() as u32 + date.weekday().to_monday_zero_offset() as u32;
        Some(Date { days: (days + time) / SECONDS_IN_A_DAY, calendar: [month as u32 - 1, weekday] })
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
    match calendar_names().position(starts)? {
        month @ ..12 => Some(Part::Month(month as i16 + 1)),
        _ => part(rest),
    }
}

/// The seconds since midnight in what follows a date.
fn time_of_day(text: &str) -> Option<f64> {
    let mut rest = text.trim_start_matches([' ', ',', 'T']);
    if rest.is_empty() {
        return Some(0.0);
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
    }
    let is_zone = rest.len() <= 12
        && rest.bytes().all(|byte| byte.is_ascii_alphanumeric() || b" +-:".contains(&byte));
    (is_zone && hours <= 24.0).then_some((hours * 60.0 + minutes) * 60.0 + seconds)
}

fn take<'a>(rest: &mut &'a str, wanted: impl Fn(&u8) -> bool) -> &'a str {
    let taken;
    (taken, *rest) = rest.split_at(rest.bytes().take_while(wanted).count());
    taken
}
