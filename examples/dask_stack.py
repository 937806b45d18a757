"""Inverts a stack that is too large for one worker, block by block, with no tuning on the way.

It needs the extra `dask`: python examples/dask_stack.py
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import dask.array as da
import numpy as np
from distributed import LocalCluster

import linwise

MATRICES, BLOCK, N = 5_000_000, 60_000, 5
WORKER_BYTES = 600e6


def invert(block):
    return linwise.planner.inv(block)


def main(wisdom):
    options = {"threads_per_worker": 1, "memory_limit": WORKER_BYTES, "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as cluster, cluster.get_client() as client:
        # The last block is shorter, so a range of lengths is tuned, under the workers' own limits.
        lengths = f"inv(f64[k,{N},{N}]) for k in range(1, {BLOCK + 1})"
        where = ["--dask", cluster.scheduler_address, "--wisdom", wisdom]
        tune = [sys.executable, "-m", "linwise", "tune", lengths, "--effort", "measure", *where]
        subprocess.run(tune, check=True)
        client.register_plugin(linwise.Planner(wisdom=wisdom, wisdom_only=True).dask_plugin())

        noise = da.random.default_rng(0).random((MATRICES, N, N), chunks=(BLOCK, N, N))
        stack = noise + N * np.eye(N)
        inverses = stack.map_blocks(invert, meta=np.empty((0, N, N)))
        residuals = da.map_blocks(np.matmul, stack, inverses) - np.eye(N)
        worst = abs(residuals).max().compute()
    print(f"Inverted {stack.nbytes / 1e6:.0f} MB on workers of {WORKER_BYTES / 1e6:.0f} MB each.")
    print(f"The largest residual is {worst:.1e}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder, "wisdom.json"))
