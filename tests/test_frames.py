"""Raw data in: frames and texts, through the estimators and through `Encoder`."""

import io
import pickle
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn import clone, config_context
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks

import hingeline
from conftest import ROOT
from hingeline import (
    Encoder,
    LinearSVC,
    LinearSVCCV,
    LogisticRegression,
    LogisticRegressionCV,
    SGDClassifier,
)

ESTIMATORS = [
    LogisticRegression(),
    LinearSVC(probability=True),
    LogisticRegressionCV(Cs=2, cv=2),
    LinearSVCCV(Cs=2, cv=2, scoring="f1"),
    SGDClassifier("log_loss"),
]
WORDS = [f"{a}{b}" for a in ("ba", "ko", "mu", "zi", "te") for b in ("ld", "mp", "rk", "st", "nch")]


def texts_for(y, rng):
    """Sentences of noise, most of which have a word that tells the class."""
    telling = np.where(rng.random(len(y)) < 0.9, np.where(y, "superb", "dreadful"), "fine")
    return [" ".join([*rng.choice(WORDS, 7), word]) for word in telling]


def table(rows=240):
    rng = np.random.default_rng(0)
    y = rng.random(rows) < 0.5

    def gaps(values):
        return pd.Series(values).where(rng.random(rows) > 0.1)

    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, rows), "D")
    frame = {
        "size": gaps(rng.normal(y, 1).round(3)),
        "colour": gaps(rng.choice(["red", "green", "blue"], rows)),
        "floor": pd.Categorical(rng.choice([1, 2, 3], rows)),
        "new": rng.random(rows) < 0.5,
        "day": gaps(days),
        "review": gaps(texts_for(y, rng)),
        "vector": list(rng.normal(y[:, None], 2, (rows, 3)).round(3)),
    }
    return pd.DataFrame(frame), np.where(y, "yes", "no")


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda one: type(one).__name__)
def test_a_raw_frame_goes_through_every_estimator_and_every_copy(
    estimator, library, command, tmp_path
):
    frame, y = table()
    X = frame if library == "pandas" else pl.from_pandas(frame)
    model = clone(estimator).fit(X, y)
    assert model.score(X, y) > 0.9
    assert model.feature_names_in_.tolist() == [*frame] and model.n_features_in_ == 7
    assert len(model.encoder_.get_feature_names_out()) == model.coef_.shape[1]

    model.save(tmp_path / "model")
    expected = model.decision_function(X)
    for copy in (pickle.loads(pickle.dumps(model)), hingeline.load(tmp_path / "model")):
        assert_array_equal(copy.decision_function(frame.iloc[:, ::-1].assign(extra=1)), expected)
        assert_array_equal(copy.feature_names_in_, model.feature_names_in_)
    frame.to_parquet(tmp_path / "rows.parquet")
    printed = command("predict", tmp_path / "model", tmp_path / "rows.parquet", "--scores")
    assert_allclose(pd.read_csv(io.StringIO(printed))["score"], expected, atol=1e-12)


def test_the_command_line_learns_the_same_model(command, tmp_path):
    frame, y = table()
    frame.assign(sold=y).to_parquet(tmp_path / "rows.parquet")
    command("train", tmp_path / "rows.parquet", "--categorical", "floor", "-o", tmp_path / "model")
    theirs, ours = hingeline.load(tmp_path / "model"), LogisticRegression().fit(frame, y)
    assert_array_equal(*(model.encoder_.get_feature_names_out() for model in (ours, theirs)))
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-9)


def test_numbers_and_categories_are_encoded_as_scikit_learn_would():
    frame = table()[0][["size", "colour"]].fillna({"colour": "red"})
    steps = (
        (SimpleImputer(strategy="median", add_indicator=True), ["size"]),
        (OneHotEncoder(), ["colour"]),
    )
    encoder, reference = Encoder(sparse_output=False), make_column_transformer(*steps)
    assert_allclose(encoder.fit_transform(frame[:100]), reference.fit_transform(frame[:100]))
    assert_allclose(encoder.transform(frame[100:]), reference.transform(frame[100:]))
    names = ["size", "size is missing", "colour=blue", "colour=green", "colour=red"]
    assert encoder.get_feature_names_out().tolist() == names


