"""Old input comes again, or input goes out of sight. Either way the operator is told."""

import gzip
import os
from pathlib import Path

import pytest

from rowfate.errors import RefusedError
from tests.landing.reading import files
from tests.landing.test_files_choosing import put, zipped

OLD, NEW, OTHER = (f"id,name\n1,{name}\n".encode() for name in ("old", "new", "other"))
BOTH = [{"1.csv": OLD}, {"2.csv": NEW}]


def deliver(folder, contents):
    for name, content in contents.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content) if content else (folder / name).unlink()


@pytest.mark.parametrize(
    ("days", "told"),
    [
        ([{"t.csv": OLD}, {"t.csv": NEW, "t.csv.1": OLD}], "t.csv.1 landed before as t.csv"),
        ([*BOTH, {"1.csv": None, "1.zip": zipped(OLD)}], "1.zip has changed or was packed"),
        ([*BOTH, {"1.csv": None, "old/1.csv.gz": gzip.compress(OLD)}], "old/1.csv.gz has changed or was packed"),
        ([*BOTH, {"1 (1).csv": OLD}], "1 (1).csv landed before as 1.csv"),
        ([{"t.csv": OLD}, {"t-fix.csv": NEW}, {"t.csv": OLD + b"2,x\n"}], "later files such as t-fix.csv"),
        ([*BOTH, {"1.csv": OTHER, "2.csv": NEW + b"2,x\n"}], None),
        ([*BOTH, {"1.csv": None, "1.csv.gz": gzip.compress(OLD)}, {"3.csv": NEW}], "1.csv.gz has changed"),
        ([*BOTH, {"3.csv": OLD}, {"4.csv": OLD}], "3.csv landed before as 1.csv"),
        ([*BOTH, {"1.csv": OTHER, "2.tsv": OLD + b"2,x\n"}], "1.csv has changed"),
        ([*BOTH, {"1.csv": None, "2.csv": None, "1.zip": zipped(OLD), "2.zip": zipped(NEW)}], None),
        ([*BOTH, {"1.tsv": OTHER}], None),
        ([*BOTH, {"2 (1).csv": NEW}], None),
        ([{"1.csv": b"id,name\n"}, {"2.csv": NEW}, {"3.csv": b"id,name\n"}], None),
        ([{"a/0.csv": OLD}, {"b/0.csv": NEW}, {"a/0.csv": None, "c/0.csv": OTHER}], None),
    ],
)
def test_a_file_that_comes_again_is_reported_if_it_undoes_later_ones(tmp_path, days, told):
    (drop := tmp_path / "drop").mkdir()
    source, notices = files(tmp_path, root="drop", path="**/*", format="csv"), []
    for contents in days:
        deliver(drop, contents)
        notices += source.land().notices
    assert [told in notice for notice in notices] == [True] * bool(told)


@pytest.mark.parametrize("load", ["snapshot", "upsert"])
def test_last_by_name_says_when_it_goes_back(tmp_path, load):
    source = files(tmp_path, load=load, last_by_name=True)
    deliver(tmp_path, {"items/1.csv": OLD, "items/2.csv": NEW})
    assert source.land().notices == []
    deliver(tmp_path, {"items/2.csv": None})
    assert "goes back to it from items/2.csv" in source.land().notices[0]
    deliver(tmp_path, {"items/3.csv": OTHER})
    assert source.land().notices == []
    deliver(tmp_path, {"items/1.csv": None, "items/archive/1.csv": OLD})
    assert "Newer files will be passed over" in source.land().notices[1]
    deliver(tmp_path, {"items/archive/1.csv": None})
    assert len(source.land().notices) == (load == "snapshot")


