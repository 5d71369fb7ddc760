"""Input behind a symbolic link is read, or spoken of."""

import pytest

from rowfate.errors import RefusedError
from tests.landing.reading import files


def write(path, key):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"id,name\n{key},x\n")
    return path


@pytest.mark.parametrize(
    ("path", "is_followed"), [(None, False), ("**/*.csv", False), ("items/**", False), ("items/*/*.csv", True)]
)
def test_a_linked_folder_is_followed_or_warned_of(tmp_path, path, is_followed):
    write(tmp_path / "in/items/a/1.csv", 1)
    (tmp_path / "in/items/b").symlink_to(write(tmp_path / "elsewhere/2.csv", 2).parent)
    landing = files(tmp_path, root="in", **({"path": path} if path else {})).land()
    assert landing.values("id") == (["1", "2"] if is_followed else ["1"])
    assert ["items/b: `**` does not follow" in notice for notice in landing.notices] == [True] * (not is_followed)


@pytest.mark.parametrize("target", ["a", "."])
def test_a_link_to_files_that_are_found_anyway_is_no_news_but_a_loop_is(tmp_path, target):
    write(tmp_path / "items/a/1.csv", 1)
    (tmp_path / "items/latest").symlink_to(target)
    (tmp_path / "items/loop.csv").symlink_to("loop.csv")
    landing = files(tmp_path).land()
    assert (landing.values("id"), landing.notices) == (
        ["1"],
        ["Passed over: items/loop.csv: the link leads nowhere. Mend it, or remove it."],
    )


def test_a_snapshot_keeps_the_rows_of_a_link_that_has_died(tmp_path):
    write(tmp_path / "items/1.csv", 1)
    (tmp_path / "items/2.csv").symlink_to(write(tmp_path / "part.csv", 2))
    source = files(tmp_path, load="snapshot")
    assert source.land().values("id") == ["1", "2"]
    (tmp_path / "part.csv").unlink()
    assert source.has_news()
    with pytest.raises(RefusedError, match=r"^items/2\.csv: its link leads nowhere"):
        source.land()
    (tmp_path / "items/2.csv").unlink()
    assert source.land().values("id") == ["1"]


def test_a_dead_link_holds_no_file_back_and_is_warned_of_unless_it_has_landed(tmp_path):
    write(tmp_path / "items/0.csv", 0)
    for name in ("1", "2"):
        (tmp_path / f"items/{name}.csv").symlink_to(tmp_path / f"{name}.csv")
    write(tmp_path / "1.csv", 1)
    source = files(tmp_path)
    source.land()
    (tmp_path / "1.csv").unlink()
    write(tmp_path / "items/3.csv", 3)
    landing = source.land()
    assert landing.values("id") == ["3"]
    assert landing.notices == ["Passed over: items/2.csv: the link leads nowhere. Mend it, or remove it."]


def test_a_snapshot_keeps_the_rows_behind_a_folders_link_that_has_died(tmp_path):
    write(tmp_path / "items/a/1.csv", 1)
    (tmp_path / "items/b").symlink_to(write(tmp_path / "far/2.csv", 2).parent)
    source = files(tmp_path, load="snapshot", path="items/*/*.csv")
    source.land()
    (tmp_path / "far").rename(tmp_path / "further")
    with pytest.raises(RefusedError, match=r"^items/b/2\.csv: its link leads nowhere"):
        source.land()


def test_only_the_last_drop_needs_its_link(tmp_path):
    (tmp_path / "items").mkdir()
    (tmp_path / "items/1.csv").symlink_to(write(tmp_path / "drop.csv", 1))
    source = files(tmp_path, load="snapshot", last_by_name=True)
    source.land()
    (tmp_path / "drop.csv").unlink()
    write(tmp_path / "items/2.csv", 2)
    landing = source.land()
    assert (landing.values("id"), landing.notices) == (["2"], [])


def test_a_link_in_a_hidden_folder_is_no_news(tmp_path):
    write(tmp_path / "items/1.csv", 1)
    write(tmp_path / ".venv/lib/2.csv", 2)
    (tmp_path / ".venv/lib64").symlink_to("lib")
    assert files(tmp_path, path="*/**/*.csv").land().notices == []
