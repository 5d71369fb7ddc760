import gzip
import hashlib
import io
import os
import sys
import time
import zipfile
from unittest import mock

import pyarrow as pa
import pytest

from rowfate import limits
from rowfate.errors import ContractError, RefusedError, UsageError
from rowfate.landing.files import content
from rowfate.landing.files.finding import find_files
from rowfate.landing.source import NotReadyError
from tests.landing.reading import files

ROWS = b"id,name\n" + b"".join(b"%d,name %d\n" % (at, at * at) for at in range(500))


def put(folder, name, *ids):
    (folder / name).parent.mkdir(exist_ok=True, parents=True)
    (folder / name).write_text("id,name\n" + "".join(f"{each},x\n" for each in ids))


def zipped(data, *others):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export/rows.csv", data)
        for name in others:
            archive.writestr(name, "")
    return buffer.getvalue()


PACKS = {
    "items.csv.gz": gzip.compress,
    "items.CSV.zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    "items.zip": lambda data: zipped(data, "export/", "__MACOSX/export/._rows.csv"),
}


def test_files_land_in_name_order_each_under_its_own_seal(tmp_path):
    put(tmp_path, "items/b.csv", 3)
    put(tmp_path, "items/a/z.csv", 2)
    put(tmp_path, "items.csv", 1)
    put(tmp_path, "items_old.csv", 9)
    landing = files(tmp_path).land()
    assert landing.values("id", "_source") == [
        ("1", "items.csv"),
        ("2", "items/a/z.csv"),
        ("3", "items/b.csv"),
    ]
    assert [seal.more for seal in landing.seals] == [True, True, False]
    assert landing.notices == []


def test_only_content_other_than_the_last_from_its_path_is_new(tmp_path):
    source = files(tmp_path)
    for written, landed in [(1, ["1"]), (1, []), (2, ["2"]), (1, ["1"])]:
        put(tmp_path, "items.csv", written)
        assert source.has_news() == bool(landed)
        assert source.land().values("id") == landed


def test_a_settled_file_is_not_hashed_again_yet_a_change_behind_its_mtime_is_seen(tmp_path, monkeypatch):
    monkeypatch.setattr(content._Stamp, "is_settled", True)
    source, path = files(tmp_path), tmp_path / "items.csv"
    put(tmp_path, "items.csv", 1)
    source.land()
    content._settled_digest.cache_clear()
    path.touch()
    assert not source.has_news()
    source = files(tmp_path)
    source.land()
    content._settled_digest.cache_clear()
    with mock.patch.object(hashlib, "file_digest", side_effect=AssertionError):
        assert not source.has_news()

    before = path.stat()
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        put(tmp_path, "items.csv", 2)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert source.land().values("id") == ["2"]


def test_an_interrupted_landing_does_not_wait_for_the_files_hash(tmp_path, monkeypatch):
    def endless(stream, _name):
        for _ in range(1000):
            stream.read(1)
            time.sleep(0.01)
        finished.append(stream)

    finished = []
    monkeypatch.setattr(content._Stamp, "is_settled", True)
    monkeypatch.setattr(hashlib, "file_digest", endless)
    put(tmp_path, "items.csv", 1)
    [file] = find_files(tmp_path, ["items.csv"])
    with pytest.raises(KeyboardInterrupt), content.unchanging(file):
        raise KeyboardInterrupt
    assert not finished


@pytest.mark.parametrize(
    ("changed", "age", "is_settled"), [(7.25, 0.005, False), (7.25, 0.1, True), (8, 1.9, False), (8, 2.1, True)]
)
def test_a_file_settles_once_its_file_systems_clock_has_moved_on(changed, age, is_settled):
    moment = int(changed * 10**9)
    with mock.patch.object(content.time, "time_ns", return_value=moment + int(age * 10**9)):
        assert content._Stamp(1, moment, moment, 1).is_settled == is_settled


def test_a_refused_file_holds_back_the_later_ones(tmp_path):
    source = files(tmp_path)
    put(tmp_path, "items/1.csv", 1)
    put(tmp_path, "items/2.csv", '"2')
    put(tmp_path, "items/3.csv", 3)
    with pytest.raises(RefusedError, match=r"items/2\.csv:2: .* items/3\.csv waits"):
        source.land()
    put(tmp_path, "items/2.csv", 2)
    assert source.land().values("id") == ["2", "3"]


