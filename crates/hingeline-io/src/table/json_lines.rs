//! JSON Lines: an object on each line, whose keys are the columns.

use std::borrow::Cow;
use std::fmt;

use foldhash::{HashMap, HashSet};
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

use super::{Schema, TableSource};
use crate::column::Lists;
use crate::error::{invalid, quoted};
use crate::text::{Block, Blocks, as_text, numbered_lines};
use crate::{Column, Frame, Result, limits, pipeline};

/// A value that borrows its text, and keeps its keys in order.
#[derive(Clone)]
enum Json<'a> {
    Null,
    Boolean(bool),
    Number(f64),
    /// A whole number with more digits than an f64 holds.
    Wide(i128),
    Text(Cow<'a, str>),
    Numbers(Vec<f64>),
    OtherList,
    Object(Vec<(Json<'a>, Json<'a>)>),
}

/// Whether the first line that is no comment is a whole object.
pub(crate) fn is_json_lines(head: &[u8]) -> bool {
    let mut lines = head.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    let first = lines.find(|line| !line.is_empty() && !is_comment(line)).unwrap_or_default();
    let first = String::from_utf8_lossy(first);
    let inside = first.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
    inside.is_some_and(|inside| inside.trim_start().starts_with('"'))
}

/// JSON has no comments, but people add them, and chat tools add Markdown's fences.
fn is_comment(line: &[u8]) -> bool {
    matches!(line, [b'#', ..] | [b'/', b'/', ..] | [b'`', b'`', b'`', ..])
}

fn records(text: &str, first_line: u64) -> impl Iterator<Item = (u64, &str)> {
    numbered_lines(text, first_line).filter(|(_, line)| !is_comment(line.as_bytes()))
}

impl<'a> TableSource<'a> {
    /// Any line may bring a new key, so the columns come from a first pass over `again`, the same
    /// text. Without it they come from the first lines, and a later key is refused if `strict`.
    pub(crate) fn from_json_lines(
        blocks: Blocks<'a>,
        again: Option<Blocks<'_>>,
        strict: bool,
        threads: usize,
    ) -> Result<Self> {
        let mut names = keys_in(&Block { bytes: blocks.head().to_vec(), first_line: 1 })?;
        if let Some(mut again) = again {
            let (mut seen, last): (HashSet<String>, _) =
                (names.iter().cloned().collect(), names.pop());
            let add = |keys: &mut Vec<String>| {
                names.extend(keys.drain(..).filter(|key| seen.insert(key.clone())));
                check_width(names.len())
            };
            let find = |block: &mut Block, keys: &mut _| keys_in(block).map(|found| *keys = found);
            pipeline::run(threads, |block| again.next(block), find, add)?;
            names.extend(last);
        }
        let places: HashMap<String, usize> = names.iter().cloned().zip(0..).collect();
        let schema = Schema::new(names);
        let names = schema.names.clone();
        Ok(Self::from_lines(schema, blocks, move |block, wanted| {
            let text = as_text(&block.bytes, block.first_line)?;
            let mut cells: Vec<Vec<(usize, Json<'_>)>> = vec![Vec::new(); wanted.len()];
            let mut lines = Vec::new();
            for (line, text) in records(text, block.first_line) {
                for_each_cell(text, line, &mut |key, value| match places.get(key) {
                    Some(&column) => {
                        cells[column].extend(wanted[column].then_some((lines.len(), value)));
                        Ok(())
                    }
                    None if strict && !matches!(value, Json::Null) => Err(invalid!(
                        "the key {} is not in the first lines; give a file, not a pipe",
                        quoted(key)
                    )),
                    None => Ok(()),
                })?;
                lines.push(line);
            }
            let columns = cells.iter().zip(wanted).zip(&*names).map(|((cells, wanted), name)| {
                if *wanted { column(cells, &lines, name) } else { Ok(Column::default()) }
            });
            Ok(Frame::piece(columns.collect::<Result<_>>()?, lines))
        }))
    }
}

/// The keys in the order in which they appear, but with the first line's last key last.
fn keys_in(block: &Block) -> Result<Vec<String>> {
    let (mut keys, mut seen, mut last) = (Vec::new(), HashSet::default(), None);
    for (line, text) in records(as_text(&block.bytes, block.first_line)?, block.first_line) {
        for_each_cell(text, line, &mut |key, _| {
            if !seen.contains(key) {
                seen.insert(key.to_owned());
                keys.push(key.to_owned());
            }
            check_width(keys.len())
        })?;
        last = last.or(keys.len().checked_sub(1));
    }
    keys[last.unwrap_or(0)..].rotate_left(usize::from(last.is_some()));
    Ok(keys)
}

/// Every row has a cell for every key, so keys that are really data would take all the memory.
fn check_width(keys: usize) -> Result<()> {
    if keys <= limits::JSON_KEYS {
        return Ok(());
    }
    Err(invalid!("JSON Lines may have {} different keys at most", limits::JSON_KEYS))
}

type Visit<'v, 'a> = &'v mut dyn FnMut(&str, Json<'a>) -> Result<()>;

