use std::collections::{BTreeMap, BTreeSet};

use super::characters::{Role, fold};
use super::learn::sample;
use super::tokens::{Splitter, for_each_gram};
use super::{Terms, Vocabulary};

fn words(document: &str) -> Vec<String> {
    let mut words = Vec::new();
    Splitter::default().split(document, |batch| {
        words.extend((0..batch.keys.len()).map(|place| batch.word(place).to_owned()));
    });
    words
}

fn grams(word: &str, lengths: std::ops::RangeInclusive<usize>) -> Vec<String> {
    let mut grams = Vec::new();
    for_each_gram(word, &lengths, &mut String::new(), |gram| grams.push(gram.to_owned()));
    grams
}

fn row(vocabulary: &Vocabulary, document: &str) -> BTreeMap<String, f32> {
    let mut vectorizer = vocabulary.vectorizer();
    let (features, values) = vectorizer.row(document);
    assert!(features.is_sorted_by(|a, b| a < b));
    features
        .iter()
        .map(|&feature| vocabulary.term(feature as usize))
        .zip(values.iter().copied())
        .collect()
}

/// Documents of words whose frequencies fall off as in real text.
fn corpus(seed: u64, documents: usize, length: usize, different: f64) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut document = |_| {
        let words = (0..random.usize(..2 * length)).map(|_| {
            let word = different.powf(random.f64()) as usize;
            format!("{}{word} ", ["w", "ж", "averyverylongword"][word % 3])
        });
        words.collect()
    };
    (0..documents).map(&mut document).collect()
}

fn borrowed(documents: &[String]) -> Vec<&str> {
    documents.iter().map(String::as_str).collect()
}

#[test]
fn each_script_is_split_by_its_own_rules() {
    for (document, expected) in [
        ("  Don't pay $5.20\tNOW!! ", "don ' t pay $ 5 . 20 now ! !"),
        ("“it’s”—ok", "\" it ' s \" - ok"),
        ("Crème BRÛLÉE, Straße", "creme brulee , strasse"),
        ("ΟΔΌΣ οδός İstanbul ISIK ışık", "οδοσ οδοσ istanbul isik isik"),
        ("Ёлка НОВЫЙ Київ", "елка новый київ"),
        ("ｆｕｌｌ：ﬁne x²", "full : fine x2"),
        ("港股缩量 A股 ", "港 股 缩 量 <space> a 股"),
        ("USBメモリをｶﾞｽ", "usb メモリ を ガス"),
        ("한국어 문장", "한국어 문장"),
        ("ที่นี่\u{200b}ดี", "ที่ นี่ <space> ดี"),
        ("हिन्दी भाषा", "हिन्दी भाषा"),
        ("كَتَبَ שָׁלוֹם", "كتب שלום"),
        ("hy\u{ad}phen\u{a0}👍🏽❤\u{fe0f}\0end", "hyphen 👍 ❤ end"),
    ] {
        assert_eq!(words(document).join(" "), expected);
    }
}

#[test]
fn every_normal_form_gives_the_same_words() {
    use unicode_normalization::UnicodeNormalization;
    let text = "Tiếng Việt, ÅNGSTRÖM, ЙОД ї, 한국어, がぎ ポ, ᾳ ΐ, கொடு, क़लम, أَب";
    for form in [text.nfd().collect::<String>(), text.nfkd().collect(), text.nfc().collect()] {
        assert_eq!(words(&form), words(text));
    }
}

#[test]
fn the_quick_path_for_ascii_agrees_with_the_roles() {
    let mut random = fastrand::Rng::with_seed(1);
    let alphabet: Vec<char> = ('\0'..='\x7f').chain("éЖ—\u{301}\u{93f}\u{3000}".chars()).collect();
    for _ in 0..2000 {
        let letters = random.f64();
        let document: String = (0..random.usize(..60))
            .map(|_| {
                if random.f64() < letters {
                    random.alphanumeric()
                } else {
                    alphabet[random.usize(..alphabet.len())]
                }
            })
            .collect();
        let (mut folded, mut expected, mut open) =
            (String::new(), Vec::<String>::new(), Role::Space);
        fold(&document, &mut folded);
        for character in folded.chars() {
            match (open, Role::of(character), expected.last_mut()) {
                (_, Role::Space, _) => open = Role::Space,
                (Role::Letter, Role::Letter, Some(word))
                | (Role::Letter | Role::Symbol | Role::Mark, Role::Mark, Some(word)) => {
                    word.push(character)
                }
                (_, role, _) => {
                    expected.push(character.into());
                    open = role;
                }
            }
        }
        assert_eq!(words(&document), expected, "{document:?}");
    }
}

#[test]
fn grams_show_where_the_word_goes_on() {
    assert_eq!(grams("card", 3..=4), ["ca*", "*car*", "car*", "*card*", "*ard*", "*ard", "*rd"]);
    assert_eq!(grams("한국", 1..=2), ["*한*", "한*", "*한국*", "*국*", "*국"]);
    assert!(grams("a", 1..=3).is_empty());
}

