//! `tune`, `inspect`, `check`, `report` and the options of gradient descent.

use serde_json::json;

use crate::{Folder, LINE, PENGUINS, assert_close};

fn penguins() -> Folder {
    Folder::with(&[("p.csv", PENGUINS)])
}

#[test]
fn tune_prints_its_path_and_saves_the_fit_at_the_best_point() {
    let folder = penguins();
    let words = "tune p.csv --target species --standardize --grid 1e-5,1 --l1-ratios 0,1 --metric log-loss -o tuned";
    let table = folder.output(words);
    assert!(
        table.contains("log loss over 5 folds") && table.matches("← best").count() == 1,
        "{table}"
    );

    let tuned = folder.json(&format!("{words} --json"));
    assert_eq!(
        (tuned["tuning"]["points"].as_array().unwrap().len(), &tuned["c"]),
        (4, &json!(1.0))
    );
    assert_eq!(tuned["converged"], true);
    assert!(folder.output("report tuned p.csv -o -").contains("Choosing C"));
    folder.assert_refused("tune p.csv -C 1 -o other", "--grid");
    folder.assert_refused("tune p.csv --target species --folds 1 -o other", "number of folds");
}

#[test]
fn inspect_gives_the_geometry_and_multipliers_only_for_the_training_rows() {
    let folder = Folder::with(&[("line", LINE), ("other", "0 1:-3\n0 1:-1\n1 1:0.5\n1 1:-2\n")]);
    folder.output("train line --loss hinge -o model");
    let facts = folder.json("inspect model line --rows --json");
    let boundary = &facts["boundaries"][0];
    assert_eq!(facts["support_vectors"], json!([1, 2]));
    assert_eq!(
        boundary["places"],
        json!({ "outside": 2, "on": 2, "inside": 0, "misclassified": 0 })
    );
    assert_close(&boundary["width"], 2.0, 1e-9);
    assert_close(&boundary["rows"][1]["multiplier"], 0.5, 1e-9);
    assert_close(&boundary["rows"][0]["distance"], -3.0, 1e-9);
    assert_close(&facts["weights"][0]["influence"], 5f64.sqrt(), 1e-9);

    let (text, notes) = folder.run("inspect model other --rows", 0);
    assert!(notes.contains("not the training rows") && text.contains("misclassified"));
    assert_eq!(
        folder.json("inspect model other --rows --json")["boundaries"][0]["rows"][1]["multiplier"],
        json!(null)
    );
}

#[test]
fn inspect_names_features_and_chooses_boundaries() {
    let folder = penguins();
    folder.output("train p.csv --target species -o model");
    assert!(folder.output("inspect model").contains("bill_length_mm"));
    let count = |words| folder.json(words)["boundaries"].as_array().unwrap().len();
    assert_eq!(count("inspect model p.csv --json"), 3);
    assert_eq!(count("inspect model p.csv --json --between Gentoo"), 2);
    assert_eq!(count("inspect model p.csv --json --between Gentoo Adelie"), 1);
    folder.assert_refused("inspect model --between Emperor", "the classes are");
}

#[test]
fn the_rate_that_check_suggests_trains_a_good_model() {
    let folder = penguins();
    let problem = "p.csv --target species --standardize --loss hinge --json";
    let checks = folder.json(&format!("check {problem}"));
    assert_eq!((&checks["passed"], &checks["start"]["expected"]), (&json!(true), &json!(2.0)));
    let rate = &checks["rates"]["suggested"];
    let fit =
        folder.json(&format!("train {problem} --optimizer sgd --learning-rate {rate} -o model"));
    assert!(fit["training_accuracy"].as_f64().unwrap() > 0.97 && fit["gap"].is_f64());
}

#[test]
fn a_bad_rate_is_named_and_a_diverged_run_writes_no_model() {
    let folder = Folder::with(&[("line", LINE)]);
    folder.assert_refused("train line --optimizer sgd --learning-rate 1e3 -o model", "too high");
    folder.assert_refused("train line --learning-rate 0.1 -o model", "needs --optimizer");
    folder.assert_refused("train line --optimizer sgd --hard-margin -o model", "exact optimizer");
    assert_eq!(folder.names(), ["line"]);
    assert!(
        folder
            .run("train line --optimizer gd --learning-rate 1e-9 -o model", 0)
            .1
            .contains("too low")
    );
}

#[test]
fn a_report_keeps_names_as_text_and_fetches_nothing() {
    let table = "<i>a</i>,b&c,y\n0,0,<b>x\n1,0.5,<b>x\n2,2,o'k\n3,1.5,o'k\n";
    let folder = Folder::with(&[("t.csv", table)]);
    folder.output("train t.csv --hard-margin -o model");
    for extra in ["--title <u>", "--image-shape 1x2"] {
        let page = folder.output(&format!("report model t.csv -o - {extra}"));
        assert!(
            page.contains("&lt;i&gt;a")
                && page.contains("&lt;b&gt;x")
                && page.contains("support vector")
        );
        let page = page.replace("xmlns=\"http://www.w3.org/2000/svg\"", "");
        for unwanted in ["<i>a", "<b>", "<u>", "b&c", "http", "<script", "NaN"] {
            assert!(!page.contains(unwanted), "the page holds {unwanted}");
        }
    }
    folder.assert_refused("report model t.csv -o r.html --image-shape 2x2", "has 2 features");
    folder.assert_refused("report model t.csv -o model", "is an input");
    assert_eq!(folder.names(), ["model", "t.csv"]);
}

#[test]
fn reports_survive_degenerate_models() {
    let files = [
        ("line", LINE),
        ("zeros", "0 1:0\n1 1:0\n1 2:0\n"),
        ("tiny", "0 1:1e-30 2:1\n1 1:3e-30 2:1\n"),
        ("huge", "0 1:1e30 2:1 3:1\n1 1:3e30 2:2\n2 1:5e30\n"),
        ("times", "0 1:1700000000 2:5\n1 1:1700000002 2:5\n"),
    ];
    let folder = Folder::with(&files);
    for (name, _) in files {
        for options in [
            "--loss hinge",
            "--multiclass ovr --l1-ratio 1",
            "--optimizer sgd",
            "--optimizer random-search --steps 1",
        ] {
            folder.command(&format!("train {name} {options} -o model")).output().unwrap();
            let page = folder.output(&format!("report model {name} -o -"));
            assert!(page.contains("Confusion matrix") && !page.contains("NaN"), "{name} {options}");
            std::fs::remove_file(folder.path("model")).unwrap();
        }
    }
}

#[test]
fn a_report_stays_small_on_many_rows() {
    let row = |i: u32| format!("{} 1:{} 2:{} 3:{}\n", i % 3, i % 3 + i % 7, i % 11, i % 13 + i % 3);
    let folder = Folder::with(&[("rows", &(0..30_000).map(row).collect::<String>())]);
    folder.output("train rows --loss squared-hinge -o model");
    folder.output("report model rows -o r.html");
    assert!(folder.read("r.html").len() < 2_000_000);
}

#[test]
fn rounding_error_makes_no_support_vector() {
    // The nearest petals of two species of iris. The first is just outside the margin.
    let petals = "0 1:1.9 2:0.2\n0 1:1.9 2:0.4\n1 1:3 2:1.1\n1 1:3.3 2:1\n0 1:1.7 2:0.5\n";
    let folder = Folder::with(&[("petals", petals)]);
    folder.output("train petals --loss hinge -o model");
    assert_eq!(folder.json("inspect model --json")["support_vectors"], json!([1, 2]));
}
