from pathlib import Path

import pytest
from support import python

from linwise import UsageError
from linwise.workload.reader import read_workload

CLEAN = """\
# Café service
inv(f64[4,4]) * 30  # hot
solve(f64[n,n], f64[n,k]) * 2 for n in range(8, 17, 8) for k in (1, 3)

inv(f64[4,4])
"""


def read(data):
    Path("load.txt").write_bytes(data if isinstance(data, bytes) else data.encode())
    return {str(problem): calls for problem, calls in read_workload(Path("load.txt")).items()}


def test_counts_ranges_and_comments():
    ranged = {f"solve(f64[{n},{n}], f64[{n},{k}])": 2 for n in (8, 16) for k in (1, 3)}
    assert read(CLEAN) == {"inv(f64[4,4])": 31} | ranged


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\r\n", "\r", " \t\n  "])
def test_files_as_editors_save_them(encoding, newline):
    assert read(CLEAN.upper().rstrip().replace("\n", newline).encode(encoding)) == read(CLEAN)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("inv(f64[4,5])", "square"),
        ("inv(f64[n,n])", "n is not a size"),
        ("inv(f64[n,n]) for n in sizes", "sizes go like"),
        ("inv(f64[n,n]) for n in range(1, 999999999999)", "may hold 100,000"),
        ("inv(f64[4,4]) * lots", "lots is not a size"),
    ],
)
def test_a_mistake_names_its_line(line, message):
    with pytest.raises(UsageError, match=f"load.txt, line 2: .*{message}"):
        read(f"det(f64[2,2])\n{line}\n")


@pytest.mark.parametrize("name", ["small", "stacks", "dense"])
def test_stock_workloads(name):
    assert len(read_workload(Path(name))) > 20


def test_recording_counts_calls_across_processes_and_keeps_typed_lines():
    Path("load.txt").write_text("# mine\ndet(f64[9,9])")
    script = """
        import multiprocessing, numpy as np
        from linwise import planner
        def work(n):
            for _ in range(10):
                planner.inv(np.eye(2)), planner.inv(np.eye(n).tolist())
        work(3)
        forking = multiprocessing.get_context("fork")
        children = [forking.Process(target=work, args=(4,)) for _ in range(16)]
        [child.start() for child in children], [child.join() for child in children]
    """
    python(script, LINWISE_RECORD="load.txt", LINWISE_EFFORT="estimate")
    assert Path("load.txt").read_text().splitlines() == [
        "# mine",
        "det(f64[9,9])",
        "inv(f64[2,2]) * 170",
        "inv(f64[3,3]) * 10",
        "inv(f64[4,4]) * 160",
    ]


def test_a_killed_process_has_recorded_its_problems():
    script = "import os, linwise; linwise.planner.inv([[2.0]]); os.kill(os.getpid(), 9)"
    python(script, check=False, LINWISE_RECORD="load.txt")
    assert Path("load.txt").read_text() == "inv(f64[1,1]) * 1\n"