#[test]
fn a_row_has_the_worked_values() {
    let vocabulary = Vocabulary::learn(&["a b", "a"]);
    let found = row(&vocabulary, "A a b, z");
    // idf is 1 for a term in both documents, and (1 + ln 1.5)^1.5 = 1.666209 for one in one.
    let expected = [("<start> a", 1.0), ("a", 1.693_147), ("a b", 1.666_209), ("b", 1.666_209)];
    let length = expected.iter().map(|(_, value): &(_, f32)| value * value).sum::<f32>().sqrt();
    assert!(found.keys().eq(expected.iter().map(|(term, _)| term)));
    for (term, value) in expected {
        assert!((found[term] - 6.0 * value / length).abs() < 1e-5, "{term}");
    }
    assert!(row(&vocabulary, "").is_empty() && row(&vocabulary, "z").is_empty());
    assert!(row(&Vocabulary::learn(&["银行卡", "卡"]), "银行").contains_key("银行"));
    assert!(Vocabulary::learn(&[]).is_empty() && row(&Vocabulary::learn(&[" "]), "a").is_empty());
}

/// A document's terms by name, the slow way.
fn terms_of(document: &str, with_grams: bool) -> Vec<String> {
    let words = words(document);
    let edged = [&["<start>".to_owned()][..], &words, &["<end>".to_owned()]].concat();
    let pairs = edged.windows(2).filter(|_| !words.is_empty()).map(|pair| pair.join(" "));
    let parts = words.iter().filter(|_| with_grams).flat_map(|word| grams(word, 3..=4));
    pairs.chain(parts).chain(words.iter().cloned()).collect()
}

#[test]
fn counts_and_rows_match_a_plain_count() {
    // Short and varied; short and repetitive; long; and more terms than there is room for.
    for (length, different, most, with_grams, least) in [
        (6, 3000.0, 1 << 20, true, Some(1)),
        (30, 12.0, 1 << 20, true, Some(2)),
        (400, 300.0, 1 << 20, false, Some(1)),
        (6, 3000.0, 200, true, None),
    ] {
        let documents = corpus(7, 60, length, different);
        let mut counts = BTreeMap::<String, u32>::new();
        for document in &documents {
            for term in BTreeSet::from_iter(terms_of(document, with_grams)) {
                *counts.entry(term).or_default() += 1;
            }
        }
        let fits = |least: &u32| counts.values().filter(|&count| count >= least).count() <= most;
        let least = least.or_else(|| (1..).find(fits)).unwrap();
        counts.retain(|_, count| *count >= least);

        let vocabulary = Vocabulary::new(Terms::learn_at_most(&borrowed(&documents), most));
        let names = (0..vocabulary.len()).map(|feature| vocabulary.term(feature));
        assert_eq!(
            names.zip(vocabulary.0.terms.counts.iter().copied()).collect::<BTreeMap<_, _>>(),
            counts
        );
        assert_eq!(vocabulary.len(), counts.len());

        let power = if different == 12.0 { 1.0 } else { 1.5 };
        for document in corpus(8, 5, length, different) {
            let mut expected = BTreeMap::<String, f64>::new();
            for term in
                terms_of(&document, with_grams).into_iter().filter(|term| counts.contains_key(term))
            {
                *expected.entry(term).or_default() += 1.0;
            }
            for (term, value) in &mut expected {
                let idf = 1.0 + (61.0 / f64::from(1 + counts[term])).ln();
                *value = (1.0 + value.ln())
                    * idf.powf(power)
                    * if term.contains('*') { 0.6 } else { 1.0 };
            }
            let length = expected.values().map(|value| value * value).sum::<f64>().sqrt();
            let found = row(&vocabulary, &document);
            assert!(found.keys().eq(expected.keys()));
            assert!(
                found
                    .iter()
                    .all(|(term, &value)| (f64::from(value) - 6.0 * expected[term] / length).abs()
                        < 1e-5)
            );
        }
    }
}

#[test]
fn neither_threads_nor_the_order_of_documents_matter() {
    let documents = corpus(3, 1500, 8, 2000.0);
    let mut documents = borrowed(&documents);
    let learn = |threads, documents: &[&str]| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| Vocabulary::learn(documents))
    };
    let alone = learn(1, &documents);
    assert_eq!(learn(3, &documents), alone);
    documents.reverse();
    assert_eq!(learn(2, &documents), alone);
}

#[test]
fn a_sample_is_even_and_within_its_limits() {
    let documents = [vec!["first"; 1000], vec!["later"; 1000]].concat();
    assert_eq!(sample(&documents, 10_000, 2000), documents);
    for chosen in [sample(&documents, 1000, 2000), sample(&documents, 10_000, 200)] {
        assert!((198..=200).contains(&chosen.len()));
        assert!((98..=102).contains(&chosen.iter().filter(|&&text| text == "first").count()));
    }
    assert_eq!(sample(&["ééé", "b"], 3, 10), ["é"]);
}

#[test]
fn a_saved_vocabulary_returns_whole_and_a_damaged_one_never_panics() {
    let documents = ["Where is my card?", "我的银行卡 在哪里", "my card is lost"];
    let vocabulary = Vocabulary::learn(&documents);
    let json = serde_json::to_string(&vocabulary).unwrap();
    let loaded: Vocabulary = serde_json::from_str(&json).unwrap();
    assert!(documents.iter().all(|document| row(&loaded, document) == row(&vocabulary, document)));

    let (mut random, mut refused) = (fastrand::Rng::with_seed(5), 0);
    for _ in 0..1000 {
        let mut bytes = json.clone().into_bytes();
        bytes[random.usize(1..json.len() - 1)] = random.alphanumeric() as u8;
        let Ok(damaged) = serde_json::from_slice::<Vocabulary>(&bytes) else {
            refused += 1;
            continue;
        };
        documents.iter().for_each(|document| drop(row(&damaged, document)));
        (0..damaged.len()).for_each(|feature| drop(damaged.term(feature)));
    }
    assert!(refused > 100);
}
