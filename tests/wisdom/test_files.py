"""The wisdom format: merging, editors' variants, and files that are not wisdom."""

import contextlib
import getpass
import json
import socket
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from support import record, stored, write_wisdom

from linwise import Planner, WisdomError, WisdomMiss, WisdomWarning
from linwise.wisdom.document import LARGEST_FILE, Document
from linwise.wisdom.profile import Profile
from linwise.wisdom.records import merged
from linwise.wisdom.shipped import shipped_folder

KEY, OTHER = "inv(f64[5,5])", "det(f64[5,5])"
FORMAT_1 = Path(__file__).with_name("format-1.json")

records = st.builds(record, st.sampled_from([1e-6, 2e-6]), st.sampled_from("12"), st.integers(1, 2))
entries = st.dictionaries(st.sampled_from(["a.x", "b.y", "c.z"]), records)


@given(entries, entries, entries)
def test_merging_ignores_order_grouping_and_repeats(a, b, c):
    assert merged(a, b) == merged(b, a) == merged(merged(a, b), b)
    assert merged(merged(a, b), c) == merged(a, merged(b, c))
    assert all(merged(a, b)[name].date >= a[name].date for name in a)


def test_format_1_opens_whole():
    planner = Planner()
    with pytest.warns(WisdomWarning):
        planner.import_wisdom(FORMAT_1)
    planner.export_wisdom("out.json")
    assert json.loads(Path("out.json").read_text()) == json.loads(FORMAT_1.read_text())


def test_files_match_the_schema_and_name_no_host():
    Planner(wisdom="w.json").plan("cholesky(f64[200,200])")
    schema = json.loads((shipped_folder() / "schema.json").read_text())
    for path in (Path("w.json"), FORMAT_1):
        jsonschema.validate(json.loads(path.read_text()), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(json.loads(FORMAT_1.read_text().replace("seconds", "secs")), schema)
    text = Path("w.json").read_text()
    assert not any(f'"{x}"' in text for x in (socket.gethostname(), getpass.getuser()))
    assert str(Path.cwd()) not in text


def _reordered(text):
    return json.dumps(json.loads(text, object_pairs_hook=lambda pairs: dict(pairs[::-1])), indent=4)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_by_an_editor_reads_the_same(encoding):
    clean = Path(write_wisdom("clean.json", {KEY: {"scipy.getrf": 1e-6, "numpy.inv": 1e-5}}))
    Path("edited.json").write_bytes(
        _reordered(clean.read_text()).replace("\n", "\r\n").encode(encoding)
    )
    planner = Planner(wisdom="edited.json", wisdom_only=True)
    assert planner.plan(KEY).backend == "scipy"
    planner.export_wisdom("out.json")
    assert Path("out.json").read_bytes() == clean.read_bytes()


GOOD = FORMAT_1.read_text()
BAD_FILES = {
    "truncated": (GOOD[:300], "truncated"),
    "empty": ("", "it is empty"),
    "list": ("[1]", "Expected `object`"),
    "wrong type": (GOOD.replace("2.5e-6", '"fast"'), "Expected `float"),
    "negative": (GOOD.replace("2.5e-6", "-1"), "Expected `float` > 0"),
    "nested": ('{"format": 1, "x": ' + "[" * 3_000_000, "nested too deeply"),
    "newer": ('{"format": 2, "machines": "elsewhere"}', "newer wisdom format 2"),
    "binary": ("\x89PNG\xff\xfe", "not a wisdom file"),
    "huge": (None, "larger than the limit of 64 MiB"),
}


def write_bad(kind, path):
    contents, cause = BAD_FILES[kind]
    with Path(path).open("wb") as file:
        file.truncate(LARGEST_FILE + 1) if contents is None else file.write(
            contents.encode("latin-1")
        )
    return cause


@pytest.mark.parametrize("kind", BAD_FILES)
def test_importing_a_bad_file_names_it_and_changes_nothing(kind):
    store = Path(write_wisdom("w.json", {KEY: {"scipy.getrf": 1e-6}}))
    before = store.read_bytes()
    with pytest.raises(WisdomError, match=f"bad.json.*{write_bad(kind, 'bad.json')}"):
        Planner(wisdom=store).import_wisdom("bad.json")
    assert store.read_bytes() == before


@pytest.mark.parametrize("kind", ["truncated", "nested", "newer", "huge"])
def test_a_bad_store_warns_once_and_is_never_lost(kind):
    cause = write_bad(kind, "w.json")
    before, planner = Path("w.json").read_bytes(), Planner(wisdom="w.json")
    with pytest.warns(WisdomWarning, match=cause) as caught:
        assert [planner.plan(key).source for key in (KEY, OTHER)] == ["measured"] * 2
    assert len(caught) == 1
    if kind in ("newer", "huge"):
        with pytest.raises(WisdomError):
            planner.forget_wisdom()
        assert Path("w.json").read_bytes() == before
    else:
        assert [path.read_bytes() for path in Path().glob("w.json.damaged-*")] == [before]
        assert KEY in stored("w.json")


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
)


@settings(max_examples=400)
@given(st.data(), json_values, st.binary(max_size=3), st.integers(0, len(GOOD)))
def test_only_our_own_error_comes_out(data, value, junk, position):
    node = tree = json.loads(GOOD)
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not isinstance(node[key], dict | list) or data.draw(st.integers(0, 5)) == 0:
            break
        node = node[key]
    node[key] = value
    spliced = GOOD.encode()[:position] + junk + GOOD.encode()[position + 1 :]
    for text in (json.dumps(tree), spliced):
        with contextlib.suppress(WisdomError):
            whole = Document()
            whole.add_all(Document.parse(text))
            assert Document.parse(whole.to_bytes()).to_bytes() == whole.to_bytes()


def test_foreign_wisdom_is_reported_kept_and_adopted_on_request():
    here = Profile.here(None)
    both = {KEY: {"numpy.inv": 1e-9}, OTHER: {"numpy.det": 1e-9}}
    write_wisdom("far.json", both, replace(here, cpu="Other CPU"))
    planner = Planner(
        wisdom=write_wisdom("w.json", {OTHER: {"scipy.getrf": 1e-3}}), wisdom_only=True
    )
    with pytest.warns(WisdomWarning, match="2 do not: cpu is Other CPU there"):
        assert planner.import_wisdom("far.json").applicable == 0
    with pytest.raises(WisdomMiss, match="cpu is Other CPU there"):
        planner.plan(KEY)
    assert planner.import_wisdom("far.json", adopt=True).adopted == 1
    assert [planner.plan(key).backend for key in (KEY, OTHER)] == ["numpy", "scipy"]
