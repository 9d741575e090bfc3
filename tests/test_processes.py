"""Threads, forks, workers and Ctrl-C."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from joblib import Parallel, delayed, parallel_config

from hingeline import LinearSVC, LogisticRegression, SGDClassifier, _core, _settings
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


@unix
def test_ctrl_c_stops_a_fit_and_leaves_the_estimator_usable():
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


def test_verbose_draws_a_bar(capsys, cancer):
    LogisticRegression(verbose=1).fit(*cancer)
    output = capsys.readouterr()
    assert output.out == "" and "##" in output.err and "gap" in output.err


def test_the_command_does_not_wait_for_scikit_learn():
    code = "import sys, hingeline.__main__; print({'sklearn', 'numpy'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
