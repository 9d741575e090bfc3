"""Threads, forks, workers and Ctrl-C."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
from joblib import Parallel, delayed, parallel_config
from numpy.testing import assert_allclose

from hingeline import LinearSVC, LogisticRegression, SGDClassifier, _core, _input, _settings
from oracle import dataset

unix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def fitted_bits(_=None):
    X, y = dataset("big", 3)
    estimators = LinearSVC(loss="hinge", n_jobs=2), LogisticRegression(n_jobs=2)
    return [estimator.fit(X, y).coef_.tobytes() for estimator in estimators]


def test_eight_threads_give_the_same_bits():
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(fitted_bits, range(8))) == [fitted_bits()] * 8


@unix
def test_a_forked_child_gives_the_same_bits():
    expected = fitted_bits()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(fitted_bits).get(timeout=120) == expected


def test_a_joblib_worker_keeps_to_its_share():
    with parallel_config("loky", inner_max_num_threads=1):
        shares = Parallel(n_jobs=2)(delayed(_settings.threads)(n) for n in (None, -1, 3))
    assert shares == [1, 1, 3]


@pytest.fixture
def ctrl_c_raises():
    """A shell starts a background job with SIGINT ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@unix
def test_ctrl_c_stops_a_fit_and_leaves_the_estimator_usable(ctrl_c_raises):
    X, y = dataset("big", 3)
    endless = SGDClassifier(max_iter=10**9, tol=None, time_limit=60)
    # The timer's thread can only run if the fit has released the GIL.
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        endless.fit(X, y)
    assert time.monotonic() - start < endless.time_limit
    assert not hasattr(endless, "coef_")
    assert endless.set_params(max_iter=5).fit(X, y).score(X, y) > 0.6


def test_an_exception_while_watching_cancels_an_exact_fit():
    def interrupt(step):
        raise KeyboardInterrupt

    X, y = dataset("big", 3)
    with pytest.raises(KeyboardInterrupt):
        _core.fit({"loss": "hinge"}, (X, y.astype("u4"), 3, None), None, interrupt)


@pytest.mark.parametrize("rows", [200, 6000])
def test_indices_that_change_during_a_fit_are_not_read(rows):
    X = sp.random_array((rows, 500), density=0.1, format="csr", rng=0)
    data = _input.as_features(X), (np.arange(rows) % 2).astype("u4"), 2, None
    settings = {"optimizer": "sgd", "descent": {"length": {"epochs": 20_000 // rows}}}
    expected = _core.fit(settings, data, None, None)["model"][0]

    def spoil(step):
        X.indices[:] = 2**31 - 1

    assert (_core.fit(settings, data, None, spoil)["model"][0] == expected).all()


def test_a_large_sparse_matrix_is_scored_in_blocks_as_a_whole():
    X = sp.random_array((6000, 500), density=0.1, format="csr", rng=0)
    model = LogisticRegression().fit(X[:300], np.arange(300) % 3)
    assert_allclose(model.decision_function(X), X @ model.coef_.T + model.intercept_, atol=1e-12)
    X.data[-1] = np.nan
    with pytest.raises(ValueError, match="row 5999"):
        model.predict(X)
    X.indices[-1] = 500
    with pytest.raises(ValueError, match="row 5999 has an index past"):
        model.predict(X)


def test_verbose_draws_a_bar(capsys, cancer):
    LogisticRegression(verbose=1).fit(*cancer)
    output = capsys.readouterr()
    assert output.out == "" and "##" in output.err and "gap" in output.err


def test_the_command_does_not_wait_for_scikit_learn():
    code = "import sys, hingeline.__main__; print({'sklearn', 'numpy'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