@pytest.mark.parametrize("path", [None, "items/*/a.csv", "**"])
def test_a_folder_that_cannot_be_read_is_named_and_empties_no_snapshot(tmp_path, monkeypatch, path):
    put(tmp_path, "drop/items/east/a.csv", 1)
    put(tmp_path, "drop/items/west/a.csv", 2)
    options = {"root": "drop", **({"path": path} if path else {})}
    snapshot = files(tmp_path, load="snapshot", **options)
    assert snapshot.land().notices == []
    # File modes would not stop root, and a glob finds nothing in such a folder.
    access = os.access
    monkeypatch.setattr(
        os, "access", lambda folder, mode: not Path(folder).name.startswith("north") and access(folder, mode)
    )
    (tmp_path / "drop/items/north").mkdir()
    assert snapshot.has_news()
    (tmp_path / "drop/items/west").rename(tmp_path / "drop/items/south")
    assert "items/north: the folder cannot be read" in snapshot.land().notices[0]
    (tmp_path / "drop/items/south/a.csv").unlink()
    assert snapshot.land().values("id") == ["1"]
    (tmp_path / "drop/items/east/a.csv").unlink()
    (tmp_path / "drop/items/northeast").mkdir()
    with pytest.raises(RefusedError, match="items/north and 1 more: the folder cannot be read"):
        snapshot.land()
    assert "the folder cannot be read" in files(tmp_path, **options).land().notices[0]


def test_a_snapshots_file_that_has_become_empty_is_reported(tmp_path):
    source = files(tmp_path, load="snapshot")
    deliver(tmp_path, {"items/a.jsonl": b'{"id": 1}', "items/b.jsonl": b'{"id": 2}'})
    source.land()
    (tmp_path / "items/b.jsonl").write_bytes(b"")
    assert "items/b.jsonl is empty now" in source.land().notices[0]


def test_a_snapshot_lands_again_once_its_format_is_mended(tmp_path):
    put(tmp_path, "items.csv", 1)
    source = files(tmp_path, load="snapshot", format="jsonl")
    source.land()
    source.declare({"type": "files"}, load="snapshot")
    assert source.has_news()
    assert source.land().values("id") == ["1"]
    source.declare({"type": "files", "format": "csv"}, load="snapshot")
    assert not source.has_news()


def test_a_leftover_checksum_stops_no_table_that_has_landed(tmp_path):
    source = files(tmp_path)
    deliver(tmp_path, {"items/1.csv": OLD, "items/1.csv.md5": b"0"})
    source.land()
    deliver(tmp_path, {"items/1.csv": None})
    assert "Passed over: items/1.csv.md5" in source.land().notices[0]


def test_a_zip_that_is_unpacked_in_place_does_not_take_a_snapshot_back(tmp_path):
    source = files(tmp_path, load="snapshot", last_by_name=True)
    deliver(tmp_path, {"items/1.zip": zipped(OLD)})
    source.land()
    deliver(tmp_path, {"items/1.zip": None, "items/1.csv": OLD})
    assert source.land().notices == []


@pytest.mark.parametrize("options", [{}, {"last_by_name": True}], ids=["overwritten", "last by name"])
@pytest.mark.parametrize(
    ("suffix", "first", "second", "told"),
    [
        ("csv", b"id,name\n1,a\n", b"id,nm\n1,a\n\nid,name\n3,c\n", "header on line 4, and had it on line 1"),
        ("csv", b"id,name\n1,anna\n", b"id,name\n1,an", "no longer ends in a line end"),
        ("csv", b"Stock\nid,name\n1,anna", b"Stock\nid,name\n1,an", None),
        ("jsonl", b'{"id": 1}\n', b"\n", "is empty now"),
        ("jsonl.gz", gzip.compress(b'{"id": 1}\n'), gzip.compress(b""), "is empty now"),
        ("jsonl", b"\n", b"\n\n", None),
    ],
    ids=["header lower", "cut", "alike", "blank", "empty pack", "still blank"],
)
def test_a_delivery_that_looks_damaged_beside_the_last_is_warned_of(tmp_path, options, suffix, first, second, told):
    source = files(tmp_path, load="snapshot", **options)
    (tmp_path / "items").mkdir()
    (tmp_path / f"items/1.{suffix}").write_bytes(first)
    assert source.land().notices == []
    (tmp_path / f"items/{1 + len(options)}.{suffix}").write_bytes(second)
    assert [told in notice for notice in source.land().notices] == [True] * bool(told)
