#!/usr/bin/env bash
# Fuzzes each parser and the model loader for the given number of seconds (default 600).
# Needs cargo-fuzz, and Python with SciPy for the first inputs. Targets may be named after the time.
set -euo pipefail
cd "$(dirname "$0")"
seconds=${1:-600}
targets=("${@:2}")
[ ${#targets[@]} -gt 0 ] || targets=(libsvm table arff json_lines fasttext array model)

mkdir -p corpus/{libsvm,table,arff,json_lines,fasttext,array,model}
printf '# a\n+1 qid:3 0:1 2:-.5e1 # b\r\n\n-1 12345678:2 1:1\n' > corpus/libsvm/seed
printf 'T\nisland;sex;x;day;y\nA;"m";1,5;31/01/24 1:00 PM;a\nB;NA;$2;3 May 2024;b\n\0' > corpus/table/dressed
{ head -6 ../examples/penguins.csv; tail -2 ../examples/penguins.csv; printf '\20'; } > corpus/table/seed
cat > corpus/arff/seed <<'ARFF'
@attribute size real
@attribute 'colour' {red, 'a\'b'}
@attribute seen date "dd/MM/yyyy"
@attribute tame {0,1}
@attribute kind string
@data
1.5, red, '31/01/2024', 1, cat % a comment
{0 ?, 1 'a\'b', 4 dog}
ARFF
echo '{"size":NaN,"colour":"\u00e9","seen":"2024-01-31T01:00+01:00","tame":true,"a":{"e":[1,2e3]},"kind":"dog"}' > corpus/json_lines/seed
printf 'a text\nmore __label__dog text\n\nnone\n' > corpus/fasttext/seed
cp ../crates/hingeline-io/tests/fixtures/version-1.model corpus/model/seed
printf 'solver_type MCSVM_CS\nnr_class 2\nlabel 1 0\nnr_feature 1\nbias 1\nw\n1 -1\n2 -2\n' > corpus/model/text
"${PYTHON:-python3}" - <<'PYTHON'
import numpy as np, scipy.sparse as sp
for name, array in enumerate([np.eye(2), np.eye(2, dtype=">i2", order="F"), np.array(["a", "b"])]):
    np.save(f"corpus/array/{name}", array)
for kind in ["csr", "csc", "coo"]:
    sp.save_npz(f"corpus/array/{kind}", sp.eye(2, format=kind), compressed=kind == "coo")
PYTHON

# The parsers are safe Rust, so a sanitizer would only slow them.
for target in "${targets[@]}"; do
    cargo fuzz run --sanitizer none "$target" -- -max_total_time="$seconds" -timeout=10 -max_len=4096
done
