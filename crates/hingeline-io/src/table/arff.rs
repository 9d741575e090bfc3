//! Weka's ARFF, with dense or sparse rows.

use std::borrow::Cow;

use foldhash::HashSet;

use super::{Declared, Schema, TableSource};
use crate::column::Sparse;
use crate::error::{invalid, quoted};
use crate::frame::Spelling;
use crate::text::{Block, Blocks, as_text, numbered_lines};
use crate::{Column, DateOrder, Decimal, Frame, ReadOptions, Result, limits};

struct Attribute {
    name: String,
    kind: Kind,
}

enum Kind {
    /// Also the nominal `{0,1}`, which is how sparse files hold words.
    Numeric,
    Nominal {
        /// What a sparse row leaves out.
        first: String,
        values: HashSet<String>,
        /// Whether all are whole numbers, which they then are as labels too.
        numbered: bool,
    },
    String,
    Date(Option<DateOrder>),
}

/// A value, or `None` for `?`.
type Value<'a> = Option<Cow<'a, str>>;

pub(crate) fn is_arff(head: &[u8]) -> bool {
    let mut lines = head.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    let first = lines.find(|line| !line.is_empty() && !line.starts_with(b"%"));
    first.is_some_and(|line| keyword(&String::from_utf8_lossy(line), "@relation").is_some())
}

/// What follows `word`, in any letter case, at the start of `line`.
fn keyword<'a>(line: &'a str, word: &str) -> Option<&'a str> {
    let (start, rest) = line.split_at_checked(word.len())?;
    (start.eq_ignore_ascii_case(word) && !rest.starts_with(char::is_alphanumeric))
        .then(|| rest.trim())
}

impl<'a> TableSource<'a> {
    pub(crate) fn from_arff(mut blocks: Blocks<'a>, options: &ReadOptions) -> Result<Self> {
        let attributes = read_header(&mut blocks)?;
        let mut schema = Schema::new(attributes.iter().map(|one| one.name.clone()).collect());
        let mut spellings = Vec::new();
        for (declared, attribute) in schema.declared.iter_mut().zip(&attributes) {
            let mut date_order = options.date_order;
            match attribute.kind {
                Kind::Nominal { .. } => *declared = Declared::Category,
                Kind::Date(order) => date_order = order.or(date_order),
                Kind::Numeric | Kind::String => {}
            }
            spellings.push(Spelling { decimal: Some(Decimal::Point), date_order, by_hand: false });
        }
        schema.spellings = Some(spellings.into());
        Ok(Self::from_lines(schema, blocks, move |block, wanted| parse(block, &attributes, wanted)))
    }
}

fn read_header(blocks: &mut Blocks<'_>) -> Result<Vec<Attribute>> {
    let (mut attributes, mut block) = (Vec::new(), Block::default());
    while blocks.next(&mut block)? {
        for (line, text) in
            numbered_lines(as_text(&block.bytes, block.first_line)?, block.first_line)
        {
            if let Some(declaration) = keyword(text, "@attribute") {
                attributes.push(attribute(declaration).map_err(|error| error.at(line))?);
            } else if keyword(text, "@data").is_some() && !attributes.is_empty() {
                blocks.put_back(&block, line + 1);
                return Ok(attributes);
            } else if !text.starts_with('%') && keyword(text, "@relation").is_none() {
                return Err(invalid!("ARFF has @attribute lines here, and then @data").at(line));
            }
            if attributes.len() > limits::COLUMNS {
                return Err(invalid!("a table may have {} columns at most", limits::COLUMNS));
            }
        }
    }
    Err(invalid!("this ARFF file has no @data line"))
}

fn attribute(mut rest: &str) -> Result<Attribute> {
    let name =
        value(&mut rest, |c| c.is_whitespace() || c == '{')?.unwrap_or("?".into()).into_owned();
    let is = |word| keyword(rest, word);
    let kind = if let Some(mut list) = rest.strip_prefix('{') {
        let values: Vec<String> =
            values(&mut list)?.into_iter().flatten().map(Cow::into_owned).collect();
        if !list.starts_with('}') {
            return Err(invalid!(
                "the values of {} do not end with a brace on this line",
                quoted(&name)
            ));
        }
        let numbered =
            values.iter().all(|value| value.parse::<i64>().is_ok_and(|n| n.to_string() == *value));
        match values.first().cloned().unwrap_or_default() {
            _ if values == ["0", "1"] => Kind::Numeric,
            first => Kind::Nominal { first, values: values.into_iter().collect(), numbered },
        }
    } else if ["numeric", "real", "integer"].into_iter().any(|word| is(word).is_some()) {
        Kind::Numeric
    } else if is("string").is_some() {
        Kind::String
    } else if let Some(format) = is("date") {
        Kind::Date(match format.trim_start_matches(['"', '\'']).chars().next() {
            Some('d') => Some(DateOrder::DayFirst),
            Some('M') => Some(DateOrder::MonthFirst),
            _ => None,
        })
    } else {
        let (name, kind) = (quoted(&name), quoted(rest));
        return Err(invalid!(
            "{name} has the type {kind}; only numeric, nominal, string and date are read"
        ));
    };
    Ok(Attribute { name, kind })
}

