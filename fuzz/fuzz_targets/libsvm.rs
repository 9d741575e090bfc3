#![no_main]

use hingeline_io::{ReadOptions, read_libsvm};

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    if let Ok(read) = read_libsvm(text, None, 1) {
        assert_eq!(read.matrix.view().rows(), read.labels.len());
    }
    hingeline_fuzz::read(text, ReadOptions::default());
});
