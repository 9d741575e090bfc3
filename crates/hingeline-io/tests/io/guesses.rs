//! What is worked out about a text table must lose no row and no column of measurements.

use hingeline_io::{Dataset, ReadOptions, SavedModel};

use crate::{assert_refused, dense, file, model_for, read, read_with};

fn table(header: &str, rows: usize, row: impl FnMut(usize) -> String) -> String {
    let lines = [header.to_owned()].into_iter().chain((0..rows).map(row));
    lines.filter(|line| !line.is_empty()).map(|line| line + "\n").collect()
}

fn names(dataset: &Dataset) -> Vec<String> {
    model_for(dataset).feature_names()
}

fn predicted_rows(saved: &SavedModel, content: &str) -> hingeline_io::Result<usize> {
    let (options, mut total) = (ReadOptions::default(), 0);
    let add = |rows| {
        total += rows;
        Ok(())
    };
    saved.for_each_batch(file(content).path(), &options, &[], |x, _| Ok(x.rows()), add)?;
    Ok(total)
}

#[test]
fn an_accountants_negatives_are_negative() {
    for (spelt, value) in [
        ("(12.50)", -12.5),
        ("12.50-", -12.5),
        ("($1,212.50)", -1212.5),
        ("$(12.50)", -12.5),
        ("$ (12.50) ", -12.5),
        ("12.50- €", -12.5),
        ("(.5)", -0.5),
        ("(12%)", -0.12),
        ("– 3", -3.0),
        ("$ -", 0.0),
    ] {
        let dataset = read(format!("x,y\n1.25,a\n\"{spelt}\",b\n")).unwrap();
        assert_eq!(dense(dataset.matrix()), [[1.25], [value]], "{spelt}");
    }
    let german = read("x;y\n(1.212,50);a\n3,5-;b\n").unwrap();
    assert_eq!(dense(german.matrix()), [[-1212.5], [-3.5]]);
    assert_eq!(read("x,grade\n1,2\n2,2-\n3,2+\n").unwrap().classes.names(), ["2", "2+", "2-"]);
}

#[test]
fn a_column_that_is_mostly_numbers_is_never_dropped() {
    for (odd, every) in [("{}.50 CR", 4), ("<{}.5", 3), ("C{}", 4), ("USD {}.50", 1)] {
        let cell = |row: usize| match row % every {
            0 => odd.replace("{}", &row.to_string()),
            _ if odd == "C{}" => row.to_string(),
            _ => format!("{row}.25"),
        };
        let text = table("amount,x,y", 60, |row| format!("{},1,{}", cell(row), row % 2));
        assert_refused(read(text), &["line 2", "\"amount\"", "--ignore"]);
    }
}

#[test]
fn numbers_that_only_name_the_rows_are_left_out() {
    let mut random = fastrand::Rng::with_seed(0);
    let mut is_kept = |name: &str, cell: &dyn Fn(u64, u64) -> u64| {
        let row = |row| format!("{},{},{}", cell(row as u64, random.u64(..)), row % 7, row / 100);
        let text = table(&format!("{name},x,y"), 200, row);
        let options = ReadOptions { numeric: vec![name.into()], ..ReadOptions::default() };
        assert_eq!(names(&read_with(&text, &options).unwrap()), [name, "x"]);
        let dataset = read(&text).unwrap();
        let is_kept = names(&dataset).len() == 2;
        assert_eq!(dataset.notes.iter().any(|note| note.contains("--numeric")), !is_kept);
        is_kept
    };
    assert!(!is_kept("n", &|row, _| row + 1));
    assert!(!is_kept("n", &|row, _| 5000 - row));
    assert!(!is_kept("n", &|row, _| row * 37 % 200));
    assert!(!is_kept("n", &|row, _| row + row / 10));
    assert!(!is_kept("CustomerId", &|row, _| 7 * row));
    assert!(!is_kept("n", &|_, random| random % 10_u64.pow(18)));
    assert!(!is_kept("n", &|row, _| 10_u64.pow(17) + 3 * row));
    assert!(!is_kept("phone", &|_, random| 2_000_000_000 + random % 7_000_000_000));

    assert!(is_kept("paid", &|row, _| 7 * row));
    assert!(is_kept("revenue", &|_, random| random % 10_u64.pow(11)));
    assert!(is_kept("seconds", &|_, random| 1_700_000_000 + random % 10_000_000));
    assert!(is_kept("store_id", &|row, _| row % 50));
}

