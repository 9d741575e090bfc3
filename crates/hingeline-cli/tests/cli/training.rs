use std::fs::File;

use serde_json::json;

use crate::{Folder, LINE, PENGUINS, assert_close, finished};

#[test]
fn a_small_problem_goes_from_file_to_its_known_optimum() {
    let folder = Folder::with(&[("line", LINE)]);
    let fit = folder.json("train line --loss hinge -o model --json");
    assert_eq!(fit["converged"], true);
    assert_close(&fit["objective"], 0.5, 1e-9);
    assert_close(&fit["lower_bound"], 0.5, 1e-9);
    assert_close(&fit["penalty"], 0.5, 1e-9);
    assert!(fit["gap"].as_f64() < Some(1e-4) && fit["seconds"].is_number());

    let model = folder.json("export model --format json");
    assert_eq!(model["classes"], json!([0, 1]));
    assert_close(&model["weights"][0][0], 1.0, 1e-9);
    assert_close(&model["bias"][0], 0.0, 1e-9);
    assert_eq!(folder.output("predict model line"), "0\n0\n1\n1\n");
    assert_eq!(folder.output("predict model line --threshold -2"), "0\n1\n1\n1\n");
    let piped =
        folder.command("predict model -").stdin(File::open(folder.path("line")).unwrap()).output();
    assert_eq!(finished(piped.unwrap(), 0).0, "0\n0\n1\n1\n");
}

#[test]
fn the_strength_has_one_meaning_in_each_of_its_forms() {
    let folder = Folder::with(&[("line", LINE)]);
    let fit = |flags: &str| folder.json(&format!("train line -o model --json {flags}"));
    assert_close(&fit("--lambda 0.25")["c"], 0.5, 1e-12);
    assert_close(&fit("--lambda 0.25 --l1-ratio 1")["c"], 1.0, 1e-12);
    assert_close(&fit("--lambda 0.25 --beta 1.5")["c"], 0.25, 1e-12);
    assert_close(&fit("--hard-margin --margin 2")["objective"], 2.0, 1e-6);

    folder.assert_refused("train line -o model --lambda 1 --l1-ratio 0.5", "--beta");
    folder.assert_refused("train line -o model -C 1 --hard-margin", "cannot be used with");
    folder.assert_refused("train line -o model --hard-margin --loss softmax", "hinge");
    folder.assert_refused("train line -o model -C -1", "C must be");
    folder.assert_refused("train line -o model --target y", "LIBSVM");
}

#[test]
fn class_weights_go_by_label() {
    let folder =
        Folder::with(&[("flat", &format!("{}{}", "-1 1:0\n".repeat(3), "+1 1:0\n".repeat(7)))]);
    let bias = |flags: &str| {
        let (_, notes) = folder.run(&format!("train flat -o model {flags}"), 0);
        assert!(notes.contains("predicts only one class"));
        folder.json("export model --format json")["bias"][0].clone()
    };
    assert_close(&bias("-C 1e-7"), (7.0_f64 / 3.0).ln(), 1e-6);
    assert_close(&bias("--class-weight -1=7,+1=2"), (14.0_f64 / 21.0).ln(), 1e-6);
    assert_close(&bias("--class-weight balanced"), 0.0, 1e-6);
    folder.assert_refused("train flat -o model --class-weight 2=1", "the classes are -1, 1");
}

#[test]
fn the_exit_status_tells_how_the_fit_ended() {
    let xor = "0\n0 1:1 2:1\n1 1:1\n1 2:1\n";
    let folder = Folder::with(&[("xor", xor), ("penguins.csv", PENGUINS)]);
    folder.assert_refused("train xor --hard-margin -o model", "not separable");
    assert!(!folder.path("model").exists());

    let (output, _) = folder.run("train penguins.csv --target species --time-limit 0 -o model", 3);
    assert!(output.contains("not certified: the time limit passed"), "{output}");
    assert_eq!(folder.output("predict model penguins.csv").lines().count(), 344);
}

#[test]
fn the_bundled_table_trains_and_predicts() {
    let folder = Folder::with(&[("penguins.csv", PENGUINS)]);
    let train = "train penguins.csv --target species --loss hinge --holdout 0.25 -o model";
    let text = folder.output(train);
    assert!(
        text.contains("Adelie (152)") && text.contains("11 missing") && text.contains("certified")
    );
    folder.assert_refused(
        "predict model penguins.csv --probabilities",
        "train it with --probabilities",
    );

    let fit = folder.json(&format!("{train} --probabilities --json"));
    assert_eq!((&fit["rows"], &fit["holdout"]["rows"]), (&json!(258), &json!(86)));
    assert!(fit["holdout"]["accuracy"].as_f64() > Some(0.95));
    let predictions = folder.output("predict model penguins.csv --keep island --probabilities");
    let mut lines = predictions.lines();
    let header = "island,prediction,probability_Adelie,probability_Chinstrap,probability_Gentoo";
    assert_eq!(lines.next(), Some(header));
    assert!(lines.next().unwrap().starts_with("Torgersen,Adelie,0.9"));
    assert_eq!(lines.count(), 343);
    folder.assert_refused("predict model penguins.csv --threshold 0.5", "two classes");
}

#[test]
fn evaluation_gives_the_figures_that_one_would_count() {
    let test = "0 1:-2\n0 1:-1\n0 1:2\n1 1:3\n1 1:1\n";
    let folder =
        Folder::with(&[("line", LINE), ("test", test), ("more", &format!("{test}2 1:1\n"))]);
    folder.output("train line --loss hinge -o model");
    let figures = folder.json("evaluate model test --json");
    assert_close(&figures["accuracy"], 0.8, 1e-12);
    assert_close(&figures["auc"], 5.0 / 6.0, 1e-12);
    assert_close(&figures["classes"][1]["precision"], 2.0 / 3.0, 1e-12);
    assert_eq!(figures["confusion"], json!([[2.0, 1.0], [0.0, 2.0]]));
    assert!(folder.output("evaluate model test").contains("80.00%"));
    assert_close(&folder.json("evaluate model more --json")["accuracy"], 4.0 / 6.0, 1e-12);
}

#[test]
fn predictions_stay_text_in_a_spreadsheet() {
    let table = "x,note,y\n-1,=1+1,\"a,=B1\"\n1,-2.5,@SUM(A1)\n";
    let folder = Folder::with(&[("t.csv", table)]);
    folder.output("train t.csv --ignore note -o model");
    let expected = "note,prediction\n'=1+1,\"a,=B1\"\n-2.5,'@SUM(A1)\n";
    assert_eq!(folder.output("predict model t.csv --keep note"), expected);
}

#[test]
fn every_row_gets_a_prediction_even_with_no_label_or_values() {
    let folder = Folder::with(&[
        ("t.csv", "x,z,y\n-3,0,a\n-1,0,a\n2,0,b\n"),
        ("new.csv", "z,x\n0,9\n,\n0,9\n"),
    ]);
    folder.output("train t.csv -o model");
    assert_eq!(folder.output("predict model new.csv"), "b\na\nb\n");
}

#[test]
fn help_has_examples_and_completions_know_the_options() {
    let folder = Folder::with(&[]);
    let help = folder.output("--help");
    let commands = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    for command in
        commands.map_while(|line| line.split_whitespace().next()).filter(|&c| c != "help")
    {
        assert!(
            folder
                .output(&format!("{command} --help"))
                .contains(&format!("  hingeline {command} "))
        );
    }
    assert!(folder.output("completions bash").contains("--hard-margin"));
}
