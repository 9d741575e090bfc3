"""Work that is too large is refused, and work that is merely huge is done."""

import ctypes
import mmap
import os
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp

from hingeline import LinearSVC

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="relies on Linux's memory")

CAPPED = """
import resource
import numpy as np, pytest, scipy.sparse as sp
from hingeline import LinearSVC, LinearSVCCV, SGDClassifier

pages = int(open("/proc/self/statm").read().split()[0])
resource.setrlimit(resource.RLIMIT_AS, (pages * resource.getpagesize() + 2**30,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

y = np.arange(10) % 2
wide = sp.eye(10, 260_000_000, format="csr")
for kind in LinearSVC, LinearSVCCV, SGDClassifier:
    with pytest.raises(MemoryError, match="MB of memory"):
        kind(n_jobs=1).fit(wide, y)
with pytest.raises(MemoryError, match="MB of memory"):
    SGDClassifier(n_jobs=1).partial_fit(wide, y, classes=[0, 1])
with pytest.raises(ValueError, match="past the limit"):
    LinearSVC(n_jobs=1).fit(sp.eye(10, 4_000_000_000, format="csr"), y)

model = LinearSVC(n_jobs=1)
model.coef_, model.intercept_ = np.ones((10_000, 1)), np.zeros(10_000)
with pytest.raises(MemoryError, match="MB of memory"):
    model.decision_function(np.ones((100_000, 1)))
"""


def test_work_that_cannot_fit_raises_and_python_lives_on():
    subprocess.run([sys.executable, "-c", CAPPED], check=True)


@pytest.mark.skipif(not os.environ.get("HINGELINE_HUGE"), reason="needs 10 GB; set HINGELINE_HUGE")
def test_offsets_past_two_billion():
    stored = 2**16
    rows = 2**31 // stored + 2048
    random = np.random.default_rng(0)
    small = random.standard_normal((rows, 3), np.float32)
    y = small.sum(axis=1) + random.standard_normal(rows) > 0
    X = sp.csr_array((rows, 4 * stored), dtype=np.float32)
    X.data = untouched(rows * stored, np.float32)
    X.data.reshape(rows, stored)[:, :3] = small
    X.indices = repeated(np.tile(np.arange(stored, dtype=np.int64), 128), rows // 128)
    X.indptr = np.arange(rows + 1, dtype=np.int64) * stored

    model, twin = LinearSVC(C=1e-3).fit(X, y), LinearSVC(C=1e-3).fit(small, y)
    assert model.converged_ and model.objective_ == pytest.approx(twin.objective_, rel=2e-4)
    expected = small @ model.coef_[0, :3] + model.intercept_
    np.testing.assert_allclose(model.decision_function(X), expected, atol=1e-9)


def untouched(length, dtype):
    """Zeros that take no memory until they are written, a small page at a time."""
    size = length * np.dtype(dtype).itemsize
    return np.frombuffer(mmap.mmap(-1, size, mmap.MAP_PRIVATE), dtype)


def repeated(block, times):
    """Copies of `block`, end to end, that all share its memory."""
    whole, file = untouched(block.size * times, block.dtype), os.memfd_create("block")
    os.write(file, block)
    map_fixed, libc = 0x10, ctypes.CDLL(None)
    for part in whole.reshape(times, -1):
        place = ctypes.c_void_p(part.ctypes.data), ctypes.c_size_t(part.nbytes)
        libc.mmap(*place, mmap.PROT_READ, mmap.MAP_SHARED | map_fixed, file, ctypes.c_long(0))
    assert (whole[-block.size :] == block).all()
    return whole
