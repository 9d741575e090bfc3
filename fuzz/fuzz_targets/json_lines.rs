#![no_main]

use hingeline_io::ReadOptions;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    hingeline_fuzz::read(&[b"{\"kind\":\"cat\"}\n", input].concat(), ReadOptions::default());
});