/// Visits a line's values; one inside an object has a name such as `user.age`.
fn for_each_cell<'a>(text: &'a str, line: u64, visit: Visit<'_, 'a>) -> Result<()> {
    fn walk<'a>(
        prefix: &str,
        entries: Vec<(Json<'a>, Json<'a>)>,
        visit: Visit<'_, 'a>,
    ) -> Result<()> {
        for (key, value) in entries {
            let Json::Text(key) = key else { continue };
            let name = if prefix.is_empty() { key } else { format!("{prefix}.{key}").into() };
            match value {
                Json::Object(entries) => walk(&name, entries, visit)?,
                value => visit(&name, value)?,
            }
        }
        Ok(())
    }
    let parsed = serde_json::from_str(text).or_else(|error| {
        // Python writes a missing number as NaN, which JSON does not have.
        let mended = text.replace(": NaN", ": null").replace(":NaN", ":null");
        serde_json::from_str(&mended).map(Json::into_owned).map_err(|_| error)
    });
    match parsed {
        Ok(Json::Object(entries)) => walk("", entries, visit),
        Ok(_) => Err(invalid!("each line must be a JSON object")),
        Err(error) => {
            let reason = error.to_string().replace("at line 1 column", "at character");
            Err(invalid!("this is not JSON: {reason}"))
        }
    }
    .map_err(|error| error.at(line))
}

/// A column from the `cells` that its rows have. Mixed types are read as a text file's would be.
fn column(cells: &[(usize, Json<'_>)], lines: &[u64], name: &str) -> Result<Column> {
    let mut rows = vec![&Json::Null; lines.len()];
    cells.iter().for_each(|(row, value)| rows[*row] = value);
    if let Some(row) = rows.iter().position(|value| matches!(value, Json::OtherList)) {
        let what =
            "a list of something other than numbers, which is neither a feature nor one label";
        return Err(
            invalid!("{} holds {what}; leave it out with --ignore", quoted(name)).at(lines[row])
        );
    }
    fn all<'a, 'b, T>(
        rows: &[&'b Json<'a>],
        read: fn(&'b Json<'a>) -> Option<T>,
    ) -> Option<Vec<Option<T>>> {
        let cell = |&value: &&'b Json<'a>| {
            if matches!(value, Json::Null) { Some(None) } else { read(value).map(Some) }
        };
        rows.iter().map(cell).collect()
    }
    Ok(
        if let Some(numbers) = all(&rows, |v| if let Json::Number(x) = v { Some(*x) } else { None })
        {
            Column::Numbers(numbers.into_iter().map(|number| number.unwrap_or(f64::NAN)).collect())
        } else if let Some(texts) =
            all(&rows, |v| if let Json::Text(x) = v { Some(x) } else { None })
        {
            Column::Strings(texts.into_iter().collect())
        } else if let Some(lists) =
            all(&rows, |v| if let Json::Numbers(x) = v { Some(x) } else { None })
        {
            Column::Lists(Lists::new(
                lists.into_iter().map(|list| list.into_iter().flatten().copied()),
            ))
        } else {
            Column::Text(rows.iter().map(|value| value.spelt()).collect())
        },
    )
}

impl Json<'_> {
    fn spelt(&self) -> Cow<'_, str> {
        match self {
            Self::Boolean(flag) => if *flag { "true" } else { "false" }.into(),
            Self::Number(number) => number.to_string().into(),
            Self::Wide(number) => number.to_string().into(),
            Self::Text(text) => text.as_ref().into(),
            Self::Numbers(list) => format!("{list:?}").into(),
            Self::Null | Self::OtherList | Self::Object(_) => "".into(),
        }
    }

    fn into_owned<'b>(self) -> Json<'b> {
        match self {
            Self::Null => Json::Null,
            Self::Boolean(flag) => Json::Boolean(flag),
            Self::Number(number) => Json::Number(number),
            Self::Wide(number) => Json::Wide(number),
            Self::Text(text) => Json::Text(text.into_owned().into()),
            Self::Numbers(list) => Json::Numbers(list),
            Self::OtherList => Json::OtherList,
            Self::Object(entries) => Json::Object(
                entries
                    .into_iter()
                    .map(|(key, value)| (key.into_owned(), value.into_owned()))
                    .collect(),
            ),
        }
    }

    fn whole(number: i128) -> Self {
        if number.abs() >> 53 == 0 { Self::Number(number as f64) } else { Self::Wide(number) }
    }
}

impl<'a> Deserialize<'a> for Json<'a> {
    fn deserialize<D: Deserializer<'a>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(AnyValue)
    }
}

struct AnyValue;

impl<'a> Visitor<'a> for AnyValue {
    type Value = Json<'a>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_unit<E>(self) -> Result<Json<'a>, E> {
        Ok(Json::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Json<'a>, E> {
        Ok(Json::Boolean(flag))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Json<'a>, E> {
        Ok(Json::whole(number.into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Json<'a>, E> {
        Ok(Json::whole(number.into()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Json<'a>, E> {
        Ok(Json::Number(number))
    }

    fn visit_borrowed_str<E>(self, text: &'a str) -> Result<Json<'a>, E> {
        Ok(Json::Text(text.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Json<'a>, E> {
        Ok(Json::Text(text.to_owned().into()))
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut items: A) -> Result<Json<'a>, A::Error> {
        let (mut numbers, mut all_numbers) = (Vec::new(), true);
        while let Some(item) = items.next_element()? {
            match item {
                Json::Number(number) => numbers.push(number),
                Json::Wide(number) => numbers.push(number as f64),
                Json::Null => numbers.push(f64::NAN),
                _ => all_numbers = false,
            }
        }
        Ok(if all_numbers { Json::Numbers(numbers) } else { Json::OtherList })
    }

    fn visit_map<A: MapAccess<'a>>(self, mut object: A) -> Result<Json<'a>, A::Error> {
        let mut entries = Vec::with_capacity(16);
        while let Some(entry) = object.next_entry()? {
            entries.push(entry);
        }
        Ok(Json::Object(entries))
    }
}
