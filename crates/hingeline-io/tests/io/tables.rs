use hingeline_io::{Classes, Column, Dataset, DateOrder, Decimal, Frame, ReadOptions};
use proptest::prelude::*;

use crate::{assert_refused, dense, model_for, read, read_for, read_with, seeded};

const CLEAN: &str = "\
size,colour,price,kind
1.5,red,1200,cat
2.25,blue,30,dog
-3,red,45.5,cat
4,green,7,dog
5,blue,8,cat
6,red,9,dog
";

fn content(dataset: &Dataset) -> (Vec<Vec<f64>>, Vec<u32>, Classes) {
    (dense(dataset.matrix()), dataset.labels.clone(), dataset.classes.clone())
}

fn each_line(text: &str, change: impl Fn(usize, &str) -> String) -> String {
    text.lines().enumerate().map(|(at, line)| change(at, line) + "\n").collect()
}

/// A table of these cells, with alternating labels.
fn column(cells: &[&str]) -> String {
    let rows =
        cells.iter().zip(["a", "b"].iter().cycle()).map(|(cell, y)| format!("\"{cell}\",{y}\n"));
    "x,y\n".to_owned() + &rows.collect::<String>()
}

fn features_of(cells: &[&str]) -> Vec<Vec<f64>> {
    dense(read(column(cells)).unwrap().matrix())
}

#[test]
fn a_clean_table_has_the_features_that_one_would_write_down() {
    let dataset = read(CLEAN).unwrap();
    let names = ["size", "colour=blue", "colour=green", "colour=red", "price"];
    assert_eq!(model_for(&dataset).feature_names(), names);
    assert_eq!(
        dense(dataset.matrix())[..2],
        [[1.5, 0.0, 0.0, 1.0, 1200.0], [2.25, 1.0, 0.0, 0.0, 30.0]]
    );
    assert_eq!(dataset.labels, [0, 1, 0, 1, 0, 1]);
    assert!(dataset.notes[0].contains("last column, \"kind\""));
}

