use std::fmt::Write as _;
use std::io::{Read, Write};

use hingeline::ValuesBuf;
use hingeline_io::{Classes, Inputs, read_libsvm};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;

use crate::{assert_refused, dense, model_for, read, read_for, seeded};

#[test]
fn comments_query_ids_blank_lines_and_empty_rows_are_read() {
    let text = "\u{feff}# title\r\n1 qid:7 1:2 # a:b\r\n\r\n-1\r\n  +1\t3:.5   2:1e1 \r\n-1 1:3";
    let dataset = read(text).unwrap();
    let rows = [[2.0, 0.0, 0.0], [0.0, 0.0, 0.0], [0.0, 10.0, 0.5], [3.0, 0.0, 0.0]];
    assert_eq!(dense(dataset.matrix()), rows);
    assert_eq!(dataset.classes, Classes::Integers(vec![-1, 1]));
    assert_eq!(dataset.labels, [1, 0, 1, 0]);
    assert_eq!(read_libsvm(text.as_bytes(), None, 1).unwrap().query_ids, [7]);
    assert_eq!(dense(read(text.replace("\r\n", "\r")).unwrap().matrix()), rows);
}

#[test]
fn labels_keep_their_type_and_are_sorted() {
    let classes = |labels: &[&str]| {
        read(labels.iter().map(|label| format!("{label} 1:1\n")).collect::<String>())
            .unwrap()
            .classes
    };
    assert_eq!(classes(&["dog", "cat"]), Classes::Text(vec!["cat".into(), "dog".into()]));
    assert_eq!(classes(&["4", "-3", "10", "0"]), Classes::Integers(vec![-3, 0, 4, 10]));
    assert_eq!(classes(&["1.7", "1.2"]), Classes::Floats(vec![1.2, 1.7]));
    assert_eq!(classes(&["+1", "1", "1.0", "-0", "0"]), Classes::Integers(vec![0, 1]));
    assert_eq!(classes(&["True", "false"]), Classes::Booleans(vec![false, true]));
    let large = ["9007199254740993", "9007199254740992"];
    assert_eq!(classes(&large).count(), 2);
}

#[test]
fn errors_name_the_line_and_the_cause() {
    for (line, cause) in [
        ("1 1:nan", "finite"),
        ("1 1:1e999", "finite"),
        ("1 1:2 3", "index:value"),
        ("1 4294967297:1", "limit"),
        ("1 4000000000:1", "limit"),
        ("1 -1:1", "whole number"),
        ("1 1:2x", "not a number"),
        ("1 1:", "not a number"),
        ("1 2:1 2:3", "twice"),
        ("1,2 1:1", "one label"),
        ("1:1 2:1", "no label"),
    ] {
        assert_refused(read(format!("0 1:1\n\n{line}\n1 1:1\n")), &["line 3", cause]);
    }
    assert_refused(read(""), &["no rows"]);
    assert_refused(read("1 1:1\n+1 1:2\n"), &["two classes"]);
    let measurements: String = (0..50).map(|row| format!("{row}.5 1:1\n")).collect();
    assert_refused(read(measurements), &["continuous"]);
}

#[test]
fn the_first_error_of_a_long_file_is_the_one_reported() {
    let good = "1 1:0.5 20:1 300:2\n".repeat(60_000);
    assert_refused(read(format!("{good}0 x\n{good}0 y\n")), &["line 60001", "\"x\""]);
}

#[test]
fn the_index_base_is_the_models() {
    let training = read("1 0:1 2:1\n0 1:1\n").unwrap();
    assert_eq!(training.inputs, Inputs::Indices { base: 0 });
    let test = read_for(&model_for(&training), "1 1:1 2:1\n").unwrap();
    assert_eq!(dense(test.matrix()), [[0.0, 1.0, 1.0]]);
}

#[test]
fn unknown_features_are_dropped_with_a_note() {
    let saved = model_for(&read("1 1:1 3:1\n0 2:1\n").unwrap());
    let test = read_for(&saved, "1 1:1\n1 0:7 1:1 4:5\n").unwrap();
    assert_eq!(dense(test.matrix()), [[1.0, 0.0, 0.0]; 2]);
    assert!(test.notes[0].contains("2 value(s)"), "{:?}", test.notes);
}

#[test]
fn a_late_value_that_needs_f64_changes_no_number() {
    let dataset = read("0 1:0.5\n".repeat(100_000) + "1 1:1700000000.1\n").unwrap();
    let rows = dense(dataset.matrix());
    assert_eq!((rows[0][0], rows[100_000][0]), (0.5, 1_700_000_000.1));
}

fn compressed(text: &str) -> [Vec<u8>; 4] {
    let text = text.as_bytes();
    let all = |mut encoder: Box<dyn Read + '_>| {
        let mut bytes = Vec::new();
        encoder.read_to_end(&mut bytes).unwrap();
        bytes
    };
    [
        all(Box::new(flate2::read::GzEncoder::new(text, flate2::Compression::fast()))),
        all(Box::new(bzip2::read::BzEncoder::new(text, bzip2::Compression::fast()))),
        all(Box::new(liblzma::read::XzEncoder::new(text, 0))),
        zstd::encode_all(text, 1).unwrap(),
    ]
}

#[test]
fn compressed_files_are_read_to_their_last_stream_and_refused_if_cut() {
    for (first, second) in compressed("1 1:2\n").into_iter().zip(compressed("0 2:3\n")) {
        let joined = [first, second].concat();
        assert_eq!(dense(read(&joined).unwrap().matrix()), [[2.0, 0.0], [0.0, 3.0]]);
        assert!(read(&joined[..joined.len() - 3]).is_err());
    }
}

#[test]
fn endless_input_is_refused() {
    assert_refused(read_libsvm(std::io::repeat(b'1'), None, 1), &["line 1", "limit"]);

    let mut frame = zstd::Encoder::new(Vec::new(), 1).unwrap();
    frame.write_all(format!("#{}\n", "x".repeat(1 << 22)).as_bytes()).unwrap();
    let bomb = frame.finish().unwrap().repeat(10_000);
    assert_refused(read_libsvm(bomb.as_slice(), None, 1), &["expands"]);
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn what_is_written_is_read_back_exactly(
        rows in vec(btree_map(
            (0..28_u32, any::<u32>()).prop_map(|(bits, index)| index % (2 << bits)),
            prop_oneof![-1e50..1e50, -1.0..1.0, (0..12).prop_map(f64::from)],
            0..8,
        ), 1..20),
        threads in 1..3_usize,
    ) {
        let mut text = String::new();
        for row in &rows {
            text += "1";
            row.iter().for_each(|(index, value)| write!(text, " {index}:{value}").unwrap());
            text += "\n";
        }
        let (values, pattern) = read_libsvm(text.as_bytes(), Some(0), threads).unwrap().matrix.into_parts();
        let (indices, offsets) = pattern.unwrap();
        prop_assert_eq!(values, ValuesBuf::F64(rows.iter().flat_map(|row| row.values()).copied().collect()));
        prop_assert!(indices.iter().eq(rows.iter().flat_map(|row| row.keys())));
        prop_assert!(offsets.windows(2).map(|span| span[1] - span[0]).eq(rows.iter().map(|row| row.len())));
    }
}
