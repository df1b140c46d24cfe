"""Names are kept as far as an object path can hold them, and every file gets a path of its own."""

from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from extractor.sandbox import Sandbox
from tests.harness import World


def day(number):
    return datetime(2026, 1, number, tzinfo=UTC)


def test_awkward_names(world):
    paths = {
        "a/b.csv": "a%2Fb.csv",
        'it\'s "so" 100%.csv': 'it\'s "so" 100%.csv',
        "two\nlines\r.csv": "two%0Alines%0D.csv",
        "📦 größe #1?.csv": "📦 größe #1?.csv",
        " spaced ": " spaced ",
        ".": "%2E",
        "..": "%2E%2E",
        "x" * 1000 + ".csv": "x" * 1000 + ".csv",
    }
    folder = world.folder("day")
    for name in paths:
        world.drive.add_file(folder, name, name.encode())
    world.extract("day")

    assert world.mirrored("day") == {path: name.encode() for name, path in paths.items()}
    assert {file["name"]: file["path"] for file in world.committed("day")["files"]} == paths


def test_names_of_1400_bytes_are_cut_apart_and_can_be_superseded(world):
    names = ["é" * 700 + ending for ending in ("1.csv.gz", "2.csv.gz")]
    folder = world.folder("ü" * 700, {name: name.encode() for name in names})
    stored_as = world.extract("ü" * 700)["folder"]

    files = world.committed(stored_as)["files"]
    assert sorted(file["name"] for file in files) == names
    assert all(file["path"].startswith("é" * 300) and file["path"].endswith(".csv.gz") for file in files)
    assert world.extract("Ü" * 700)["status"] == "skipped"

    world.drive.update(world.child(folder, names[0]), content=b"new")
    world.extract("ü" * 700, refresh=True)
    assert list(world.contents("archival", "superseded/").values()) == [names[0].encode()]


def test_of_namesakes_the_oldest_gets_the_plain_name(world):
    folder = world.folder("day")
    young = world.drive.add_file(folder, "a.csv.gz", b"young", created_time=day(2))
    world.drive.add_file(folder, "a.csv.gz", b"old", created_time=day(1))
    twin = world.drive.add_folder("sub", folder, created_time=day(2))
    world.drive.add_file(twin, "b.csv", b"twin")
    world.drive.add_file(world.drive.add_folder("sub", folder, created_time=day(1)), "b.csv", b"first")
    world.extract("day")

    assert world.mirrored("day") == {
        "a.csv.gz": b"old",
        f"a~{young.id}.csv.gz": b"young",
        "sub/b.csv": b"first",
        f"sub~{twin.id}/b.csv": b"twin",
    }


def test_a_sheet_beside_an_uploaded_workbook(world):
    folder = world.folder("day")
    world.drive.add_file(folder, "a.xlsx", b"uploaded", created_time=day(1))
    sheet = world.drive.add_sheet(folder, "a", {"T": [[1]]}, created_time=day(2))
    world.extract("day")

    files = world.mirrored("day")
    assert (sorted(files), files["a.xlsx"]) == (["a.xlsx", f"a~{sheet.id}.xlsx"], b"uploaded")


def test_a_committed_path_does_not_move_for_an_older_namesake(world):
    folder = world.folder("day", {"a.csv": b"first"})
    world.extract("day")
    older = world.drive.add_file(folder, "a.csv", b"dragged in", created_time=day(1))
    world.extract("day", refresh=True)

    assert world.mirrored("day") == {"a.csv": b"first", f"a~{older.id}.csv": b"dragged in"}


def test_a_target_with_quotes_slashes_and_braces(world):
    world.folder("O'Brien \\ {2026} a/b", {"a.csv": b"a"})

    assert world.extract("O'Brien \\ {2026} a/b")["folder"] == "O'Brien \\ {2026} a%2Fb"
    assert world.extract("O'Brien \\ {2026} a/b")["status"] == "skipped"


# Few letters, so that names collide: with each other, with their escapes, and once cut short.
pieces = st.sampled_from(["a", "A", "/", "%2F", ".", "%2E", "\n", "\x00", "~", ".csv", "é" * 400, "😀", " "])
names = st.lists(pieces, min_size=1, max_size=3).map("".join) | st.text(min_size=1, max_size=8)
trees = st.recursive(
    st.lists(st.tuples(names, st.none()), max_size=4),
    lambda inner: st.lists(st.tuples(names, st.none() | inner), max_size=4),
    max_leaves=6,
)
seeded = settings(
    max_examples=25, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)


def plant(drive, folder, tree):
    for name, children in tree:
        if children is None:
            drive.add_file(folder, name, str(len(drive.items)).encode())
        else:
            plant(drive, drive.add_folder(name, folder), children)


@pytest.mark.slow
@seeded
@given(first=trees, later=trees)
def test_any_tree_of_names_gets_distinct_legal_stable_paths(tmp_path, first, later):
    with Sandbox() as box:  # It refuses names that Cloud Storage would.
        world = World(box, tmp_path)
        extract, folder, known = world.function("extract"), world.folder("day"), {}
        for tree in (first, later):
            plant(world.drive, folder, [*tree, ("plain", None)])
            assert extract("day", refresh=True)["status"] == "success"

            manifest = world.committed("day")
            paths = {file["drive_id"]: file["path"] for file in manifest["files"]}
            assert len(set(paths.values())) == len(paths)
            assert known.items() <= paths.items()
            assert not any({"", ".", ".."} & set(path.split("/")) for path in paths.values())
            assert all(file["md5"] == world.drive.items[file["drive_id"]].md5 for file in manifest["files"])
            listed = {
                each["drive_id"] for key in ("files", "skipped", "subfolders") for each in manifest[key]
            }
            opened = [folder, *(world.drive.items[each["drive_id"]] for each in manifest["subfolders"])]
            assert listed == {child for each in opened for child in each.children}
            known = paths


@pytest.mark.slow
@seeded
@given(
    st.lists(
        st.sampled_from(["'", "\\", '"', " or ", "name != 'x", ")", "(", " and ", "%", "&", "é"]), min_size=1
    ).map("".join)
    | st.text(st.characters(codec="utf-8", exclude_characters="\x00"), min_size=1)
)
def test_any_text_stays_text_in_a_drive_query(tmp_path, name):
    with Sandbox() as box:
        world = World(box, tmp_path)
        world.drive.update(world.drive.parent, name=name)
        world.drive.add_folder("A decoy that a widened query would find", world.drive.root)
        world.folder("day", {"a.csv": b"a"})

        assert world.extract("day", dry_run=True, PARENT_FOLDER=name)["status"] == "success"