def test_a_snapshot_lands_every_file_when_the_set_differs(tmp_path):
    source = files(tmp_path, load="snapshot")
    put(tmp_path, "items/a.csv", 1)
    put(tmp_path, "items/b.csv", 2)
    assert len(source.land().seals) == 1
    assert not source.has_news()
    assert source.land().values("id") == ["1", "2"]
    (tmp_path / "items/b.csv").unlink()
    assert source.has_news()
    assert source.land().values("id") == ["1"]


def test_a_snapshot_cannot_mix_documents_with_fields(tmp_path):
    put(tmp_path, "items.csv", 1)
    (tmp_path / "items.jsonl").write_text("{}")
    with pytest.raises(RefusedError, match=r"mixes JSON Lines \(items\.jsonl\)"):
        files(tmp_path, load="snapshot").land()


@pytest.mark.parametrize("load", ["snapshot", "upsert"])
def test_last_by_name_takes_only_the_newest_drop(tmp_path, load):
    source = files(tmp_path, load=load, path="day-*.csv", last_by_name=True)
    put(tmp_path, "day-1.csv", 1)
    put(tmp_path, "day-3.csv", 3)
    assert source.land().values("id") == ["3"]
    put(tmp_path, "day-2.csv", 2)
    assert not source.has_news()


def test_no_file_refuses_a_snapshot_and_is_a_notice_otherwise(tmp_path):
    assert files(tmp_path).land().notices == [f"No file matches items.* or items/**/* in {tmp_path} yet."]
    source = files(tmp_path, load="snapshot")
    assert source.has_news()
    with pytest.raises(RefusedError, match=r"No file matches items\.\*"):
        source.land()


def test_a_wrong_root_or_glob_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("DROP", "nowhere")
    with pytest.raises(UsageError, match=r"nowhere.*`root`"):
        files(tmp_path, root="${DROP}").land()
    with pytest.raises(UsageError, match=r"~no-such-user.*`root`"):
        files(tmp_path, root="~no-such-user").land()
    with pytest.raises(ContractError, match="relative to `root`"):
        files(tmp_path, path=f"{tmp_path}/*.csv").land()


def test_hidden_lock_and_temporary_files_are_not_input(tmp_path):
    for name in (".a.csv", "~$a.csv", "a.csv.tmp", "a.csv.part", ".staging/a.csv", "_SUCCESS"):
        put(tmp_path, f"items/{name}", 9)
    put(tmp_path, "items/a.csv", 1)
    assert files(tmp_path, format="csv").land().values("id") == ["1"]


def test_an_unknown_extension_is_never_passed_over_silently(tmp_path):
    put(tmp_path, "items.dat", 1)
    with pytest.raises(RefusedError, match=r"items\.dat.*`format`"):
        files(tmp_path).land()
    assert files(tmp_path, format="csv").land().values("id") == ["1"]
    put(tmp_path, "items.csv", 2)
    landing = files(tmp_path).land()
    assert landing.values("id") == ["2"]
    assert "items.dat" in landing.notices[0]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has leases")
def test_a_file_that_is_open_for_writing_lands_once_it_is_closed(tmp_path):
    source = files(tmp_path)
    with (tmp_path / "items.csv").open("wb", buffering=0) as writer:
        writer.write(b"id,name\n1,hal")
        with pytest.raises(NotReadyError, match=r"items\.csv is still being written"):
            source.land()
        writer.write(b"f\n")
    assert source.land().values("name") == ["half"]


@pytest.mark.parametrize("last", ["2", '"2'])
def test_a_file_that_grows_while_it_is_read_is_not_sealed(tmp_path, last):
    put(tmp_path, "items.csv", 1, last)
    events = files(tmp_path).events()
    next(events)
    with (tmp_path / "items.csv").open("a") as writer:
        writer.write("3,x\n")
    with pytest.raises(NotReadyError):
        list(events)


