"""The commands that move wisdom: `export`, `import` and `forget`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from linwise.cli import options, output
from linwise.core.errors import UsageError
from linwise.core.family import Family
from linwise.planning.decider import Decider
from linwise.planning.settings import Settings
from linwise.wisdom.document import Document
from linwise.wisdom.transfer import export_file, import_documents


def export(
    file: Annotated[Path, Argument(help="The file to write.")],
    wisdom: options.Wisdom = None,
    as_json: options.AsJson = False,
) -> None:
    """Write all stored wisdom, for every machine, to one file."""
    settings = Settings.resolve(wisdom)
    if wisdom and settings.wisdom and not settings.wisdom.exists():
        raise UsageError(f"there is no store {wisdom}")
    count = export_file(Decider(settings).store, file)
    if as_json:
        output.print_json({"entries": count})
    else:
        print(f"wrote {count} entries to {file}")


def import_files(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Wisdom files.")],
    adopt: Annotated[
        bool, Option("--adopt", help="Use other machines' entries where this one has none.")
    ] = False,
    threads: options.Threads = None,
    wisdom: options.Wisdom = None,
    as_json: options.AsJson = False,
) -> None:
    """Merge wisdom files into the store, all or nothing, and say how much applies here."""
    decider = Decider(Settings.resolve(wisdom, threads=threads))
    report = import_documents(decider.store, map(Document.read, files), decider.profile, adopt)
    (output.print_json if as_json else print)(report)


def forget(
    problems: options.Problems = None,
    wisdom: options.Wisdom = None,
    as_json: options.AsJson = False,
) -> None:
    """Remove the named problems from the store, or all of them. System wisdom stays."""
    items = options.workload_of(problems, None) if problems else {}
    store = Decider(Settings.resolve(wisdom)).store
    keys = [str(item) for item in items]
    for family in (item for item in items if isinstance(item, Family)):
        store.require_readable()
        stored = {key for profile in store.profiles() for key in store.keys(profile)}
        keys += [key for key in stored if (family.template.size_in(key) or 0) in family.sizes]
        # A wider range would go on serving these sizes, by whatever timings it had left.
        keys += [key for key in stored if family.overlaps(key)]
    count = store.forget(keys or None)
    if as_json:
        output.print_json({"entries": count})
    else:
        print(f"forgot {count} entries")
