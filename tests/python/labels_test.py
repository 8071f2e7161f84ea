"""The same data gives the same labels as a folder and as an archive, however that was packed."""

import subprocess
import tarfile

import numpy as np
import penstock
import pytest
from pictures import encode
from PIL import Image


def lay_out(root, entries):
    """A name ends in a slash, is "LINK -> TARGET" or "FILE = TEXT", or is an image."""
    for shade, entry in enumerate(entries):
        name, arrow, rest = entry.partition(" -> " if " -> " in entry else " = ")
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if name.endswith("/"):
            path.mkdir()
        elif arrow == " -> ":
            path.symlink_to(rest)
        else:
            path.write_bytes(
                rest.encode() if arrow else encode(Image.new("L", (4, 4), shade), "PNG")
            )
    return root


def packings(root):
    yield root
    for name, command in {
        "gnu": ["--format=gnu", "-C", root.parent, root.name],
        "pax": ["--format=pax", "-C", root, "."],
        "deep": ["-C", root.parents[1], f"{root.parent.name}/{root.name}"],
    }.items():
        archive = root.with_name(f"{name}.tar")
        subprocess.check_call(["tar", "-cf", archive, *command])
        yield archive
    with tarfile.open(root.with_name("python.tar"), "w") as archive:
        archive.add(root, root.name)
    yield root.with_name("python.tar")


def labels_of(path, **options):
    """The classes, and the labels in the order of the entries that the images came from."""
    loader = penstock.Loader(path, size=4, **options)
    rows = [
        (int(x[0, 0, 0]), int(y))
        for batch in loader
        for x, y in zip(*map(np.asarray, batch), strict=True)
    ]
    return loader.classes, [label for _, label in sorted(rows)]


SPLITS = ["train/cat/1.png", "train/dog/1.png", "valid/dog/1.png", "valid/ant/1.png", "test/1.png"]
ACCENTS = ["e\u0301cole", "fox", "\xe9t\xe9", "\u1112\u1161\u11ab", "\u4e00"]


@pytest.mark.parametrize(
    ("entries", "options", "classes", "labels"),
    [
        (["a/1.png", "b/", "c/1.png"], {}, "a b c", [0, 2]),
        (["a/.keep = ", "b/x.txt = ", "c/1.png"], {}, "a b c", [2]),
        (["a/1.png", "a/deep/1.png"], {}, "a", [0, 0]),
        (["stray.png", "a/1.png", "b/1.png"], {}, "a b", [0, 1]),
        ([f"{name}/1.png" for name in ACCENTS], {}, " ".join(ACCENTS), [0, 1, 2, 3, 4]),
        (["set/a/1.png", "set/b/1.png", "notes/x.txt = "], {}, "a b", [0, 1]),
        (["bus/1.png", "train/1.png"], {}, "bus train", [0, 1]),
        (["bullet_train/1.png", "cat/1.png"], {}, "bullet_train cat", [0, 1]),
        (SPLITS, {}, "cat dog", [0, 1]),
        (SPLITS, {"split": "val"}, "cat dog ant", [1, 2]),
        (SPLITS, {"split": "test"}, "test", [0]),
        (SPLITS, {"split": "valid", "classes": ["dog"]}, "dog", [0]),
        (SPLITS, {"classes": ["valid", "train"]}, "valid train", [1, 1, 0, 0]),
        (
            [
                "seg_train/seg_train/a/1.png",
                "seg_train/seg_train/b/1.png",
                "seg_test/seg_test/b/1.png",
            ],
            {"split": "test"},
            "a b",
            [1],
        ),
        (
            ["0.png", "1.x.png", "0.cls = 2\r\n", "1.cls = \ufeff0", "paper.cls = ?"],
            {},
            "0 1 2",
            [2, 0],
        ),
        (["n1/0.png", "n2/0.png", "n1/0.cls = -1", "n2/0.cls -> ../n1/0.cls"], {}, "-1", [-1, -1]),
        (
            [".store/1.png", ".store/2", "a/1.png -> ../.store/1.png", "b -> .store"],
            {},
            "a b",
            [0, 1, 1],
        ),
        (["a/1.png", "a/again -> .", "b -> a", "loop -> ."], {}, "a b", [0, 1]),
    ],
)
def test_labels(tmp_path, entries, options, classes, labels):
    for path in packings(lay_out(tmp_path / "data", entries)):
        assert labels_of(path, **options) == (classes.split(), labels), path.name


@pytest.mark.parametrize(
    ("entries", "options", "words"),
    [
        (["0.png", "1.png", "0.cls = 1"], {}, r"1\.png: it has no \.cls"),
        (["0.png", "0.cls = cat"], {}, r"0\.cls: a label must be"),
        (["val/a/1.png", "test/a/1.png"], {}, "no split train; choose among test, val"),
        (["train/a/1.png", "val/a/1.png", "dev/a/1.png"], {"split": "val"}, "both dev and val"),
        (["a/1.png", "b/1.png"], {"split": "val"}, "split val"),
        (["a -> /nowhere/a", "b/1.png", "c/1.png"], {}, "/a: the link"),
    ],
)
def test_what_is_ambiguous_is_refused(tmp_path, entries, options, words):
    for path in packings(lay_out(tmp_path / "data", entries)):
        with pytest.raises(penstock.DataError, match=words):
            penstock.Loader(path, **options)


@pytest.mark.parametrize("cache", ["b", "b/inner", "."])
def test_a_cache_inside_the_data_is_no_class(tmp_path, cache):
    root = lay_out(tmp_path / "data", ["a/1.png", "c/1.png"])
    (root / cache).mkdir(parents=True, exist_ok=True)
    assert labels_of(root, cache=root / cache) == (["a", "c"], [0, 1])
    for path in packings(root):
        assert labels_of(path) == (["a", "c"], [0, 1]), path.name