@pytest.mark.parametrize("name", PACKS)
def test_a_pack_that_is_cut_off_is_refused_and_lands_whole_later(tmp_path, name):
    source, pack = files(tmp_path), PACKS[name](ROWS)
    for size in (0, 3, len(pack) // 2, len(pack) - 1):
        (tmp_path / name).write_bytes(pack[:size])
        with pytest.raises(RefusedError, match=f"^{name} cannot be unpacked"):
            source.land()
    (tmp_path / name).write_bytes(pack)
    assert source.land().values("_line") == list(range(2, 502))


@pytest.mark.parametrize("packed_as", PACKS)
@pytest.mark.parametrize("name", ["items.jsonl", "items.csv", "items.jsonl.gz"])
def test_a_pack_under_a_plain_name_or_in_another_pack_is_refused(tmp_path, packed_as, name):
    pack = PACKS[packed_as](b'{"id": 1}\n' * 100)
    (tmp_path / name).write_bytes(gzip.compress(pack) if name.endswith(".gz") else pack)
    with pytest.raises(RefusedError, match=f"^{name} holds .{packed_as.rpartition('.')[2]} data"):
        files(tmp_path).land()


def test_two_zips_in_one_file_are_refused(tmp_path):
    (tmp_path / "items.zip").write_bytes(b"".join(map(PACKS["items.zip"], [b"id,name\n1,a\n", b"id,name\n2,b\n"])))
    with pytest.raises(RefusedError, match="has two archives"):
        files(tmp_path).land()
    (tmp_path / "items.zip").write_bytes(b"#!/bin/sh\nexec unzip $0\n" + PACKS["items.zip"](b"id,name\n1,a\n"))
    assert files(tmp_path).land().values("id") == ["1"]


@pytest.mark.parametrize("name", ["items.csv.gz", "items.zip"])
def test_no_damaged_byte_of_a_pack_changes_the_rows(tmp_path, name):
    source, pack = files(tmp_path), PACKS[name](b"id,name\n1,a\n")
    refused = 0
    for at in range(len(pack)):
        source.positions.clear()
        (tmp_path / name).write_bytes(pack[:at] + bytes([pack[at] ^ 0x8D]) + pack[at + 1 :])
        try:
            assert source.land().values("id", "name") == [("1", "a")]
        except RefusedError:
            refused += 1
    assert refused > 20


@pytest.mark.parametrize("name", ["items.csv.gz", "items.CSV.zst"])
def test_every_frame_of_a_pack_is_read(tmp_path, name):
    (tmp_path / name).write_bytes(PACKS[name](b"id,name\n1,a\n") + PACKS[name](b"2,b\n"))
    assert files(tmp_path).land().values("id") == ["1", "2"]


def test_a_zip_of_several_files_is_refused(tmp_path):
    (tmp_path / "items.zip").write_bytes(zipped(ROWS, "more.csv"))
    with pytest.raises(RefusedError, match=r"items\.zip holds 2 files.*'more\.csv'"):
        files(tmp_path).land()


@pytest.mark.parametrize("name", PACKS)
def test_a_pack_past_the_size_limit_is_refused_before_any_row_lands(tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 2**24)
    (tmp_path / name).write_bytes(PACKS[name](b"id,name\n" + b"1,a\n" * 2**23))
    with pytest.raises(RefusedError, match=f"^{name} unpacks to over 16 MiB"):
        next(files(tmp_path).events())


@pytest.mark.parametrize(("option", "name"), [({"quotes": False}, '"é"'), ({"encoding": "latin-1"}, "Ã©")])
def test_other_options_land_a_snapshot_again_and_are_a_notice_otherwise(tmp_path, option, name):
    (tmp_path / "items.csv").write_bytes('id,name\n1,"é"\n'.encode())
    for load in ("snapshot", "upsert"):
        source = files(tmp_path, load=load)
        assert source.land().values("name") == ["é"]
        source.declare({"type": "files", "encoding": "UTF8"}, load=load)
        assert not (source.has_news() or source.land().notices)
        source.declare({"type": "files", **option}, load=load)
        assert source.has_news() == (load == "snapshot")
        if load == "upsert":
            landing = source.land()
            assert not landing.rows
            assert "items.csv landed under another `encoding` or `quotes`" in landing.notices[0]
            (tmp_path / "items.csv").rename(tmp_path / "items.2.csv")
        landing = source.land()
        assert (landing.values("name"), landing.notices, source.has_news()) == ([name], [], False)


def test_a_path_that_names_a_folder_is_told_how_to_name_its_files(tmp_path):
    put(tmp_path, "items.parquet/part-0.csv", 1)
    [notice] = files(tmp_path, path="items.parquet").land().notices
    assert "write items.parquet/**/*" in notice
