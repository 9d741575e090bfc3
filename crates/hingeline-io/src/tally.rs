//! The distinct values of a column, and when two spellings are one value.

use foldhash::HashMap;
use unicode_normalization::UnicodeNormalization;

use crate::column::Cell;
use crate::error::quoted;

/// One distinct spelling.
pub(crate) struct Distinct {
    pub text: String,
    pub count: u64,
    /// Where it first stands.
    pub place: u64,
}

/// Numbers spellings in the order in which they first appear.
#[derive(Default)]
pub(crate) struct Tally {
    texts: HashMap<String, u32>,
    /// By their bits, which saves printing each number.
    numbers: HashMap<u64, u32>,
    pub distinct: Vec<Distinct>,
    /// Whether any cell was other than typed text.
    spelt: bool,
    /// Whether the spellings of typed text are joined too.
    pub by_hand: bool,
}

impl Tally {
    #[inline(always)]
    pub fn add(&mut self, cell: Cell<'_>, place: u64) -> u32 {
        let known = match cell {
            Cell::Number(number) => self.numbers.get(&number.to_bits()),
            Cell::Text(text) | Cell::String(text) => self.texts.get(text),
            _ => self.texts.get(&*cell.text()),
        };
        let id = known.copied().unwrap_or_else(|| self.insert(cell, place));
        self.distinct[id as usize].count += 1;
        id
    }

    /// How many cells have been added.
    pub fn count(&self) -> usize {
        self.distinct.iter().map(|one| one.count as usize).sum()
    }

    /// Whether every cell was text by its type.
    pub fn is_typed(&self) -> bool {
        !self.spelt
    }

    #[cold]
    fn insert(&mut self, cell: Cell<'_>, place: u64) -> u32 {
        self.spelt |= !matches!(cell, Cell::String(_));
        let id = *self.texts.entry(cell.text().into_owned()).or_insert_with_key(|text| {
            self.distinct.push(Distinct { text: text.clone(), count: 0, place });
            self.distinct.len() as u32 - 1
        });
        if let Cell::Number(number) = cell {
            self.numbers.insert(number.to_bits(), id);
        }
        id
    }

    /// The commonest spelling of each value, sorted, and a remark if some look alike.
    pub fn values(&self) -> (Vec<String>, Option<String>) {
        // Typed text spells no number, so 1.0 is not 1.
        let key = |text: &str| match self.spelt || text.contains(char::is_alphabetic) {
            true => key(text.trim()),
            false => text.to_owned(),
        };
        let mut spellings: Vec<_> = self.distinct.iter().map(|one| (key(&one.text), one)).collect();
        spellings.sort_by(|(key, one), (other_key, other)| {
            (key, other.count, &one.text).cmp(&(other_key, one.count, &other.text))
        });
        let joins = self.spelt || self.by_hand;
        let remark = spellings.windows(2).find(|pair| pair[0].0 == pair[1].0).map(|pair| {
            let [kept, other] = [0, 1].map(|i| quoted(&pair[i].1.text));
            let fate = if joins { "taken as one" } else { "kept apart, as the column is typed" };
            format!("spellings such as {other} and {kept} are {fate}")
        });
        spellings.dedup_by(|later, first| joins && later.0 == first.0);
        let mut values: Vec<String> = spellings.iter().map(|(_, one)| one.text.clone()).collect();
        values.sort();
        (values, remark)
    }
}

/// What is left of a value without its accidents of spelling.
///
/// A closing full stop goes, and words lose their letter case. Codes of one or two letters keep
/// it: `Aa` is not `AA`.
pub(crate) fn key(text: &str) -> String {
    let text =
        text.strip_suffix('.').filter(|bare| bare.ends_with(char::is_alphanumeric)).unwrap_or(text);
    if let Some((whole, zeros)) = text.split_once('.')
        && whole.parse::<i64>().is_ok()
        && zeros.bytes().all(|byte| byte == b'0')
    {
        return whole.to_owned();
    }
    let normal: String = if text.is_ascii() { text.to_owned() } else { text.nfkc().collect() };
    // A text with digits may be an identifier, in which case matters.
    let is_word = normal.chars().nth(2).is_some() && !normal.contains(|c: char| c.is_ascii_digit());
    if is_word { normal.to_lowercase() } else { normal }
}
