"""Excel, JSON Lines, Arrow, ARFF and fastText files, as their own tools write them."""

import datetime
import json
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.io import arff

from tables import accuracy, probabilities, refusal, run, train

pytestmark = pytest.mark.usefixtures("scratch")


def pets(rows=80):
    rng = np.random.default_rng(0)
    size = rng.normal(size=rows).round(3)
    return pd.DataFrame(
        {
            "size": np.where(rng.random(rows) < 0.1, np.nan, size),
            "colour": rng.choice(["red", "dark, 'blue'", 'grey "ish"', None], rows),
            "tame": rng.random(rows) < 0.5,
            "seen": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 999, rows), "h"),
            "kind": np.where(size + rng.normal(size=rows) > 0, "cat", "dög"),
        }
    )


def tidy_workbook(frame, path):
    frame.to_excel(path, engine="openpyxl")


def untidy_workbook(frame, path):
    book = openpyxl.Workbook()
    book.active.append(["About this survey"])
    hidden = book.create_sheet("Old")
    hidden.sheet_state = "hidden"
    sheet = book.create_sheet("Pets")
    sheet["B2"], sheet["B3"], sheet["C3"] = "Pets, 2024", "Exported", datetime.date(2024, 5, 1)
    sheet.merge_cells("B2:F2")
    sheet.append([])
    cells = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    for at, row in enumerate([list(frame), *cells]):
        sheet.append([None, "#DIV/0!" if row[0] is None else row[0], *row[1:]])
        hidden.append([*row, 1])
        if at % 30 == 7:
            sheet.append([])
    sheet["J9"] = "check this"
    sheet["Z900"].number_format = "0.00"
    book.save(path)


def python_json_lines(frame, path):
    records = frame.assign(seen=frame.seen.astype(str)).to_dict("records")
    # A missing cell is NaN, and the keys change their order.
    lines = [json.dumps(records[0]), *(json.dumps(one, sort_keys=True) for one in records[1:])]
    Path(path).write_text("\n\n".join(lines), newline="\r\n")


def arrow_stream(frame, path):
    table = pa.table(frame)
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table, max_chunksize=7)


def weka(frame, path, sparse=False):
    def spelt(cell):
        text = str(cell).replace("'", "\\'")
        return "?" if pd.isna(cell) else f"'{text}'" if " " in text else text

    lines = [
        "% Pets\n\n@RELATION 'pets of 2024'",
        "@attribute size REAL",
        "@attribute 'colour'\t{ red, 'dark, \\'blue\\'', 'grey \"ish\"' }",
        "@attribute tame {0,1}",
        '@attribute seen date "yyyy-MM-dd HH:mm:ss"',
        "@Attribute kind{cat,dög}\n\n@data\n% rows",
    ]
    for row in frame.astype({"tame": int}).itertuples(index=False):
        cells = [spelt(cell) for cell in row]
        given = [f"{j} {cell}" for j, cell in enumerate(cells) if cell not in {"0", "red", "cat"}]
        lines.append("{" + ", ".join(given) + "}" if sparse else ", ".join(cells))
    Path(path).write_text("\n".join(lines), "utf-8")


