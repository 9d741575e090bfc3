//! A date's features: a trend that stops where the training dates do, and the calendar's cycles.
//!
//! A model is for the next period, so nothing here may swing a score past the training range. A
//! cycle that the dates go round only once would be a second trend, and the two would cancel in
//! training and part afterwards; so it is used only if it comes round again.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::DateOrder;
use crate::table::date::{MONTHS, WEEKDAYS};

/// From the first of March of the year 0, a Wednesday.
pub(crate) const DAYS_BEFORE_1970: i64 = 719_468;

/// The defaults are those of a model file of format 1.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Dates {
    /// The day from which the trend counts.
    pub origin: f64,
    /// The trend of a missing date.
    pub median: f64,
    pub order: Option<DateOrder>,
    /// The clock on which a moment with a zone is read, in seconds ahead of UTC; or else its own.
    #[serde(default)]
    pub offset: Option<i32>,
    #[serde(default)]
    pub trend: Trend,
    #[serde(default = "month_and_weekday")]
    pub cycles: Vec<Cycle>,
}

fn month_and_weekday() -> Vec<Cycle> {
    vec![Cycle::Month, Cycle::Weekday]
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Trend {
    #[default]
    Unbounded,
    /// Days since the origin or, with `after`, since the date in that column; held within bounds.
    Within { low: f64, high: f64, after: Option<usize> },
    /// Other columns tell the time already.
    Absent,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Cycle {
    /// One feature for each month.
    Month,
    /// One feature for each weekday.
    Weekday,
    /// One feature, from −1 on the first to 1 on the 31st.
    DayOfMonth,
}

impl Dates {
    pub fn features(&self) -> usize {
        let cycles = self.cycles.iter().map(|cycle| cycle.features());
        usize::from(self.trend != Trend::Absent) + cycles.sum::<usize>()
    }

    /// The column of the date from which the trend counts.
    pub fn after(&self) -> Option<usize> {
        if let Trend::Within { after, .. } = self.trend { after } else { None }
    }

    /// Gives the features of `days` since 1970. `earlier` is the date in [`Self::after`]'s column.
    #[inline]
    pub fn encode(&self, days: Option<f64>, earlier: Option<f64>, mut put: impl FnMut(u32, f64)) {
        let since = if self.after().is_some() { earlier } else { Some(self.origin) };
        let elapsed = days.zip(since).map(|(days, since)| days - since);
        match self.trend {
            Trend::Unbounded => put(0, elapsed.unwrap_or(self.median)),
            Trend::Within { low, high, .. } => {
                put(0, elapsed.map_or(self.median, |elapsed| elapsed.max(low).min(high)));
            }
            Trend::Absent => {}
        }
        let Some(day) = days.map(|days| days.floor() as i64) else { return };
        let mut first = u32::from(self.trend != Trend::Absent);
        for cycle in &self.cycles {
            match (cycle, cycle.place_and_turn(day).0) {
                (Cycle::DayOfMonth, place) => put(first, Cycle::slope_at(place)),
                (_, place) => put(first + place, 1.0),
            }
            first += cycle.features() as u32;
        }
    }

    pub fn feature_names(&self, name: &str, columns: &[String]) -> Vec<String> {
        let mut names = match self.after() {
            _ if self.trend == Trend::Absent => Vec::new(),
            Some(earlier) => vec![format!("{name} (days after {})", columns[earlier])],
            None => vec![format!("{name} (days)")],
        };
        for cycle in &self.cycles {
            match cycle {
                Cycle::Month => names.extend(MONTHS.map(|month| format!("{name}={month}"))),
                Cycle::Weekday => names.extend(WEEKDAYS.map(|day| format!("{name}={day}"))),
                Cycle::DayOfMonth => names.push(format!("{name} (day of month)")),
            }
        }
        names
    }

    pub fn summary(&self, columns: &[String]) -> String {
        let trend = match self.after() {
            _ if self.trend == Trend::Absent => None,
            Some(earlier) => Some(format!("days after {}", columns[earlier])),
            None => Some("days".to_owned()),
        };
        let cycles = self.cycles.iter().map(|cycle| match cycle {
            Cycle::Month => "month",
            Cycle::Weekday => "weekday",
            Cycle::DayOfMonth => "day of month",
        });
        match &trend.as_deref().into_iter().chain(cycles).collect::<Vec<_>>()[..] {
            [] => "date, which other columns tell already".to_owned(),
            [only] => format!("date, as {only}"),
            [others @ .., last] => format!("date, as {} and {last}", others.join(", ")),
        }
    }
}

impl Cycle {
    pub fn features(self) -> usize {
        match self {
            Self::Month => MONTHS.len(),
            Self::Weekday => WEEKDAYS.len(),
            Self::DayOfMonth => 1,
        }
    }

    /// The feature of a day of the month, counted from 0.
    pub fn slope_at(day: u32) -> f64 {
        (f64::from(day) - 15.0) / 15.0
    }

    /// Where in the cycle a day since 1970 stands, from 0, and which time round that is.
    ///
    /// The month is by Neri and Schneider's arithmetic, on years that start in March.
    #[inline]
    fn place_and_turn(self, day: i64) -> (u32, i64) {
        let day = day.clamp(-(1 << 40), 1 << 40) + DAYS_BEFORE_1970;
        if self == Self::Weekday {
            return ((day + 2).rem_euclid(7) as u32, (day + 2).div_euclid(7));
        }
        let day_of_century = (4 * day + 3).rem_euclid(146_097) / 4;
        let day_of_year = (4 * day_of_century + 3) % 1461 / 4;
        let fifths = 5 * day_of_year + 308;
        let (month, day_of_month) = (fifths / 153 % 12, fifths % 153 / 5);
        match self {
            Self::Month => (month as u32, day - day_of_year),
            _ => (day_of_month as u32, day - day_of_month),
        }
    }

    /// The cycles that these days since 1970 go round more than once.
    pub fn repeated_in(days: &[f64]) -> Vec<Self> {
        let mut counts: HashMap<i64, usize> = HashMap::default();
        days.iter().for_each(|day| *counts.entry(day.floor() as i64).or_default() += 1);
        let is_repeated = |cycle: &Self| {
            let mut turns: HashMap<(u32, i64), usize> = HashMap::default();
            for (&day, count) in &counts {
                *turns.entry(cycle.place_and_turn(day)).or_default() += count;
            }
            let mut fullest = [0; 31];
            for ((place, _), count) in turns {
                fullest[place as usize] = count.max(fullest[place as usize]);
            }
            let places = fullest.iter().filter(|&&count| count > 0).count();
            // A slope through a few days of the month says nothing of the others.
            let fewest_places = if *cycle == Self::DayOfMonth { 20 } else { 2 };
            // Counting rows keeps a few stray dates from passing for another turn.
            places >= fewest_places && 4 * fullest.iter().sum::<usize>() <= 3 * days.len()
        };
        [Self::Month, Self::Weekday, Self::DayOfMonth].into_iter().filter(is_repeated).collect()
    }
}

#[cfg(test)]
mod tests {
    use jiff::{ToSpan, civil};

    use super::*;

    #[test]
    fn the_cycles_agree_with_the_calendar() {
        for day in (-800_000..2_900_000).step_by(37) {
            let date = civil::date(1970, 1, 1) + day.days();
            let places = [Cycle::Month, Cycle::Weekday, Cycle::DayOfMonth]
                .map(|cycle| cycle.place_and_turn(day).0 as i8);
            let weekday = date.weekday().to_monday_zero_offset();
            assert_eq!(places, [date.month() - 1, weekday, date.day() - 1], "{date}");
        }
    }
}
