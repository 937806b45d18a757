"""The commands that only look: `show`, `explain`, `report` and `backends`."""

import contextlib
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from linwise import backends as registry
from linwise.cli import options, output, streams
from linwise.core.errors import Declined, Invalid, Unplanned, UsageError, cause_of
from linwise.core.family import Family
from linwise.ops import OPS
from linwise.ops.reading import read_problem
from linwise.planning import explanation
from linwise.planning.decider import Decider
from linwise.planning.settings import Settings
from linwise.wisdom.records import Entry, backend_of, fastest

_EVIDENCE = {None: "samples", "call": "one call", "program": "a program's calls"}


def show(
    threads: options.Threads = None,
    wisdom: options.Wisdom = None,
    as_json: options.AsJson = False,
    quiet: options.Quiet = False,
) -> None:
    """List the stored problems, each with its fastest candidate."""
    decider = Decider(Settings.resolve(wisdom, threads=threads))
    rows: list[dict[str, Any]] = []
    for profile, key, entry in decider.store.everything().entries():
        best, differences = fastest(entry), profile.differences(decider.profile)
        rows.append(
            {
                "problem": key,
                "fastest": best,
                "seconds": best and entry[best].seconds,
                "effort": best and entry[best].effort,
                "differences": differences,
                "evidence": best and _EVIDENCE[entry[best].evidence],
                "adopted": sorted(name for name in entry if entry[name].adopted),
                "expired": {} if differences else _expired(key, entry),
            }
        )
    rows.sort(key=lambda row: (row["differences"], row["problem"]))
    if as_json:
        return output.print_json(rows)
    if not quiet:
        print(f"{len(rows)} entries in {decider.store.path}")
    if rows:
        headers = "problem", "fastest", "time", "effort", "applies", "note"
        output.print_table(headers, map(_shown, rows))
    return None


def _expired(key: str, entry: Entry) -> dict[str, str]:
    """The reason for each. Only the program that defines a function can tell about its variants."""
    reasons = {}
    for name, record in entry.items() if key.partition("(")[0] in OPS else ():
        if backend := registry.find_backend(backend_of(name)):
            with contextlib.suppress(Declined):
                reasons[name] = record.why_expired(backend.version(), backend.blas_identity)
    return {name: reason for name, reason in reasons.items() if reason}


def _note(row: dict[str, Any]) -> str:
    notes = ["adopted from another machine"] * bool(row["adopted"])
    reasons = {backend_of(name): why for name, why in row["expired"].items()}
    notes += [f"expired for {backend}: {why}" for backend, why in reasons.items()]
    if Family.is_key(row["problem"]):
        notes.append("a range, served by its nearest timed member")
    elif row["effort"] == "measure":
        notes.append(f"timed on {row['evidence']}")
    return "; ".join(notes)


def _shown(row: dict[str, Any]) -> list[str]:
    time = explanation.duration(row["seconds"]) if row["seconds"] else ""
    applies = f"no: {', and '.join(row['differences'])}" if row["differences"] else "here"
    return [row["problem"], row["fastest"] or "", time, row["effort"] or "", applies, _note(row)]


def explain(
    problem: options.Problem,
    backends: options.Backends = None,
    threads: options.Threads = None,
    wisdom: options.Wisdom = None,
    as_json: options.AsJson = False,
    quiet: options.Quiet = False,
) -> None:
    """Say who would serve a problem in a program, and why. Times nothing."""
    decider = Decider(Settings.resolve(wisdom, backends=backends, threads=threads))
    if Family.is_key(problem):
        raise UsageError("explain takes one problem; `check` and `tune` take a range")
    try:
        outcome = explanation.explain(decider, decider.tuning_problem(read_problem(problem)))
    except Invalid:
        raise
    except Unplanned as reason:
        outcome = explanation.unplanned(problem, reason)
    (output.print_json if as_json else output.print_explanation)(outcome)


def report(
    file: Annotated[str, Argument(help="The HTML file to write, or - for standard output.")],
    threads: options.Threads = None,
    wisdom: options.Wisdom = None,
    quiet: options.Quiet = False,
) -> None:
    """Write a page that plots each backend's speed against size."""
    from linwise.report.page import render

    decider = Decider(Settings.resolve(wisdom, threads=threads))
    if file != streams.STANDARD and Path(file).suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"the report's name should end in .html, unlike {file}")
    try:
        streams.write(file, render(decider.store.everything(), decider.profile).encode())
    except OSError as error:
        raise UsageError(f"cannot write {file}: {cause_of(error)}") from None
    if file != streams.STANDARD and not quiet:
        print(f"wrote {file}")


def backends(
    wisdom: options.Wisdom = None, as_json: options.AsJson = False, quiet: options.Quiet = False
) -> None:
    """List the backends, and how to get those that are missing."""
    rows: list[dict[str, str | None]] = []
    for name in registry.backend_names():
        backend, version, note = registry.backend_named(name), None, None
        try:
            version = backend.version()
        except Declined as reason:
            note = str(reason)
        rows.append({"name": name, "version": version, "effort": str(backend.effort), "note": note})
    for name, failure in registry.plug_ins()[1].items():
        rows.append({"name": name, "version": None, "effort": None, "note": f"broken: {failure}"})
    if as_json:
        output.print_json([row | {"available": row["version"] is not None} for row in rows])
    else:
        cells = [[value or "" for value in row.values()] for row in rows]
        output.print_table(("backend", "version", "from effort", "note"), cells)