WRITERS = {
    "tidy.xlsx": tidy_workbook,
    "untidy.xlsx": untidy_workbook,
    "pandas.jsonl.gz": lambda frame, path: frame.to_json(
        path, orient="records", lines=True, date_format="iso"
    ),
    "polars.ndjson": lambda frame, path: pl.from_pandas(frame).write_ndjson(path),
    "python.jsonl": python_json_lines,
    "lz4.feather": lambda frame, path: frame.to_feather(path),
    "zstd.feather": lambda frame, path: frame.to_feather(path, compression="zstd"),
    "polars.arrow": lambda frame, path: pl.from_pandas(frame).write_ipc(path),
    "stream.arrow": arrow_stream,
    "dense.arff": weka,
    "sparse.arff": lambda frame, path: weka(frame, path, sparse=True),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_model_and_predictions_of_the_same_table_as_csv(name):
    pets().to_csv("pets.csv", index=False)
    expected = train("pets.csv", "--tol", "1e-12", model="csv.model")
    shares = probabilities("pets.csv", model="csv.model")
    WRITERS[name](pets(), name)
    np.testing.assert_allclose(probabilities(name, model="csv.model"), shares, atol=1e-9)
    assert accuracy(name, model="csv.model") == accuracy("pets.csv", model="csv.model")

    model = train(name, "--tol", "1e-12")
    assert (model["features"], model["classes"]) == (expected["features"], expected["classes"])
    np.testing.assert_allclose(probabilities("pets.csv"), shares, atol=1e-5)


def test_a_sheet_is_chosen_by_its_columns_or_by_name():
    with pd.ExcelWriter("book.xlsx", engine="openpyxl") as book:
        pd.DataFrame({"column": ["size"], "meaning": ["kg"]}).to_excel(book, sheet_name="Key")
        pets().to_excel(book, sheet_name="Train", index=False)
        pets(30).to_excel(book, sheet_name="Test", index=False)
    assert 'read the sheet "Train" of "Key", "Train", "Test"' in train("book.xlsx")["notes"]
    assert '"Train", "Test"; choose one with --sheet' in refusal("predict", "model", "book.xlsx")
    for sheet in ["test", "3"]:
        assert len(probabilities("book.xlsx", "--sheet", sheet)) == 30
    assert "the sheets are" in refusal("predict", "model", "book.xlsx", "--sheet", "New")
    pets().to_csv("pets.csv")
    assert "does not apply" in refusal("predict", "model", "pets.csv", "--sheet", "1")


def test_a_slip_in_a_sheet_is_named_by_its_row():
    frame = pets().astype({"size": object})
    frame.loc[5, "size"] = "big"
    frame.to_excel("book.xlsx", startrow=3, index=False)
    assert 'line 10: column "size" has "big"' in refusal("train", "book.xlsx", "-o", "model")


@pytest.mark.parametrize("kind", ["padding", "far corner", "shared string"])
def test_a_workbook_that_unpacks_past_the_limit_is_refused(kind):
    book = openpyxl.Workbook()
    for _ in range(17_000):
        book.active.append([1])
    if kind == "far corner":
        book.active["XFD1"] = 1
    book.save("plain.xlsx")
    with zipfile.ZipFile("plain.xlsx") as plain:
        parts = {name: plain.read(name) for name in plain.namelist()}
    if kind == "padding":
        parts["xl/more.xml"] = bytes(257 << 20)
    elif kind == "shared string":
        parts["xl/sharedStrings.xml"] = b"<sst><si><t>%s</t></si></sst>" % (b"x" * 30_000)
        sheet = "xl/worksheets/sheet1.xml"
        parts[sheet] = parts[sheet].replace(b't="n"><v>1<', b't="s"><v>0<')
    with zipfile.ZipFile("book.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    assert "limit of 256 MiB" in refusal("train", "book.xlsx", "-o", "model")


def test_json_lines_may_have_comments_and_slips_of_spelling():
    rows = [("Oslo", "good"), ("OSLO ", "Good."), ("Oslo", "good"), ("1.0", "NA"), ("1", "NA")]
    lines = [json.dumps({"city": city, "y": label}) for city, label in rows]
    Path("data").write_text("\n".join(["# exported", *lines, "// the end"]))
    model = train("data")
    assert model["features"] == ["city=1", "city=1.0", "city=Oslo"]
    assert model["classes"] == ["NA", "good"]
    assert accuracy("data") == 1


def test_json_lines_may_nest_and_bring_keys_late():
    def record(row):
        late = {"rare": "yes"} if row == 5999 else {}
        user = {"age": row % 50, "zip": f"0{row % 2}"}
        return {"user": user, "e": [row % 3, 0.5], **late, "y": row % 2}

    text = "".join(json.dumps(record(row)) + "\n" for row in range(6000))
    Path("data.jsonl").write_text(text)
    model = train("data.jsonl")
    assert model["classes"] == [0, 1]
    assert model["features"] == [
        *["user.age", "user.zip=00", "user.zip=01", "e[0]", "e[1]"],
        *["rare=yes", "rare is missing"],
    ]
    assert 'line 6000: the key "rare"' in refusal("train", "-", "-o", "model", input=text)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('{"x": 1, "y": 0}\n{"x": 2, "y"}\n', "line 2: this is not JSON"),
        ('{"x": 1, "y": 0}\n[1, 2]\n', "line 2: each line must be a JSON object"),
        ('{"x": 1, "y": ["a", "b"]}\n', "nor one label"),
        (
            "@relation r\n@attribute x real\n@attribute y {a,b}\n@data\n1,a\n2,c",
            "line 6: attribute",
        ),
        ("@relation r\n@attribute x real\n@attribute y {a,b}\n@data\n1,a\n2", "line 6: this row"),
        ("@relation r\n@attribute x real\n@attribute y {a,b}\n@data\n{2 1}", "index below 2"),
        ("@relation r\n@attribute x real\n@attribute y {a,b}\n@data\n{0 1", "line 5"),
        ("@relation r\n@attribute bag relational\n@data\n", 'line 2: "bag" has the type'),
        ("@relation r\n@attribute x real\n", "no @data"),
        (
            "__label__a one\n__label__a __label__b two\n",
            'line 2: this line has several labels ("a", "b")',
        ),
    ],
)
def test_a_fault_is_named_with_its_line(content, words):
    Path("data").write_text(content)
    assert words in refusal("train", "data", "-o", "model")


