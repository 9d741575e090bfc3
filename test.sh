#!/usr/bin/env bash
# Runs the Rust and Python tests. With arguments, runs only pytest, and passes them to it.
# Needs Rust and Python 3.11 or later; the Spark tests also need Java 17 or later.
# The tests' environment is made in $VENV (.venv), from $PYTHON or else the newest Python at hand.
set -euo pipefail
cd "$(dirname "$0")"

newest_python() {
    # ONNX Runtime, which the tests need, has no build for Python 3.15.
    for python in python3.{14,13,12} python3; do
        "$python" -c "import ensurepip" 2>/dev/null && break
    done
    echo "$python"
}

# The tests start Python hundreds of times, and each would compile scikit-learn anew.
unset PYTHONDONTWRITEBYTECODE
venv=${VENV:-.venv}
[ -d "$venv" ] || "${PYTHON:-$(newest_python)}" -m venv "$venv"
# shellcheck source=/dev/null
source "$venv/bin/activate"
install() { python -m pip install --quiet --no-compile --disable-pip-version-check "$@"; }
{ install "pip>=25.1" && install --group test; } &
installing=$!

# One build serves both suites. maturin would compile the library again with other features.
export PYO3_BUILD_EXTENSION_MODULE=1
cargo build --locked --workspace --all-features --lib --bins --tests
[ "$(uname)" = Darwin ] && suffix=dylib || suffix=so
rm -f python/hingeline/_core.abi3.so
built=$(cd "${CARGO_TARGET_DIR:-target}/debug" && pwd)
cp "$built/lib_core.$suffix" python/hingeline/_core.abi3.so
wait "$installing"

[ $# -gt 0 ] || cargo test --locked --workspace --all-features --no-fail-fast
export PYTHONPATH=$PWD/python HINGELINE=$built/hingeline
python -m pytest --numprocesses auto --dist loadfile "$@"
