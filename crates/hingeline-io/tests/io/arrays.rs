//! Arrays that NumPy and SciPy themselves wrote are in the Python tests; these are hostile ones.

use hingeline_io::{Classes, Dataset, ReadOptions, Result};

use crate::{assert_refused, dense, file, read, read_with};

fn npy(dtype: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': ({shape}), }}");
    [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes(), data].concat()
}

fn read_labelled(array: Vec<u8>, labels: &str) -> Result<Dataset> {
    let labels = file(labels);
    read_with(array, &ReadOptions { labels: Some(labels.path().into()), ..ReadOptions::default() })
}

#[test]
fn images_are_flattened_and_labels_may_be_text_with_a_header() {
    let array = npy("|u1", "2, 2, 2", &[1, 2, 3, 4, 5, 6, 7, 255]);
    let dataset = read_labelled(array, "kind\r\ndog\r\ncat\r\n").unwrap();
    assert_eq!(dense(dataset.matrix()), [[1.0, 2.0, 3.0, 4.0], [5.0, 6.0, 7.0, 255.0]]);
    assert_eq!(dataset.classes, Classes::Text(vec!["cat".into(), "dog".into()]));
    assert_eq!(dataset.labels, [1, 0]);
}

#[test]
fn a_header_that_lies_is_refused() {
    for shape in ["3, 1", "4000000000, 4000000000", "18446744073709551615, 2", "0, 99999999999"] {
        assert_refused(read_labelled(npy("<f8", shape, &[0; 16]), "0\n1\n"), &["shape"]);
    }
    assert_refused(read_labelled(npy("|O", "2,", &[0; 16]), "0\n1\n"), &["type"]);
    assert_refused(read(b"\x93NUMPY\x02\x00\xff\xff\xff\xff"), &["damaged"]);
}

#[test]
fn labels_must_be_there_and_as_many_as_the_rows() {
    let array = npy("<f8", "2, 1", &[0; 16]);
    assert_refused(read(&array), &["--labels"]);
    assert_refused(read_labelled(array, "0\n1\n0\n"), &["3 labels", "2 rows"]);
}
