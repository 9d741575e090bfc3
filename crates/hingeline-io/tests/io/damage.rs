//! A damaged table of any format is read or refused, and never panics.

use crate::{model_for, read, read_for};

const SAMPLES: [&str; 4] = [
    "T\nsize;colour;seen;e;kind\n(1,5);'a''b';31/01/24 1:00 PM +01:00;[1 2];cat\n2;red;3 May 2024;[3 4];dog\n",
    "@relation r\n@attribute size real\n@attribute 'colour' {red,'a\\'b'}\n@attribute seen date 'dd/MM/yyyy'\n\
     @attribute kind {cat,dog}\n@data\n1.5,red,'31/01/2024',cat % c\n{0 ?, 1 'a\\'b', 3 dog}\n",
    "{\"size\":NaN,\"a\":{\"e\":[1,2e3]},\"seen\":\"2024-01-31T01:00Z\",\"kind\":\"cat\"}\n\
     {\"size\":1,\"colour\":\"\\u00e9\",\"kind\":\"dog\"}\n",
    "__label__cat a text\nmore __label__dog text\n\nnone\n",
];

#[test]
fn no_change_of_a_few_characters_panics() {
    let mut random = fastrand::Rng::with_seed(0);
    for sample in SAMPLES {
        let saved = model_for(&read(sample).unwrap());
        let alphabet: Vec<char> = sample.chars().chain("é\u{a0}\t\r\0".chars()).collect();
        let mut refused = 0;
        for _ in 0..300 {
            let mut text: Vec<char> = sample.chars().collect();
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..text.len());
                let new = random.choice(&alphabet).copied().filter(|_| random.bool());
                text.splice(at..at + random.usize(..2), new);
            }
            let text: String = text.into_iter().collect();
            match read(&text) {
                Ok(dataset) => assert_eq!(dataset.matrix().rows(), dataset.labels.len()),
                Err(_) => refused += 1,
            }
            if let Ok(dataset) = read_for(&saved, &text) {
                assert_eq!(dataset.matrix().columns(), saved.fit.model.features());
            }
        }
        assert!((1..300).contains(&refused), "{refused} refused of {sample}");
    }
}