@pytest.mark.filterwarnings("ignore:.*column")
@pytest.mark.parametrize("scoring", ["neg_log_loss", "neg_brier_score"])
def test_each_fold_learns_its_own_encoder(scoring):
    frame, y = table()
    frame, y = frame.drop(columns="day"), y == "yes"
    # The folds differ in their medians, categories and words.
    frame.loc[:79, "size"] += 5
    frame.loc[:39, ["colour", "review"]] = "mauve", "quite unlike all the other reviews"
    options, folds = {"tol": 1e-10}, KFold(3)
    cold = cross_val_score(LogisticRegression(**options), frame, y, cv=folds, scoring=scoring)
    options |= {"use_legacy_attributes": False, "scoring": scoring, "cv": folds}
    tuned = LogisticRegressionCV(Cs=[1.0], **options).fit(frame, y)
    assert_allclose(tuned.scores_.ravel(), cold, rtol=1e-4)


@pytest.mark.parametrize(
    "form", [list, tuple, np.array, lambda t: np.array(t, object), pd.array, pd.Series, pl.Series]
)
def test_texts_come_in_any_sequence(form, command, tmp_path):
    y = np.arange(60) % 2
    texts = texts_for(y, np.random.default_rng(0))
    model = LinearSVC().fit(form(texts), y)
    assert_array_equal(model.coef_, LinearSVC().fit(texts, y).coef_)
    assert model.predict(form(["Superb!", "how dreadful"])).tolist() == [1, 0]
    assert "superb" in max(model.influences(texts), key=lambda one: one.weight).feature
    model.save(tmp_path / "model")
    (tmp_path / "new.csv").write_text("id,text\n1,Superb!\n2,how dreadful\n")
    assert command("predict", tmp_path / "model", tmp_path / "new.csv").split() == ["1", "0"]


def test_a_few_texts_are_texts_and_may_be_missing():
    texts, y = ["good film", "bad film", "good plot", "bad plot", None], [1, 0, 1, 0, 0]
    model = LogisticRegression().fit(texts, y)
    assert model.predict(["a good book", "a bad book"]).tolist() == [1, 0]
    with pytest.raises(ValueError, match="single text"):
        model.predict("a good book")


def test_an_array_of_mixed_cells_is_taken_by_position():
    frame, y = table()
    frame = frame[["size", "colour", "vector"]]
    expected = LinearSVC().fit(frame, y)
    for rows in (frame.to_numpy(), frame.to_numpy().tolist(), frame.set_axis([0, 1, 2], axis=1)):
        model = LinearSVC().fit(rows, y)
        assert not hasattr(model, "feature_names_in_")
        assert_allclose(model.decision_function(rows), expected.decision_function(rows))
    with pytest.raises(ValueError, match="X has 2 features"):
        model.predict(frame.to_numpy()[:, :2])


def test_a_table_with_no_header_is_matched_by_position_even_beside_its_label(command, tmp_path):
    frame, y = table()
    frame[["size", "colour"]].assign(y=y).to_csv(tmp_path / "rows", header=False, index=False)
    command("train", tmp_path / "rows", "-o", tmp_path / "model")
    expected = command("predict", tmp_path / "model", tmp_path / "rows").split()
    model, rows = hingeline.load(tmp_path / "model"), pd.read_csv(tmp_path / "rows", header=None)
    for X in (rows, rows[[0, 1]], rows[[0, 1]].to_numpy()):
        assert model.predict(X).tolist() == expected


def test_a_frame_of_numbers_is_left_as_it_is_unless_cells_are_missing(iris):
    frame = pd.DataFrame(iris[0], columns=[*"abcd"]).assign(id=range(150))
    for X in (frame, frame.astype(object), pl.from_pandas(frame)):
        model = LinearSVC().fit(X, iris[1])
        assert not hasattr(model, "encoder_")
        assert_array_equal(model.coef_, LinearSVC().fit(frame.to_numpy(), iris[1]).coef_)
    frame.loc[3, "a"] = np.nan
    with pytest.warns(UserWarning, match=r'"id" was left out.*Encoder\(numeric='):
        assert "a is missing" in model.fit(frame, iris[1]).encoder_.get_feature_names_out()
    with pytest.raises(ValueError, match="must be finite"):
        model.fit(frame.to_numpy(), iris[1])
    assert not hasattr(model.fit(*iris), "encoder_")


def test_the_encoders_options_can_be_searched_and_are_saved(iris, tmp_path):
    frame, y = pd.DataFrame({"code": iris[1] * 7 % 3 * 10, "a": iris[0][:, 1]}), iris[1] == 1
    model = LinearSVC(encoder=Encoder(ignore=1))
    search = GridSearchCV(model, {"encoder__categorical": [None, "code"]}).fit(frame, y)
    assert (search.best_params_, search.best_score_) == ({"encoder__categorical": "code"}, 1)
    assert not hasattr(model.encoder, "treatments_")
    search.best_estimator_.save(tmp_path / "model")
    loaded = hingeline.load(tmp_path / "model")
    assert repr(loaded) == repr(search.best_estimator_)
    assert loaded.encoder_.get_feature_names_out().tolist() == ["code=0", "code=10", "code=20"]
    with pytest.raises(ValueError, match=r'Encoder\(text=…\) names the column "nope"'):
        Encoder(text="nope").fit(frame)


