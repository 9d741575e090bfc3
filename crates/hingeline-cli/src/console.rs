//! Results go to standard output or a file; notes go to standard error. Nothing here panics.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Result, ensure};
use hingeline_io::OutputFile;
use same_file::Handle;

/// Prints a line of results. A closed pipe is an error, which `run` ends on quietly.
macro_rules! out {
    ($($argument:tt)*) => {{
        use std::io::Write as _;
        writeln!(std::io::stdout(), $($argument)*)
    }};
}
pub(crate) use out;

/// Prints a line on standard error, if it can.
macro_rules! note {
    ($($argument:tt)*) => {{
        use std::io::Write as _;
        let _ = writeln!(std::io::stderr(), $($argument)*);
    }};
}
pub(crate) use note;

pub fn print_notes(notes: &[String]) {
    notes.iter().for_each(|text| note!("note: {text}"));
}

/// Starts an output file, unless it is one of the `inputs` under any name.
pub fn create(path: &Path, inputs: &[&Path]) -> Result<OutputFile> {
    ensure!(path != Path::new("-"), "this output needs a file; /dev/stdout is standard output");
    // Opening a named pipe to compare it would wait for a writer.
    let handle = |path: &Path| path.is_file().then(|| Handle::from_path(path).ok()).flatten();
    if let Some(output) = handle(path) {
        for &input in inputs {
            let input = if input == Path::new("-") { Handle::stdin().ok() } else { handle(input) };
            let shown = path.display();
            ensure!(
                input.as_ref() != Some(&output),
                "{shown} is an input; it will not be overwritten"
            );
        }
    }
    Ok(OutputFile::create(path)?)
}

/// Where results go: a file if one is named, or else standard output.
pub enum Destination {
    File(OutputFile),
    Stdout(io::Stdout),
}

impl Destination {
    pub fn open(path: Option<&Path>, inputs: &[&Path]) -> Result<Self> {
        match path.filter(|&path| path != Path::new("-") && path != Path::new("/dev/stdout")) {
            Some(path) => create(path, inputs).map(Self::File),
            None => Ok(Self::Stdout(io::stdout())),
        }
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::File(file) => file.write_all(bytes),
            Self::Stdout(stdout) => stdout.write_all(bytes),
        }
    }

    pub fn finish(self) -> Result<()> {
        match self {
            Self::File(file) => Ok(file.commit()?),
            Self::Stdout(mut stdout) => Ok(stdout.flush()?),
        }
    }
}

/// A user's text with its control characters escaped, so that it cannot steer the terminal.
pub fn printable(text: &str) -> String {
    let shown = |c: char| if c.is_control() { c.escape_default().collect() } else { c.to_string() };
    text.chars().map(shown).collect()
}

/// Prints rows of cells in columns. The first `left` columns are flush left, the others right.
pub fn print_table(rows: &[Vec<String>], left: usize) -> io::Result<()> {
    let rows: Vec<Vec<String>> =
        rows.iter().map(|row| row.iter().map(|cell| printable(cell)).collect()).collect();
    let width =
        |j| rows.iter().flat_map(|row| row.get(j)).map(|c: &String| c.chars().count()).max();
    let widths: Vec<usize> = (0..).map_while(width).collect();
    rows.iter().try_for_each(|row| {
        let cells = row.iter().zip(&widths).enumerate().map(|(j, (cell, &width))| match j < left {
            true => format!("{cell:width$}"),
            false => format!("{cell:>width$}"),
        });
        out!("{}", cells.collect::<Vec<_>>().join("  ").trim_end())
    })
}

/// `value` to `digits` significant digits, as C's `%g` writes it.
pub fn significant(value: f64, digits: usize) -> String {
    let scientific = format!("{value:.*e}", digits - 1);
    let Some((mantissa, power)) = scientific.split_once('e') else { return scientific };
    let power: i32 = power.parse().unwrap_or(0);
    let trimmed = |text: &str| match text.contains('.') {
        true => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => text.to_owned(),
    };
    if (-4..digits as i32).contains(&power) {
        trimmed(&format!("{value:.*}", (digits as i32 - 1 - power) as usize))
    } else {
        format!("{}e{power:+03}", trimmed(mantissa))
    }
}

#[cfg(test)]
mod tests {
    use super::significant;

    #[test]
    fn significant_digits_are_those_of_printf() {
        let values = [0.0, 100.0, 84.444_444, -0.000_123_456_78, 1.5e-5, 999_999.5, 1e100];
        let expected = ["0", "100", "84.4444", "-0.000123457", "1.5e-05", "1e+06", "1e+100"];
        assert_eq!(values.map(|value| significant(value, 6)), expected);
    }
}
