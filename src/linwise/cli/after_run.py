"""What `linwise run` does once the program has ended: it reports, or tunes.

That is a process of its own, so nothing in it changes the program's state or exit status.
"""

import ast
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import _linwise_hook
from linwise.cli import streams
from linwise.core.errors import LinwiseError, UsageError

_REQUEST, _EARLIER = "request.json", "earlier.txt"


def prepare(mode: str, workload: str | None, time_limit: float, quiet: bool) -> None:
    """Before the program starts."""
    if mode == "tune" and os.environ.get("LINWISE_WISDOM", "").strip() == ":memory:":
        raise UsageError("--tune needs a file to keep its wisdom in")
    folder = Path(tempfile.mkdtemp(prefix=f"linwise-{mode}-"))
    os.environ[_linwise_hook.FOLDER] = str(folder)
    if mode == "tune":
        workload = os.environ.get("LINWISE_RECORD") or str(folder / "workload.txt")
    if workload and workload != streams.STANDARD:
        workload = str(Path(workload).expanduser().absolute())
    if mode == "tune" and workload:
        os.environ["LINWISE_RECORD"] = workload
        if Path(workload).is_file():
            shutil.copy(workload, folder / _EARLIER)
    (folder / _REQUEST).write_text(json.dumps([mode, workload, time_limit, quiet]))


def main() -> None:
    from linwise.cli import run_reports, run_tuning
    from linwise.interpose.run_summary import Run

    folder, run = Path(sys.argv[1]), Run(**ast.literal_eval(sys.argv[2]))
    mode, workload, time_limit, quiet = json.loads((folder / _REQUEST).read_text())
    try:
        if mode == "profile":
            run_reports.report_profile(folder, run, workload)
        elif mode == "compare":
            run_reports.report_comparison(folder)
        elif run.was_interrupted:
            print("linwise: the program was interrupted, so nothing is tuned", file=sys.stderr)
        else:
            if not quiet:
                run_tuning.report_steps(folder)
            run_tuning.tune(Path(workload), folder / _EARLIER, run.seconds, time_limit, quiet)
    except (LinwiseError, OSError) as error:
        outcome = "nothing more is tuned" if mode == "tune" else "the report failed"
        print(f"linwise: {outcome}: {error}", file=sys.stderr)
    except KeyboardInterrupt:
        print("linwise: interrupted; what was finished is saved", file=sys.stderr)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main()