def test_the_first_chunk_teaches_the_encoder():
    frame, y = table()
    model = SGDClassifier().partial_fit(frame[:120], y[:120], ["no", "yes"])
    names = model.encoder_.get_feature_names_out()
    with warnings.catch_warnings(action="ignore"):
        assert model.partial_fit(frame[120:], y[120:]).score(frame, y) > 0.85
    assert_array_equal(model.encoder_.get_feature_names_out(), names)


def test_inspection_names_the_encoded_features():
    frame, y = table()
    model = LinearSVC(loss="hinge").fit(frame, y)
    geometry = model.geometry(frame, y)
    assert_array_equal(np.flatnonzero(geometry.multiplier), model.support_)
    assert {one.feature for one in model.influences(frame)} <= {
        *model.encoder_.get_feature_names_out()
    }
    assert "superb" in model.report(frame, y).html
    assert hingeline.check(model, frame, y).gradient.passed


def test_the_transformer_serves_any_estimator_and_any_output():
    frame, y = table()
    forest = make_pipeline(Encoder(), RandomForestClassifier(20, random_state=0))
    assert cross_val_score(forest, frame, y, cv=2).mean() > 0.8
    encoder = Encoder()
    features = encoder.fit_transform(frame)
    assert sp.isspmatrix_csr(features) and features.dtype == np.float64
    assert sp.issparse(encoder.transform(frame[:1]))
    assert (encoder.transform(frame) != features).nnz == 0
    with config_context(sparse_interface="sparray"):
        assert isinstance(encoder.transform(frame), sp.csr_array)
    for library in ("pandas", "polars"):
        output = encoder.set_output(transform=library).transform(frame[5:])
        assert [*output.columns] == encoder.get_feature_names_out().tolist()
        assert_array_equal(output.to_numpy(), features[5:].toarray())


@pytest.mark.filterwarnings("ignore:column .* was left out")
@parametrize_with_checks([Encoder()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_bins_are_categories_and_periods_are_dates():
    frame = table()[0]
    days = frame["day"].dt.to_period("D")
    encoder = Encoder().fit(pd.DataFrame({"bin": pd.cut(frame["size"], [-9, 0, 9]), "day": days}))
    names = encoder.get_feature_names_out().tolist()
    assert names[:2] == ["bin=(-9, 0]", "bin=(0, 9]"]
    assert encoder.treatments_["day"] == Encoder().fit(frame[["day"]]).treatments_["day"]


def test_an_unseen_category_warns_at_the_users_line():
    frame, y = table()
    model = LinearSVC().fit(frame[["size", "colour"]], y)
    with pytest.warns(UserWarning, match="colour") as caught:
        model.score(frame.assign(colour="mauve"), y)
    assert caught[0].filename == __file__


def test_pandas_needs_no_pyarrow(tmp_path):
    frame = table()[0].astype({"colour": object, "review": object})
    frame.set_axis(pd.Index([*frame], object), axis=1).to_pickle(tmp_path / "frame")
    code = """
import sys; sys.modules["pyarrow"] = None
import hingeline, numpy, pandas
features = hingeline.Encoder(sparse_output=False).fit_transform(pandas.read_pickle("frame"))
numpy.save("features", features)
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    expected = Encoder(sparse_output=False).fit_transform(frame)
    assert_array_equal(np.load(tmp_path / "features.npy"), expected)


def test_a_model_of_image_files_takes_their_pixels(command, tmp_path):
    folder = ROOT / "examples" / "shapes"
    command("train", folder, "-o", tmp_path / "model")
    expected = pd.read_csv(io.StringIO(command("predict", tmp_path / "model", folder, "--scores")))
    images = np.array([np.asarray(Image.open(folder / name)) for name in expected["file"]])
    scores = hingeline.load(tmp_path / "model").decision_function(images)
    assert_allclose(scores, expected.filter(like="score_"), atol=1e-9)


def test_penguins_from_the_file_to_a_score():
    frame = pd.read_csv(ROOT / "examples" / "penguins.csv")
    y = frame.pop("species")
    assert cross_val_score(LogisticRegression(), frame, y).mean() > 0.97