/// Takes a value from `rest`, and the blanks around it. Unless quoted, it stops where it `ends`.
fn value<'a>(rest: &mut &'a str, ends: fn(char) -> bool) -> Result<Value<'a>> {
    let text = rest.trim_start();
    let Some(quote) = text.chars().next().filter(|c| matches!(c, '\'' | '"')) else {
        let (bare, after) = text.split_at(text.find(ends).unwrap_or(text.len()));
        *rest = after.trim_start();
        return Ok(Some(bare.trim_end().into()).filter(|bare| bare != "?"));
    };
    let (mut inside, mut characters) = (String::new(), text[1..].chars());
    loop {
        match characters
            .next()
            .ok_or_else(|| invalid!("a quote opens a value here and never closes"))?
        {
            '\\' => inside.extend(characters.next().map(|escaped| match escaped {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                other => other,
            })),
            character if character == quote => break,
            character => inside.push(character),
        }
    }
    *rest = characters.as_str().trim_start();
    Ok(Some(inside.into()))
}

/// Takes values with commas or tabs between them, up to a closing brace or a comment.
fn values<'a>(rest: &mut &'a str) -> Result<Vec<Value<'a>>> {
    let mut values = Vec::new();
    loop {
        values.push(value(rest, |c| matches!(c, ',' | '\t' | '}' | '%'))?);
        match rest.strip_prefix(',') {
            Some(after) if !after.trim().is_empty() => *rest = after,
            Some(_) => return Ok(values),
            None if rest.is_empty() || rest.starts_with(['}', '%']) => return Ok(values),
            None => {}
        }
    }
}

/// A row's values, each with its attribute's place, in increasing order.
fn row(mut rest: &str, width: usize) -> Result<Vec<(usize, Value<'_>)>> {
    let Some(inside) = rest.strip_prefix('{') else {
        let values = values(&mut rest)?;
        if values.len() != width {
            return Err(invalid!(
                "this row has {} value(s), but there are {width} attributes",
                values.len()
            ));
        }
        return Ok(values.into_iter().enumerate().collect());
    };
    let mut entries: Vec<(usize, Value<'_>)> = Vec::new();
    rest = inside.trim_start();
    while !rest.starts_with('}') {
        let index = value(&mut rest, char::is_whitespace)?.and_then(|index| index.parse().ok());
        let index = index.filter(|&index| index < width).ok_or_else(|| {
            invalid!(
                "a sparse row has pairs of an index below {width} and a value, and then a brace"
            )
        })?;
        entries.push((index, value(&mut rest, |c| c == ',' || c == '}')?));
        rest = rest.strip_prefix(',').unwrap_or(rest).trim_start();
    }
    entries.sort_by_key(|entry| entry.0);
    if let Some([(index, _), _]) = entries.array_windows().find(|[a, b]| a.0 == b.0) {
        return Err(invalid!("this row has the index {index} twice"));
    } else if !matches!(rest[1..].trim_start().chars().next(), None | Some('%')) {
        return Err(invalid!("a row's own weight is not read; make it an attribute, for --weight"));
    }
    Ok(entries)
}

fn parse(block: &Block, attributes: &[Attribute], wanted: &[bool]) -> Result<Frame> {
    let text = as_text(&block.bytes, block.first_line)?;
    let (mut cells, mut lines, mut is_sparse) = (vec![Vec::new(); wanted.len()], Vec::new(), false);
    for (line, text) in
        numbered_lines(text, block.first_line).filter(|line| !line.1.starts_with('%'))
    {
        is_sparse |= text.starts_with('{');
        for (column, value) in row(text, wanted.len()).map_err(|error| error.at(line))? {
            cells[column].extend(wanted[column].then_some((lines.len(), value)));
        }
        lines.push(line);
    }
    let columns = attributes.iter().zip(&cells).zip(wanted).map(|((attribute, cells), wanted)| {
        if *wanted { attribute.column(cells, &lines, is_sparse) } else { Ok(Column::default()) }
    });
    Ok(Frame::piece(columns.collect::<Result<_>>()?, lines))
}

impl Attribute {
    /// The column of the rows on `lines`, from the `cells` that they list.
    fn column(
        &self,
        cells: &[(usize, Value<'_>)],
        lines: &[u64],
        is_sparse: bool,
    ) -> Result<Column> {
        let blame = |row: usize, text: &str, complaint: &str| {
            invalid!("attribute {} has {}, {complaint}", quoted(&self.name), quoted(text))
                .at(lines[row])
        };
        let texts = |omitted| {
            let mut texts = vec![omitted; lines.len()];
            cells.iter().for_each(|(row, value)| texts[*row] = value.as_deref());
            texts.into_iter()
        };
        Ok(match &self.kind {
            Kind::Numeric => {
                let number = |(row, value): &(usize, Value<'_>)| match value.as_deref() {
                    None | Some("") => Ok(f64::NAN),
                    Some(text) => fast_float2::parse(text)
                        .map_err(|_| blame(*row, text, "which is not a number")),
                };
                let values = cells.iter().map(number).collect::<Result<_>>()?;
                if !is_sparse {
                    return Ok(Column::Numbers(values));
                }
                let listed = cells.iter().map(|cell| cell.0 as u32).collect();
                Column::Sparse(Sparse { rows: lines.len(), listed, values })
            }
            Kind::Nominal { first, values, numbered } => {
                let mut given =
                    cells.iter().filter_map(|(row, value)| Some((*row, value.as_deref()?)));
                if let Some((row, text)) = given.find(|(_, text)| !values.contains(*text)) {
                    return Err(blame(row, text, "which is not among its declared values"));
                }
                match numbered {
                    true => Column::Text(
                        texts(Some(first.as_str())).map(Option::unwrap_or_default).collect(),
                    ),
                    false => Column::Strings(texts(Some(first.as_str())).collect()),
                }
            }
            Kind::String => Column::Strings(texts(None).collect()),
            Kind::Date(_) => Column::Text(texts(None).map(Option::unwrap_or_default).collect()),
        })
    }
}
