#!/usr/bin/env bash
# Installs udsr from a built wheel and from a git URL (the last commit), and uses each outside the checkout:
# the main job, the language server's tests and the lexer. Dependencies are those of the Python that runs it.
#   tests/installs.sh .venv/bin/python
set -euo pipefail
python=$("${1:-python}" -c 'import sys; print(sys.executable)')
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

"$python" -m pip wheel --quiet --no-deps --no-build-isolation "$root"
for source in "$work"/udsr-*.whl "git+file://$root"; do
  echo "From $source"
  rm -rf site
  "$python" -m pip install --quiet --no-deps --no-build-isolation --target site "$source"
  export PYTHONPATH=$work/site
  "$python" -c 'import udsr_dsl; print(udsr_dsl.__file__)' | grep -F /site/udsr_dsl/
  site/bin/udsr run "$root"/examples/{kepler.sr,planets.csv} --evaluations 3000 --seed 0 --jobs 1 |
    grep -F 'period = distance**'
  "$python" -m pytest -q -n 0 -p no:cacheprovider "$root/tests/editor/test_server.py" -k 'definition or hover'
  "$python" -m pygments -f html "$root/examples/kepler.sr" | grep -Fo '<span class="k">noise</span>'
done
