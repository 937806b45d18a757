"""What linwise adds to a whole process that does next to nothing: python bench/startup.py

It enables this environment for a moment.
"""

import functools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import against, publish, table

LINWISE = str(Path(sys.executable).with_name("linwise"))
ROUNDS = 61
# Each script, and the most milliseconds that `linwise run` and `enable` should add to it.
SCRIPTS = {
    "Never imports NumPy": ("pass", 20, 1),
    "Imports NumPy": ("import numpy", 35, 35),
    "Inverts one matrix": ("import numpy as np; np.linalg.inv(np.eye(50) + 1)", 35, 35),
}


def milliseconds(*command):
    start = time.perf_counter()
    subprocess.run(command, check=True)
    return 1e3 * (time.perf_counter() - start)


def main():
    said = subprocess.run([LINWISE, "enable"], capture_output=True, text=True, check=True).stdout
    switch = Path(said.partition(", by ")[2].strip())
    text = switch.read_text()
    switch.unlink()

    def enabled(script):
        switch.write_text(text)
        try:
            return milliseconds(sys.executable, script)
        finally:
            switch.unlink()

    ways = [
        functools.partial(milliseconds, sys.executable),
        functools.partial(milliseconds, LINWISE, "run"),
        enabled,
    ]
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_DATA_HOME"], script = folder, Path(folder, "script.py")
        for name, (source, *limits) in SCRIPTS.items():
            script.write_text(source)
            plain, *others = zip(
                *([way(script) for way in ways] for _ in range(ROUNDS)), strict=True
            )
            added = [statistics.median(map(float.__sub__, times, plain)) for times in others]
            cells = [
                against(f"{x:.1f} ms", x <= most) for x, most in zip(added, limits, strict=True)
            ]
            rows.append([name, f"{statistics.median(plain):.1f} ms", *cells])
    publish("startup", table(["Script", "Plain", "`linwise run` adds", "`enable` adds"], rows))


if __name__ == "__main__":
    main()
