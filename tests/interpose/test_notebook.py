"""The IPython extension, in a real kernel."""

import sys

import pytest
from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpec


@pytest.fixture
def run_cell(monkeypatch, tmp_path):
    """Gives a cell's status, and all that it printed or displayed."""
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    manager = KernelManager(transport="ipc", ip="kernel", connection_file="kernel.json")
    command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    manager._kernel_spec = KernelSpec(argv=command, language="python")
    manager.start_kernel()
    client = manager.client()
    client.start_channels()
    client.wait_for_ready(120)

    def run(source):
        shown = []

        def keep(message):
            content = message["content"]
            shown.append(content.get("text", "") + content.get("data", {}).get("text/plain", ""))

        reply = client.execute_interactive(source, output_hook=keep, timeout=120)["content"]
        return reply.get("ename", "ok"), "".join(shown)

    yield run
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def test_the_extension_routes_profiles_and_explains(run_cell):
    calls = "np.linalg.inv(a); sum(s['calls'] for s in planner.stats().values())"
    assert run_cell("%load_ext linwise") == ("ok", "")
    run_cell("import numpy as np\nfrom linwise import planner\na = np.eye(4) + 1")
    assert run_cell(calls) == ("ok", "1")

    status, shown = run_cell("%%linwise_profile\nb = a + 1\nx = np.linalg.solve(b, b)\nx.shape")
    (row,) = [line for line in shown.splitlines() if line.startswith("solve(f64[4,4]")]
    assert status == "ok" and row.endswith("In[4]:2") and shown.endswith("(4, 4)")
    assert "`np.dot`" in shown and run_cell("len(x)") == ("ok", "4")
    status, shown = run_cell("%%linwise_profile\nnp.linalg.inv(0 * a)")
    assert status == "LinAlgError" and "1 call on 1 problem" in shown
    assert run_cell("%%linwise_profile --fast\npass")[0] == "UsageError"
    assert run_cell(calls) == ("ok", "2")

    printed = run_cell("print(planner.explain('inv', a), end='')")
    assert run_cell("planner.explain(planner.inv, a)") == printed and "served by" in printed[1]

    run_cell("%unload_ext linwise")
    assert run_cell(calls) == ("ok", "2")
