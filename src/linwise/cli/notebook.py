"""`%load_ext linwise`, and the cell magic `%%linwise_profile`."""

import ast
import functools
import tempfile
from pathlib import Path
from typing import Any

from linwise.api.launching import install, uninstall

_MAGIC = "linwise_profile"


def load_ipython_extension(shell: Any) -> None:
    install()

    @functools.wraps(profile_cell)
    def magic(line: str, cell: str) -> Any:
        return profile_cell(shell, line, cell)

    shell.register_magic_function(magic, "cell", _MAGIC)


def unload_ipython_extension(shell: Any) -> None:
    uninstall()
    shell.magics_manager.magics["cell"].pop(_MAGIC, None)


def profile_cell(shell: Any, line: str, cell: str) -> Any:
    """Runs the cell unrouted, and reports where its linear algebra went. Takes --any-signs."""
    from IPython.core.error import UsageError

    from linwise.api.default import default_decider
    from linwise.cli.run_reports import print_report
    from linwise.interpose.installation import Installation
    from linwise.interpose.profile_report import ProfileReport
    from linwise.interpose.profiling import Profiler
    from linwise.interpose.routing import Routing
    from linwise.interpose.run_clock import RunClock
    from linwise.interpose.run_summary import Run

    if line.split() not in ([], ["--any-signs"]):
        raise UsageError(f"%%{_MAGIC} takes only --any-signs, not {line.strip()!r}")
    statements, value = _compiled(shell, cell)
    with tempfile.TemporaryDirectory(prefix="linwise-profile-") as folder:
        routing = Routing(default_decider, any_signs=bool(line.split()))
        profiler = Profiler(folder, routing, counts_dot=False, name_file=_namer(shell))
        with Installation(profiler.start):
            clock = RunClock(leaves_out_imports=True)
            try:
                exec(statements, shell.user_global_ns, shell.user_ns)
                return eval(value, shell.user_global_ns, shell.user_ns)
            finally:
                run = Run(**clock.stop())
                print_report(ProfileReport(Path(folder), run, is_of_cell=True))


def _compiled(shell: Any, cell: str) -> tuple[Any, Any]:
    """Its statements, and the expression at its end that is to be displayed."""
    source = shell.transform_cell(cell)
    name = shell.compile.cache(source, shell.execution_count - 1)
    body, last = ast.parse(source, name).body, ast.parse("None", mode="eval")
    if body and isinstance(body[-1], ast.Expr) and not source.rstrip().endswith(";"):
        last = ast.Expression(body[-1].value)
        del body[-1]
    return compile(ast.Module(body, []), name, "exec"), compile(last, name, "eval")


def _namer(shell: Any) -> Any:
    """A cell's file is known to the user as In[3]."""
    return lambda file: (shell.compile.format_code_name(file) or ("", Path(file).name))[1]
