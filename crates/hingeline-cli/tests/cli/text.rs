//! Free text, in tables and in folders.

use serde_json::{Value, json};

use crate::Folder;

const MESSAGES: &str = include_str!("../../../../examples/messages.csv");

fn trained() -> Folder {
    let folder = Folder::with(&[("m.csv", MESSAGES)]);
    folder.output("train m.csv -o model");
    folder
}

/// The example's messages as files, in a subfolder for each topic.
fn mailbox() -> Folder {
    let folder = Folder::with(&[("m.csv", MESSAGES)]);
    for (number, line) in MESSAGES.lines().skip(1).enumerate() {
        let (message, topic) = line.rsplit_once(',').unwrap();
        folder.write(&format!("mail/{topic}/{number}.txt"), message.trim_matches('"'));
    }
    folder
}

fn terms(class: &Value) -> Vec<&str> {
    class["terms"].as_array().unwrap().iter().map(|one| one["term"].as_str().unwrap()).collect()
}

#[test]
fn text_goes_from_a_file_to_predictions_with_no_option() {
    let folder = trained();
    folder.write(
        "new.csv",
        "message\nRESET MY PÀSSWORD\n\"refunds, please\"\nwhere's the parcell\n☃\n",
    );
    let (lines, notes) = folder.run("predict model new.csv", 0);
    assert!(
        lines.starts_with("account\nbilling\ndelivery\n") && lines.lines().count() == 4,
        "{lines}"
    );
    assert!(
        notes.contains("1 cell(s) in column \"message\" had no term seen in training"),
        "{notes}"
    );
    assert_eq!(folder.json("evaluate model m.csv --json")["accuracy"], 1.0);
    folder.assert_refused("export model --format onnx -o out", "text in column \"message\"");
    folder.assert_refused("export model --format liblinear", "text");
}

#[test]
fn plain_lines_are_texts_whatever_their_punctuation() {
    let folder = trained();
    for (lines, is_plain) in [
        ("Hello, my password\nThanks, but the parcel\n", true),
        ("\"password: 1,5; a|b\n\n1 2:3 parcel\n", true),
        ("password,parcel parcel\nparcel,password password\n", false),
        ("password\tparcel parcel\nparcel\tpassword password\n", false),
        ("Message\n\"my\npassword\"\nparcel\n", false),
    ] {
        folder.write("new.txt", lines);
        let (labels, notes) = folder.run("predict model new.txt", 0);
        assert_eq!(
            (&*labels, notes.contains("each line")),
            ("account\ndelivery\n", is_plain),
            "{lines}"
        );
    }
}

#[test]
fn text_is_told_from_categories_names_and_ids() {
    let mut table = "id,name,plan,query,note,标题,city,label\n".to_owned();
    for (row, line) in MESSAGES.lines().skip(1).enumerate() {
        let (message, topic) = line.rsplit_once(',').unwrap();
        let letters = |step: usize| {
            String::from_iter([row % 26, row / 26 + step].map(|at| (b'a' + at as u8) as char))
        };
        let (first, last) = (letters(0), letters(5));
        let plan = ["pay as you go", "one year in advance"][row % 2];
        let headline: String =
            (0..9).flat_map(|at| char::from_u32(0x4e00 + row as u32 + 7 * at)).collect();
        let city = ["北京市", "上海市"][row % 2];
        table += &format!(
            "case {row}x,Dr A{first} B{last},{plan},red {first},{message},{headline},{city},{topic}\n"
        );
    }
    let folder = Folder::with(&[("t.csv", &table)]);
    let kinds = |options: &str| -> Vec<String> {
        let facts = folder.json(&format!("train t.csv -o model --json{options}"));
        let kind = |column: &Value| {
            column["treatment"].as_str().unwrap().split(':').next().unwrap().into()
        };
        facts["columns"].as_array().unwrap().iter().map(kind).collect()
    };
    let two = "2 categories";
    assert_eq!(kinds(""), ["left out", "left out", two, "text", "text", "text", two, "the label"]);
    assert_eq!(
        kinds(" --text name,plan --categorical query")[1..4],
        ["text", "text", "48 categories"]
    );

    // The words are found at their place among the other features.
    kinds("");
    let facts = folder.json("inspect model --json --top 5");
    assert!(terms(&facts["words"][0]).contains(&"note:password"), "{}", facts["words"]);
    assert!(folder.output("inspect model").contains("weights by size"));
}

