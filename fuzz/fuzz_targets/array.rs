#![no_main]

use hingeline_io::ReadOptions;

libfuzzer_sys::fuzz_target!(|array: &[u8]| {
    // Once with two plain labels, and once as its own labels.
    for labels in [hingeline_fuzz::file(b"0\n1\n"), hingeline_fuzz::file(array)] {
        let options = ReadOptions { labels: Some(labels.path().into()), ..ReadOptions::default() };
        hingeline_fuzz::read(array, options);
    }
});