#[test]
fn the_ways_that_people_save_a_table_all_give_the_clean_one() {
    let body = CLEAN.split_once('\n').unwrap().1;
    let numbered = |name: &str| {
        each_line(CLEAN, |at, line| match at {
            0 => format!("{name}{line}"),
            _ => format!("{},{line}", at - 1),
        })
    };
    let texts = [
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', "   "),
        CLEAN.replace(',', " , "),
        CLEAN.replace(',', ";").replace('.', ",").replace("1200", "1.200"),
        CLEAN.replace(',', ";").replace("45.5", "45,5"),
        CLEAN.replace("1200", "\"$1,200.00\"").replace("-3", "−3"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\n\n  \n"),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replacen("red", "RED", 1).replacen("dog", "dog ", 1),
        CLEAN.replacen("red", "red.", 1).replacen("dog", "dog.", 1),
        CLEAN.trim_end().to_owned(),
        each_line(CLEAN, |_, line| format!("\"{}\"", line.replace(',', "\", \""))),
        format!("\u{feff}{CLEAN}"),
        format!("Pets, 2024\n\n{CLEAN}"),
        format!("Pets,,,\nExported,2024-01-31,,\n,,,\n{CLEAN},,,\n"),
        format!("sep=,\n# a comment\n{CLEAN}"),
        format!("|1x3 Cross validator\n{body}"),
        format!("0,1,2,3\n{body}"),
        format!("0,1,2,kind\n{body}"),
        body.to_owned(),
        numbered(","),
        numbered("Unnamed: 0,"),
        numbered(""),
    ];
    let clean = read(CLEAN).unwrap();
    let saved = model_for(&clean);
    for text in texts {
        let dataset = read(&text).unwrap_or_else(|error| panic!("{error} in\n{text}"));
        assert_eq!(content(&dataset), content(&clean), "{text}");
        let again = read_for(&saved, &text).unwrap_or_else(|error| panic!("{error} in\n{text}"));
        assert_eq!(content(&again), content(&clean), "{text}");
    }
    let utf16: Vec<u8> =
        format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(content(&read(utf16).unwrap()), content(&clean));
}

#[test]
fn an_ambiguity_names_the_option_that_settles_it() {
    let options = ReadOptions::default;
    let latin1 = b"x,y\n1,caf\xe9\n2,tea\n";
    assert_refused(read(latin1), &["line 2", "--encoding"]);
    let dataset = read_with(latin1, &ReadOptions { encoding: Some("latin-1".into()), ..options() });
    assert_eq!(dataset.unwrap().classes.names(), ["café", "tea"]);

    let spectra = format!("400,402,class\n{}", "0.1,0.2,a\n0.3,0.4,b\n".repeat(6));
    assert_refused(read(&spectra), &["line 1", "--header", "--no-header"]);
    let rows =
        |header| read_with(&spectra, &ReadOptions { header, ..options() }).unwrap().labels.len();
    assert_eq!((rows(Some(true)), rows(Some(false))), (12, 13));

    let thousands = column(&["1,234", "5,678"]);
    assert_refused(read(&thousands), &["line 2", "--decimal"]);
    let first = |decimal| {
        dense(read_with(&thousands, &ReadOptions { decimal, ..options() }).unwrap().matrix())[0][0]
    };
    assert_eq!((first(Some(Decimal::Point)), first(Some(Decimal::Comma))), (1234.0, 1.234));

    let dates = column(&["01/02/2024", "01/03/2024"]);
    assert_refused(read(&dates), &["line 2", "--date-order"]);
    let apart = |date_order| {
        dense(read_with(&dates, &ReadOptions { date_order, ..options() }).unwrap().matrix())[1][0]
    };
    assert_eq!((apart(Some(DateOrder::DayFirst)), apart(Some(DateOrder::MonthFirst))), (29.0, 1.0));
}

#[test]
fn slips_are_errors_that_name_the_cell() {
    assert_refused(read(CLEAN.replace("45.5", "4S.5")), &["line 4", "\"price\"", "\"4S.5\""]);
    assert_refused(read(CLEAN.replace("45.5", "inf")), &["line 4", "infinite"]);
    assert_refused(read(CLEAN.replace("4,green,", "4,")), &["line 5", "3 cell(s)"]);
    assert_refused(read(CLEAN.replace("green", "green,1")), &["line 5", "5 cell(s)"]);
    assert_refused(read(CLEAN.replace("green", "\"green")), &["line 5", "quote"]);
    assert_refused(read(CLEAN.replace("blue", "\"blue")), &["line 3", "quote"]);
    assert_refused(read(format!("{CLEAN}Total,,1299.5,6\n")), &["line 8", "totals"]);
    assert_refused(read(column(&["2024-01-31", "2024-02-30", "2024-03-01"])), &["line 3", "date"]);
    assert_refused(read(column(&["31/01/2024", "01/31/2024"])), &["line 3", "day and month"]);
    let lengths: Vec<String> = (0..20).map(|row| format!("{row}.5 mm")).collect();
    assert_refused(
        read(column(&lengths.iter().map(String::as_str).collect::<Vec<_>>())),
        &["line 2", "unit"],
    );
    assert_refused(read("size,kind\n"), &["no rows"]);
    let prices: String = (0..60).map(|row| format!("{},{}.99\n", row % 7, row / 2)).collect();
    assert_refused(read(format!("x,price\n{prices}")), &["continuous", "\"price\"", "--target"]);
}

#[test]
fn missing_cells_take_the_median_or_a_category_of_their_own() {
    let filled =
        [[1.0, 0.0], [3.0, 1.0], [2.0, 0.0], [3.0, 1.0], [4.0, 0.0], [3.0, 1.0], [9.0, 0.0]];
    assert_eq!(features_of(&["1", "NA", "2", "?", "4", "", "9"]), filled);
    assert_eq!(
        features_of(&["None", "NA", "some"]),
        [[1.0, 0.0, 0.0], [0.0, 0.0, 1.0], [0.0, 1.0, 0.0]]
    );
    assert_eq!(features_of(&["TRUE", "no", "Yes"]), [[1.0], [0.0], [1.0]]);
}

#[test]
fn short_codes_keep_their_case_and_scales_stay_categories() {
    assert_eq!(features_of(&["AA", "Aa", "aa"])[0].len(), 3);
    assert_eq!(features_of(&["0", "1", "2", "3+"].repeat(5))[0].len(), 4);
    assert_eq!(features_of(&["café", "cafe\u{301}", "tea"])[0].len(), 2);
}

#[test]
fn numbers_as_categories_are_the_same_in_training_and_after() {
    let options = ReadOptions { categorical: vec!["x".into()], ..ReadOptions::default() };
    for cells in [["7", "007", "8"], ["1.1", "1.10", "2"], ["1.0", "2.5", "-3"]] {
        let training = read_with(column(&cells), &options).unwrap();
        let again = read_for(&model_for(&training), column(&cells)).unwrap();
        assert_eq!(training.matrix().columns(), 3);
        assert_eq!((content(&again), again.notes), (content(&training), Vec::new()));
    }
}

#[test]
fn a_date_is_the_same_days_in_any_spelling() {
    let expected = [[0.0], [30.5]];
    for dates in [
        ["2024-01-31", "2024-03-01T12:00:00Z"],
        ["2024/1/31 00:00", "2024/3/1 12:00:00.000+01:00"],
        ["2024-01-31T00:00+02:00", "2024-03-01 05:00:00 -0500"],
        ["31/01/2024", "01/03/2024 12:00"],
        ["1/31/24 12:00 AM", "3/1/24 12:00 PM"],
        ["31.01.2024", "1.3.2024 12:00"],
        ["31-JAN-24", "Fri, 1 Mar 2024 12:00:00 GMT"],
        ["January 31st, 2024", "March 1, 2024 12:00"],
    ] {
        assert_eq!(features_of(&dates), expected, "{dates:?}");
    }
}

#[test]
fn options_choose_the_columns_and_ids_are_left_out() {
    let row =
        |row: usize| format!("u{row},{},{},{row},{}\n", ["a", "b", ""][row % 3], row % 2, row % 4);
    let table = format!("id,y,zip,note,w\n{}", (0..30).map(row).collect::<String>());
    let options = ReadOptions {
        target: Some("Y".into()),
        weight: Some("5".into()),
        ignore: vec!["note".into()],
        categorical: vec!["zip".into()],
        ..ReadOptions::default()
    };
    let dataset = read_with(&table, &options).unwrap();
    assert_eq!(model_for(&dataset).feature_names(), ["zip=0", "zip=1"]);
    assert!(dataset.treatments[0].1.contains("id"));
    assert_eq!(dataset.weights.unwrap()[..4], [0.0, 1.0, 3.0, 0.0]);
    assert_eq!(dataset.notes, ["skipped 10 row(s) with no label"]);
    let misnamed = ReadOptions { target: Some("why".into()), ..options };
    assert_refused(read_with(&table, &misnamed), &["\"why\"", "\"zip\""]);
}

#[test]
fn many_categories_are_stored_sparse() {
    assert!(!read(CLEAN.replace("green", "red")).unwrap().matrix().is_sparse());
    assert!(read(column(&["a", "b", "c", "d", "e"].repeat(3))).unwrap().matrix().is_sparse());
}

#[test]
fn new_data_are_matched_by_name() {
    let saved = model_for(&read(CLEAN).unwrap());
    let test =
        read_for(&saved, "Kind,PRICE,extra,colour,size\ndog,2,x,Blue,1\ncat,,x,pink,3\n").unwrap();
    assert_eq!(dense(test.matrix()), [[1.0, 1.0, 0.0, 0.0, 2.0], [3.0, 0.0, 0.0, 0.0, 19.5]]);
    assert_eq!(test.labels, [1, 0]);
    assert!(test.notes[0].contains("1 cell(s) in column \"colour\""), "{:?}", test.notes);

    assert_refused(read_for(&saved, "size,colour,kind\n1,red,cat\n"), &["needs", "\"price\""]);
    assert_refused(
        read_for(&saved, CLEAN.replace("cat", "eel").replace("dog", "elk")),
        &["\"eel\"", "match"],
    );
    let respelt = read_for(&saved, CLEAN.replace("cat", "cat.").replace("dog", "dog.")).unwrap();
    assert_eq!(respelt.labels, [0, 1, 0, 1, 0, 1]);
    assert!(respelt.notes[0].contains("\"cat.\", \"dog.\" do not match"), "{:?}", respelt.notes);
    assert_refused(read_for(&saved, "1 1:1 2:1\n"), &["not a table"]);
    let one_new_class = read_for(&saved, CLEAN.replacen("dog", "eel", 1)).unwrap();
    assert_eq!(one_new_class.data().unwrap().rows().collect::<Vec<_>>(), [0, 2, 3, 4, 5]);
}

#[test]
fn a_frame_in_memory_is_encoded_like_a_file() {
    let frame = Frame::new(vec![
        ("price".into(), Column::Numbers(vec![2.0, f64::NAN])),
        ("colour".into(), Column::Text(["blue", ""].into_iter().collect())),
        ("size".into(), Column::Text(["1", "3"].into_iter().collect())),
    ]);
    let (matrix, notes) = model_for(&read(CLEAN).unwrap()).encode(&frame.unwrap()).unwrap();
    assert_eq!(dense(matrix.view()), [[1.0, 1.0, 0.0, 0.0, 2.0], [3.0, 0.0, 0.0, 0.0, 19.5]]);
    assert_eq!(notes.len(), 2);
}

proptest! {
    #![proptest_config(seeded(6))]

    #[test]
    fn quoted_cells_survive_the_cuts_between_blocks(inside in "[a,\"\n;]{0,12}", padding in 0..40_usize) {
        let label = format!("<{inside}{}>", "x".repeat(padding));
        let quoted = label.replace('"', "\"\"");
        let rows: String = (0..15_000).map(|row| format!("{row},\"{quoted}\"\n{row},5\" disk\n")).collect();
        let dataset = read(format!("x,y\n{rows}")).unwrap();
        prop_assert_eq!(dataset.classes.names(), ["5\" disk", &label]);
        prop_assert!(dense(dataset.matrix()).iter().zip(0..).all(|(row, at)| row[0] == f64::from(at / 2)));
        prop_assert_eq!(dataset.labels.len(), 30_000);
    }
}