#[test]
fn held_out_rows_and_folds_teach_no_word() {
    let rows = (0..40).map(|row| format!("the word of this row is w{row}x,{}\n", row % 2));
    let folder = Folder::with(&[("t.csv", &format!("text,label\n{}", rows.collect::<String>()))]);
    folder.output("train t.csv --text text --holdout 0.25 -o model");
    let features = folder.json("export model --format json")["features"].take();
    let is_known = |row: &usize| features.as_array().unwrap().contains(&json!(format!("w{row}x")));
    assert_eq!((0..40).filter(is_known).count(), 30);

    let folder = trained();
    assert_eq!(folder.json("tune m.csv --grid 0.1,1 --folds 3 -o tuned --json")["converged"], true);
    folder.output("train m.csv --loss hinge --probabilities -o hinge");
    folder.output("train m.csv --optimizer sgd --stream --epochs 20 -o streamed");
    assert_eq!(folder.json("evaluate streamed m.csv --json")["accuracy"], 1.0);
}

#[test]
fn inspect_and_the_report_show_each_classs_words() {
    let folder = trained();
    let facts = folder.json("inspect model --json --top 6");
    for (class, word) in ["password", "invoice", "parcel"].into_iter().enumerate() {
        assert_eq!(facts["words"][class]["class"], facts["classes"][class]);
        assert!(terms(&facts["words"][class]).contains(&word), "{}", facts["words"][class]);
    }
    let only = folder.output("inspect model --between billing");
    assert!(only.contains("invoice") && !only.contains("password"), "{only}");

    // With two classes, one score speaks for both.
    folder.write("two.csv", "text,label\nsee <b>bad</b> film,<i>no\nsee good film,yes\n");
    folder.output("train two.csv --header -o two");
    let facts = folder.json("inspect two --json");
    assert!(terms(&facts["words"][0]).contains(&"bad") && terms(&facts["words"][1])[0] == "good");
    let page = folder.output("report two two.csv -o -");
    assert!(
        page.contains("The words that decide each class")
            && page.contains("&lt; b")
            && !page.contains("<i>no")
    );
}

#[test]
fn inspect_stays_short_with_many_classes() {
    let rows = (0..154)
        .map(|row| format!("please help me with topic{} now,intent_{}\n", row / 2, row / 2));
    let folder = Folder::with(&[("t.csv", &format!("text,label\n{}", rows.collect::<String>()))]);
    folder.output("train t.csv -o model");
    for words in ["inspect model", "inspect model t.csv"] {
        let (text, notes) = folder.run(words, 0);
        assert!(
            text.lines().count() < 100 && notes.contains("of 2926 boundaries"),
            "{text}{notes}"
        );
        assert!(
            text.lines().any(|line| line.starts_with("intent_76 ") && line.contains("topic76"))
        );
    }
}

#[test]
fn a_folder_of_text_files_gives_the_model_of_the_same_table() {
    let folder = mailbox();
    for stray in [
        "mail/.DS_Store",
        "mail/billing/._1.txt",
        "mail/billing/Thumbs.db",
        "mail/billing/scan.pdf",
        "mail/README",
    ] {
        folder.write(stray, b"\0\xff");
    }
    let (facts, notes) = folder.run("train mail --tol 1e-9 -o files --json", 0);
    assert!(
        notes.contains("scan.pdf") && notes.contains("README") && notes.lines().count() == 2,
        "{notes}"
    );
    let objective =
        folder.json("train m.csv --tol 1e-9 -o table --json")["objective"].as_f64().unwrap();
    crate::assert_close(
        &serde_json::from_str::<Value>(&facts).unwrap()["objective"],
        objective,
        1e-6,
    );

    folder.write("a.txt", "Hello,\nmy password is lost\n");
    folder.write("new/=b", b"\xff\xfep\0a\0r\0c\0e\0l\0");
    folder.write("rows.csv", "text\nrefund me\n");
    assert_eq!(folder.output("predict files a.txt"), "file,prediction\na.txt,account\n");
    assert_eq!(folder.output("predict files rows.csv"), "billing\n");
    for model in ["files", "table"] {
        let lines = folder.output(&format!("predict {model} a.txt new")).replace('\\', "/");
        assert_eq!(lines, "file,prediction\na.txt,account\nnew/=b,delivery\n");
        assert_eq!(folder.json(&format!("evaluate {model} mail --json"))["accuracy"], 1.0);
    }
}

#[test]
fn a_folder_that_cannot_be_read_says_why() {
    let folder = mailbox();
    folder.assert_refused("train mail --target label -o model", "--target does not apply");
    folder.assert_refused("train mail/billing -o model", "a subfolder for each class");
    folder.write("mail/billing/old.txt", b"d\xe9bit");
    folder.assert_refused("train mail -o model", "old.txt: this text is not UTF-8");
    folder.output("train mail --encoding latin1 -o model");

    ["all/train/a/1.txt", "all/test/a/2.txt"].iter().for_each(|name| folder.write(name, "words"));
    folder.assert_refused("train all -o model", "parts of the data, not classes");
    ["scans/a/1.tiff", "scans/b/2.tiff"].iter().for_each(|name| folder.write(name, "II*"));
    folder.assert_refused("train scans -o model", "not PNG, JPEG or plain text");
}
