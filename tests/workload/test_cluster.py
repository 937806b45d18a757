"""A real Dask cluster on loopback, whose three workers have two profiles."""

import json
import os
from pathlib import Path

import pytest
from support import linwise

from linwise import Planner
from linwise.core import system
from linwise.wisdom.document import Document

distributed = pytest.importorskip("distributed")
KEY = "cholesky(f64[50,50])"


@pytest.mark.skipif(system.usable_cores() < 2, reason="there is only one core")
def test_each_profile_is_tuned_once_and_every_worker_is_served():
    def source_on_worker():
        from linwise import Planner

        return Planner(wisdom_only=True).plan("cholesky(f64[50,50])").source

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=3, **options) as cluster,
        cluster.get_client() as client,
    ):
        odd_one = list(client.nthreads())[:1]
        client.run(lambda: os.environ.update(LINWISE_THREADS="1"), workers=odd_one)
        tune = ["tune", KEY, "--dask", cluster.scheduler_address, "--effort", "measure", "--json"]
        for source in ("measured", "wisdom"):
            outcomes = json.loads(linwise(*tune, "--wisdom", "fleet.json").stdout)
            assert [outcome["source"] for outcome in outcomes] == [source] * 2
        assert len(Document.read(Path("fleet.json")).profiles) == 2
        client.register_plugin(Planner(wisdom="fleet.json").dask_plugin())
        assert list(client.run(source_on_worker).values()) == ["wisdom"] * 3