#[test]
fn short_rows_are_not_taken_for_a_title() {
    let row = |row: usize| {
        let rest = if row % 100 == 40 { "a,b,c" } else { ",," };
        format!("{},word{},{rest}", ["ham", "spam"][row % 2], row % 9)
    };
    let options = ReadOptions { target: Some("1".into()), ..ReadOptions::default() };
    for above in ["v1,v2,,,", "Messages,,,,\n,,,,\nv1,v2,,,", ""] {
        let text = table(above, 3000, row);
        let dataset = read_with(&text, &options).unwrap();
        assert_eq!(dataset.labels.len(), 3000, "{above}");
        assert_eq!(dataset.notes.len(), usize::from(above.len() > 10), "{:?}", dataset.notes);
        assert_eq!(predicted_rows(&model_for(&dataset), &text).unwrap(), 3000, "{above}");
    }
    // The other way round: only the first rows are short.
    let row =
        |row: usize| format!("k{},w{},{}", row % 2, row % 3, if row < 5 { ",," } else { "a,b,c" });
    assert_eq!(read_with(table("v1,v2,,,", 50, row), &options).unwrap().labels.len(), 50);
}

#[test]
fn a_prediction_is_made_for_every_row() {
    let row =
        |row: usize| format!("a{},b{},c{},{}", row % 2, row % 3, row % 2, ["u", "v"][row % 2]);
    let named = model_for(&read(table("p,q,r,y", 30, row)).unwrap());
    let unnamed = model_for(&read(table("", 30, row)).unwrap());
    for first in [",,,", "a0,,,", "a0,,,\n,b1,,"] {
        let rows = 30 + first.lines().count();
        for saved in [&named, &unnamed] {
            assert_eq!(predicted_rows(saved, &table(first, 30, row)).unwrap(), rows, "{first}");
        }
    }
    assert_refused(predicted_rows(&unnamed, &table("a7,b7,c7,w", 30, row)), &["--no-header"]);

    let one_column =
        model_for(&read(table("word,y", 30, |row| format!("w{0},{0}", row % 2))).unwrap());
    assert_eq!(predicted_rows(&one_column, "word\nw0\nw1, or so\nw1; w0\n").unwrap(), 3);
}

#[test]
fn apostrophes_quote_a_cell_only_if_they_stand_at_both_ends() {
    let dataset = read("'size','y'\n'1.5','good'\n2,'it''s bad, very'\n3,good\n").unwrap();
    assert_eq!(names(&dataset), ["size"]);
    assert_eq!(dataset.classes.names(), ["good", "it's bad, very"]);
    let dataset = read("era,y\n'90s,rockin'\n'80s,'tis so\n'90s,rock\n'80s,rock\n").unwrap();
    assert_eq!(names(&dataset), ["era='80s", "era='90s"]);
    assert_eq!(dataset.classes.names(), ["'tis so", "rock", "rockin'"]);
}

#[test]
fn markup_and_other_separators_may_stand_inside_cells() {
    let tagged = table("<i>a</i>,<b>y</b>", 8, |row| format!("{},<{}>", row % 3, row % 2));
    assert_eq!(names(&read(tagged).unwrap()), ["<i>a</i>"]);
    for inner in [";", "|", "; ", " | "] {
        for header in ["x,tags,y", "x,tags{}more,y", ""] {
            let row =
                |row: usize| format!("{}.5,t{inner}u{},{}", row % 5, row % 2, ["p", "q"][row % 2]);
            let dataset = read(table(&header.replace("{}", inner), 200, row)).unwrap();
            assert_eq!(
                (dataset.matrix().columns(), dataset.labels.len()),
                (3, 200),
                "{inner} {header}"
            );
            assert_eq!(dataset.classes.names(), ["p", "q"]);
        }
    }
    let names_with_commas =
        table("", 20, |row| format!("Smith, J{};{}", row % 2, ["p", "q"][row % 2]));
    assert_eq!(read(names_with_commas).unwrap().classes.names(), ["p", "q"]);
}

#[test]
fn a_format_that_is_not_read_is_named() {
    let zipped = |name: &str| {
        let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.finish().unwrap().into_inner()
    };
    for (content, format) in [
        (&b"MATLAB 5.0 MAT-file, Platform: posix\0\0"[..], "MATLAB"),
        (b"<stata_dta><header><release>118</release>", "Stata"),
        (b"\x72\x02\x01\x00\x03\x00", "Stata"),
        (b"\x80\x05\x95\x10", "pickle"),
        (b"1 | price:.23 sqft:.25\n0 2 'second| price:.18\n", "Vowpal Wabbit"),
        (b"-1 |words the cat sat\n1 |words a dog ran\n", "Vowpal Wabbit"),
        (b"1 |f 1:0.5 2:1\n-1 |f 3:1\n", "Vowpal Wabbit"),
        (b"[\n  {\"x\": 1, \"y\": 2}\n]\n", "JSON"),
        (b"{\n  \"x\": [1, 2]\n}\n", "JSON"),
        (b"<rows>\n<row>1,2</row>\n</rows>\n", "XML"),
        (b"\x07\x01\x02,\x03\n", "binary"),
        (&zipped("data.csv"), "zip archive of \"data.csv\""),
        (&zipped("META-INF/manifest.xml"), "OpenDocument"),
    ] {
        assert_refused(read(content), &[format, "does not read"]);
    }
    assert_eq!(read("1 | 2.5 | a\n2 | 3.5 | b\n").unwrap().labels, [0, 1]);
}
