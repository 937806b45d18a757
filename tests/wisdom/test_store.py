"""Nothing is lost, with real processes."""

from pathlib import Path

import pytest
from support import python, record, stored, write_wisdom

from linwise import Planner, WisdomWarning
from linwise.wisdom import files
from linwise.wisdom.profile import Profile
from linwise.wisdom.store import Store

KEY, OTHER = "inv(f64[5,5])", "det(f64[5,5])"


def test_sixteen_processes_lose_no_entry():
    script = """
        import multiprocessing, linwise
        def work(number, barrier):
            planner = linwise.Planner(wisdom="w.json", backends=["cpp"])
            barrier.wait()
            for n in range(1, 16):
                planner.plan(f"matmul(f64[{number + 1},{n}], f64[{n}])")
        context = multiprocessing.get_context("fork")
        barrier = context.Barrier(16)
        children = [context.Process(target=work, args=(i, barrier)) for i in range(16)]
        [child.start() for child in children], [child.join() for child in children]
    """
    assert python(script).stderr == ""
    assert len(stored("w.json")) == 16 * 15


def test_a_hundred_kills_in_mid_save_leave_every_earlier_entry():
    write_wisdom("w.json", {f"inv(f64[{n},{n}])": {"x.y": record(1.0)} for n in range(300)})
    script = """
        import itertools, os, random, signal, time
        from datetime import UTC, datetime
        from pathlib import Path
        import filelock
        from linwise.wisdom.document import Document
        from linwise.wisdom.records import Record
        from linwise.wisdom.store import Store

        random.seed(0)
        path, entry = Path("w.json"), {"x.y": Record("1", "measure", datetime.now(UTC), 1.0)}
        profile, drafts = Document.read(path).profiles[0], 0
        for round in range(100):
            before = set(Document.read(path).keys(profile))
            reader, writer = os.pipe()
            if (child := os.fork()) == 0:
                store = Store(path)
                for step in itertools.count():
                    store.record(profile, f"new({round}, {step})", entry)
                    store.save(strict=True)
                    os.write(writer, b".")
            os.close(writer)
            os.read(reader, 1)
            time.sleep(random.random() / 200)
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
            os.close(reader)
            drafts += Path(".w.json.new").exists()
            after = {key for _, key, _ in Document.read(path).entries()}
            assert after >= before | {f"new({round}, 0)"}
        print(drafts)
    """
    assert int(python(script).stdout) > 0, "no kill landed while the file was being written"


def test_a_save_does_not_bring_back_what_was_forgotten():
    first = Planner(wisdom="w.json")
    first.plan(KEY)
    Planner(wisdom="w.json").forget_wisdom()
    first.plan(OTHER)
    assert list(stored("w.json")) == [OTHER]


def test_system_wisdom_lies_under_the_users_and_is_never_written():
    both = {KEY: {"numpy.inv": 1e-6}, OTHER: {"numpy.det": 1e-6}}
    site = Path(write_wisdom("site/linwise/wisdom.json", both))
    write_wisdom("user/linwise/wisdom.json", {OTHER: {"numpy.det": 1.0, "scipy.getrf": 1e-3}})
    before, planner = site.read_bytes(), Planner(wisdom_only=True)
    assert [planner.plan(key).backend for key in (KEY, OTHER)] == ["numpy", "scipy"]
    planner.forget_wisdom()
    assert planner.plan(OTHER).backend == "numpy" and site.read_bytes() == before


def test_a_thousand_new_problems_are_saved_in_batches(monkeypatch):
    writes, write = [], files.replace_contents
    monkeypatch.setattr(files, "replace_contents", lambda *args: writes.append(write(*args)))
    store, profile = Store(Path("w.json")), Profile.here(None)
    for n in range(1000):
        store.record(profile, f"inv(f64[{n},{n}])", {"x.y": record(1.0)})
    store.save()
    assert len(stored("w.json")) == 1000 and len(writes) < 50


def test_an_unwritable_home_costs_one_warning(monkeypatch):
    Path("home").touch()  # Permissions would not stop the superuser; a file in the way does.
    monkeypatch.setenv("XDG_DATA_HOME", str(Path("home/data").absolute()))
    planner = Planner()
    with pytest.warns(WisdomWarning, match="cannot write") as caught:
        assert [planner.plan(key).source for key in (KEY, OTHER, KEY)][-1] == "wisdom"
    assert len(caught) == 1


def test_a_full_disk_costs_one_warning_and_no_entry():
    before = Path(write_wisdom("w.json", {KEY: {"scipy.getrf": 1e-6}})).read_bytes()
    script = """
        import resource, numpy as np, linwise
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        planner = linwise.Planner(wisdom="w.json")
        print(planner.det(2 * np.eye(2)), planner.det(2 * np.eye(3)))
    """
    done = python(script)
    assert done.stdout.split() == ["4.0", "8.0"] and done.stderr.count("WisdomWarning:") == 1
    assert Path("w.json").read_bytes() == before


def test_a_linked_store_stays_a_link_and_keeps_its_mode():
    Path(write_wisdom("real.json", {KEY: {"scipy.getrf": 1e-6}})).chmod(0o640)
    Path("link.json").symlink_to("real.json")
    Planner(wisdom="link.json").plan(OTHER)
    assert Path("link.json").is_symlink() and OTHER in stored("real.json")
    assert Path("real.json").stat().st_mode & 0o777 == 0o640
