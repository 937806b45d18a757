"""A real Dask cluster on loopback, with workers in processes of their own."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import linwise

from linwise import Planner
from linwise.core import system
from linwise.wisdom.document import Document

distributed = pytest.importorskip("distributed")
KEY = "cholesky(f64[50,50])"
OPTIONS = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}


@pytest.mark.skipif(system.usable_cores() < 2, reason="there is only one core")
def test_each_profile_is_tuned_once_and_every_worker_is_served():
    def source_on_worker():
        from linwise import Planner

        return Planner(wisdom_only=True).plan("cholesky(f64[50,50])").source

    with (
        distributed.LocalCluster(n_workers=3, **OPTIONS) as cluster,
        cluster.get_client() as client,
    ):
        odd_one = list(client.nthreads())[:1]
        client.run(lambda: os.environ.update(LINWISE_THREADS="2"), workers=odd_one)
        tune = ["tune", KEY, "--dask", cluster.scheduler_address, "--effort", "measure", "--json"]
        for source in ("measured", "wisdom"):
            outcomes = json.loads(linwise(*tune, "--wisdom", "fleet.json").stdout)
            assert [outcome["source"] for outcome in outcomes] == [source] * 2
        assert len(Document.read(Path("fleet.json")).profiles) == 2
        client.register_plugin(Planner(wisdom="fleet.json").dask_plugin())
        assert list(client.run(source_on_worker).values()) == ["wisdom"] * 3


def test_the_plug_in_keeps_wisdom_only_and_workers_keep_to_one_thread():
    def outcome():
        from linwise import WisdomMiss, planner

        try:
            planner.inv([[2.0]])
        except WisdomMiss:
            return "miss"
        return planner._decider.profile.threads

    with (
        distributed.LocalCluster(n_workers=1, **OPTIONS) as cluster,
        cluster.get_client() as client,
    ):
        client.register_plugin(Planner(wisdom_only=True).dask_plugin())
        cluster.scale(2)
        client.wait_for_workers(2)
        assert list(client.run(outcome).values()) == ["miss", "miss"]
        client.register_plugin(Planner().dask_plugin())
        assert list(client.run(outcome).values()) == [1, 1]


def test_the_example_inverts_a_stack_that_no_worker_could_hold():
    example = Path(__file__).parents[2] / "examples/dask_stack.py"
    done = subprocess.run([sys.executable, example], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert "1000 MB on workers of 600 MB" in done.stdout and float(done.stdout.split()[-1]) < 1e-14
