#!/bin/sh
# Installs linwise into a new environment outside the checkout and runs the main job there, from
# Python and from C. Then it adds numba and TensorFlow and tunes with those.
#
#   tests/install.sh WHEEL | SDIST | git+file:///CLONE
set -eu
case $1 in
  git+*) source=$1 ;;
  *) source=file://$(realpath "$1") ;;
esac
root=$(realpath "$(dirname "$0")/..")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
cp -r "$root/bench/demo.py" "$root/bench/timing.py" "$root/examples/c" .
"${PYTHON:-python3}" -m venv venv
export PATH="$folder/venv/bin:$PATH" XDG_DATA_HOME="$folder/data" XDG_CACHE_HOME="$folder/cache"

# Built once, so that the second installation does not compile the kernels again.
pip wheel --quiet --no-deps "$source"
wheel=$(echo linwise-*.whl)

were_timed() {
  cat output.txt
  for backend; do
    grep -Eq "$backend\.[^ ]+ +[0-9.]+ [nµm]?s" output.txt || { echo "$backend was not timed"; exit 1; }
  done
}

pip install --quiet "$wheel"
linwise backends | grep -F '[numba]'
linwise backends | grep -F '[tensorflow]'
python demo.py > output.txt
were_timed cpp scipy numpy
grep -q 'serves from wisdom' output.txt
c/run.sh

served='import sys, numpy; numpy.linalg.inv([[2.]]); assert sys.modules["linwise"].planner.stats()'
linwise run -I -c "$served"
linwise enable
python -c "$served"
pip uninstall --quiet --yes linwise
test -z "$(python -c 'import numpy; numpy.linalg.inv([[2.]])' 2>&1)"

# The tests compile xla_aot's runtime, which takes minutes. Here it need only have been shipped.
pip install --quiet "$wheel[numba,tensorflow]"
linwise tune 'matmul(f64[8,8], f64[8,8])' --backends numba,tf_eager,tf_function,tf_xla > output.txt
were_timed numba tf_eager tf_function tf_xla
ls venv/lib/*/site-packages/linwise/backends/aot/shim.cc
