#![no_main]

use hingeline_io::ReadOptions;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    hingeline_fuzz::read(&[b"__label__cat ", input].concat(), ReadOptions::default());
});