def test_arff_is_read_as_scipy_reads_it():
    rng = np.random.default_rng(0)
    # The header is longer than the first block of text.
    header = [f"@attribute 'word number {j} {'-' * 200}' numeric" for j in range(1500)]
    x = np.where(rng.random((40, 1500)) < 0.02, rng.random((40, 1500)).round(3), 0)
    x[3, 7], y = np.nan, rng.choice([3, 10, 2], 40)
    start = "\n".join(["@relation r", *header, "@attribute y {3,10,2}", "@data\n"])

    rows = np.column_stack([x, y])
    dense = "".join(",".join(f"{cell:g}" for cell in row) + "\n" for row in rows)
    sparse = "".join(
        "{" + ",".join(f"{j} {row[j]:g}" for j in np.flatnonzero(row)) + "}\n" for row in rows
    )
    Path("dense.arff").write_text(start + dense.replace("nan", "?"))
    Path("sparse.arff").write_text(start + sparse.replace("nan", "?"))
    theirs = pd.DataFrame(arff.loadarff("dense.arff")[0]).astype({"y": int})
    theirs.to_parquet("theirs.parquet")
    expected = train("theirs.parquet", "--tol", "1e-12")
    for name in ["dense.arff", "sparse.arff"]:
        model = train(name, "--tol", "1e-12")
        assert model["classes"] == [2, 3, 10]
        np.testing.assert_allclose(model["weights"], expected["weights"], atol=1e-5)


def test_fasttext_lines_train_and_plain_lines_are_predicted():
    good, bad = 'a "fine, warm" day', "such cold; wet rain"
    lines = [f"__label__good {good} {row}\n\n{bad} {row} __label__NA\n" for row in range(20)]
    Path("train.txt").write_text("".join(lines) + "no label here\n")
    model = train("train.txt")
    assert model["classes"] == ["NA", "good"]
    assert "skipped 1 row(s) with no label" in model["notes"]
    assert not any("label" in feature for feature in model["features"])
    assert accuracy("train.txt") == 1

    for content in ['cold, wet\n"warm day\n', 'id,text\n1,"cold, wet"\n2,warm day\n']:
        assert run("predict", "model", "-", input=content).stdout == "NA\ngood\n"
    several = "__label__a __label__b cold rain\n"
    assert run("predict", "model", "-", input=several).stdout == "NA\n"
