#![no_main]

use hingeline_io::ReadOptions;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&choices, text)) = input.split_last() else { return };
    let chosen = |bit: u8| choices >> bit & 1 == 1;
    let options = ReadOptions {
        header: chosen(0).then_some(chosen(1)),
        separator: chosen(2).then_some(if chosen(3) { b',' } else { b' ' }),
        target: chosen(4).then(|| "1".into()),
        weight: chosen(5).then(|| "2".into()),
        categorical: chosen(6).then(|| "3".into()).into_iter().collect(),
        ..ReadOptions::default()
    };
    hingeline_fuzz::read(text, options);
});
