"""penstock.Loader: its batches, epochs, state and errors."""

import ast
import gc
import json
import os
import shutil
import struct
import threading
from pathlib import Path

import numpy as np
import penstock
import pytest
from feeding import run


def small(folder, **options):
    return penstock.Loader(folder, **{"batch_size": 8, "size": 16} | options)


def content(batches):
    return [[np.from_dlpack(column).tobytes() for column in batch] for batch in batches]


def test_batches_and_classes(folder):
    loader = penstock.Loader(folder, batch_size=16, shuffle=False)
    assert (len(loader), loader.rows, loader.classes) == (2, 30, ["a", "b", "c"])
    (images, labels), (rest, last) = loader
    assert (images.shape, images.dtype, images.device) == ((16, 224, 224, 3), np.uint8, "cpu")
    assert (len(rest), rest.ndim, labels.shape, labels.dtype) == (14, 4, (16,), np.int64)
    assert [*labels.numpy(), *np.asarray(last)] == [0] * 10 + [1] * 10 + [2] * 10
    assert repr(labels) == "<TensorNode int64[16]>"

    loader = small(folder, normalize=True, drop_last=True, classes={"c": 0, "a": 7})
    assert (loader.classes, loader.class_to_idx) == (["c", "a"], {"a": 7, "c": 0})
    assert [(x.shape, x.dtype) for x, _ in loader] == [((8, 3, 16, 16), np.float32)] * 2


def test_idx_images_keep_their_size(tmp_path):
    (tmp_path / "t10k-images").write_bytes(struct.pack(">4I", 0x803, 2, 3, 4) + bytes(range(24)))
    (tmp_path / "t10k-labels").write_bytes(struct.pack(">2I", 0x801, 2) + bytes([10, 1]))
    loader = penstock.Loader(tmp_path, split="test", shuffle=False)
    ((images, labels),) = loader
    assert np.array_equal(images, np.arange(24).reshape(2, 3, 4, 1))
    assert [loader.classes[label] for label in labels.numpy()] == ["10", "1"]


def test_dlpack_copies_only_when_asked(folder):
    images, _ = next(iter(small(folder)))
    view, copy = np.from_dlpack(images), np.from_dlpack(images, copy=True)
    assert np.array_equal(view, copy) and not np.shares_memory(view, copy)
    assert view.flags.writeable and np.shares_memory(view, images.numpy())
    assert images.__dlpack_device__() == (1, 0)
    assert '"dltensor"' in repr(images.__dlpack__())
    assert '"dltensor_versioned"' in repr(images.__dlpack__(max_version=(1, 1)))
    with pytest.raises(ValueError, match="no stream"):
        images.__dlpack__(stream=1)
    with pytest.raises(BufferError):
        images.__dlpack__(dl_device=(2, 0))


def test_each_loop_is_the_next_epoch_however_the_last_one_ended(folder):
    whole = small(folder, augment=True, workers=1)
    epochs = [content(whole) for _ in range(6)]
    assert len({epoch[0][0] for epoch in epochs}) == 6

    loader = small(folder, augment=True, workers=5, cache="memory")
    for _ in loader:
        break
    assert content(list(loader)) == epochs[1]
    pairs = list(zip(loader, loader, strict=True))
    assert [content(side) for side in zip(*pairs, strict=True)] == epochs[2:4]
    assert loader.epoch == 4
    loop = iter(loader)
    assert content(loop) == epochs[4] and content(loop) == []
    for epoch in (5, 5, 0, 1, 3):
        loader.set_epoch(epoch)
        assert content(loader) == epochs[epoch]


@pytest.mark.parametrize("taken", range(5))
def test_a_state_gives_the_rest_of_its_epoch(folder, taken):
    whole = small(folder, augment=True)
    epochs = [content(whole) for _ in range(3)]
    whole.set_epoch(1)
    loop = iter(whole)
    for _ in range(taken):
        next(loop)
    del loop

    resumed = small(shutil.copytree(folder, folder.with_name("moved")), augment=True, workers=3)
    content(resumed)
    resumed.load_state_dict(json.loads(json.dumps(whole.state_dict())))
    resumed.set_epoch(1)
    assert resumed.state_dict() == whole.state_dict()
    assert [content(resumed), content(resumed)] == [epochs[1][taken:], epochs[2]]


def test_the_pipeline_and_its_state_are_penstock_feeds(folder, tmp_path):
    loader = small(folder, seed=5, augment=True, shard=(1, 2))
    next(iter(loader))
    options = ("--seed", 5, "--augment", "--shard", "1/2", "--batch", 8, "--size", 16)
    run(folder, *options, "--state", tmp_path / "state", "--stop-after", 1, check=True)
    saved = json.loads((tmp_path / "state").read_text())
    assert loader.state_dict() == saved | {"digest": []}
    loader.load_state_dict(saved)
    assert [len(labels) for _, labels in loader] == [7]


def test_a_wrong_state_is_refused_and_changes_nothing(folder):
    loader = small(folder)
    state = loader.state_dict()
    for wrong, cause in (
        (small(folder, seed=1).state_dict(), "seed was 1"),
        ({}, "not a Penstock resume state"),
        (state | {"position": 31}, "past the end"),
        (state | {"version": 2}, "version is 2"),
    ):
        with pytest.raises(ValueError, match=cause):
            loader.load_state_dict(wrong)
    assert loader.state_dict() == state


def test_shards_have_each_row_once(folder, monkeypatch):
    def rows(loader):
        return [row.tobytes() for images, _ in loader for row in images.numpy()]

    monkeypatch.setenv("RANK", "2")
    monkeypatch.setenv("WORLD_SIZE", "3")
    parts = [row for shard in ((0, 3), "1/3", "auto") for row in rows(small(folder, shard=shard))]
    assert sorted(parts) == sorted(rows(small(folder, shard=(0, 1))))


def test_tensors_outlive_their_loader_and_its_threads(folder):
    expected = content(small(folder))
    gc.collect()
    before = len(os.listdir("/proc/self/task"))
    loader = small(folder, workers=9, cache="memory")
    arrays = [[np.from_dlpack(column) for column in batch] for batch in loader]
    content(loader)
    del loader
    assert len(os.listdir("/proc/self/task")) <= before + 2  # those that ended the others
    assert content(arrays) == expected


def test_kept_labels_do_not_keep_their_images(folder):
    labels, addresses = [], set()
    for images, batch_labels in small(folder, batch_size=1, prefetch=3):
        labels.append(np.from_dlpack(batch_labels))
        addresses.add(images.numpy().ctypes.data)
    assert len(addresses) < 10 and sorted(np.concatenate(labels)) == [0] * 10 + [1] * 10 + [2] * 10


def test_a_tilde_is_the_home_folder(folder, monkeypatch):
    monkeypatch.setenv("HOME", str(folder.parent))
    monkeypatch.chdir(folder)
    assert small(f"~/{folder.name}", cache="~/cache").rows == 30
    assert (folder.parent / "cache").is_dir()


def test_threads_can_share_a_loop(folder):
    loop, taken = iter(small(folder, batch_size=1)), []
    threads = [threading.Thread(target=lambda: taken.extend(content(loop))) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(taken) == sorted(content(small(folder, batch_size=1)))


def test_a_change_of_working_folder_does_no_harm(folder, monkeypatch):
    monkeypatch.chdir(folder)
    loader = small(".")
    monkeypatch.chdir("/")
    assert content(loader) == content(small(folder))


def test_a_bad_file_is_raised_at_its_place_or_logged(folder, caplog):
    bad = folder / os.fsdecode(b"c/z\xff.jpg")
    bad.write_bytes(b"")
    loop = iter(small(folder, shuffle=False))
    assert sum(len(next(loop)[1]) for _ in range(4)) == 30
    for _ in range(2):
        with pytest.raises(penstock.DataError) as raised:
            next(loop)
        assert str(bad) in str(raised.value)
    assert sum(len(labels) for _, labels in small(folder, on_error="skip")) == 30
    assert [str(bad) in message for message in caplog.messages] == [True]


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"batch_size": 0}, ValueError, "batch_size"),
        ({"batch_size": 1.5}, TypeError, "batch_size"),
        ({"size": True}, TypeError, "size"),
        ({"normalize": ([0.5] * 3, [0.2] * 3)}, TypeError, "normalize"),
        ({"augment": print}, TypeError, "augment"),
        ({"shuffle": "no"}, TypeError, "shuffle"),
        ({"drop_last": 2}, TypeError, "drop_last"),
        ({"classes": {"a", "b"}}, TypeError, "classes"),
        ({"split": "all"}, ValueError, "'all'"),
        ({"size": 10**9}, ValueError, "size"),
        ({"seed": -1}, ValueError, "seed"),
        ({"workers": 0}, ValueError, "workers"),
        ({"device": "tpu"}, ValueError, "tpu"),
        ({"device": "cuda:99"}, RuntimeError, "CUDA|cuda"),
        ({"on_error": "ignore"}, ValueError, "'fail' or 'skip'"),
        ({"shard": (2, 2)}, ValueError, "2/2"),
        ({"shard": 3}, TypeError, "shard"),
        ({"cache": True}, TypeError, "cache"),
        ({"cache_size": "lots"}, ValueError, "lots"),
        ({"classes": "ab"}, TypeError, "classes"),
        ({"classes": ["z"]}, penstock.DataError, "z"),
        ({"split": "test"}, penstock.DataError, "IDX"),
    ],
)
def test_a_bad_argument_is_named(folder, options, error, words):
    with pytest.raises(error, match=words):
        small(folder, **options)


def test_missing_data_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere"):
        penstock.Loader(tmp_path / "nowhere")
    with pytest.raises(penstock.DataError, match="no images"):
        penstock.Loader(tmp_path)


def test_the_type_stubs_name_what_the_module_has():
    def public(names):
        return {name for name in names if not name.startswith("_")}

    def defined(body):
        assigned = (node.targets[0] for node in body if isinstance(node, ast.Assign))
        declared = (node.target for node in body if isinstance(node, ast.AnnAssign))
        variables = {target.id: None for target in (*assigned, *declared)}
        return variables | {node.name: node for node in body if hasattr(node, "name")}

    stubs = defined(ast.parse(Path(penstock.__file__).with_name("_core.pyi").read_text()).body)
    assert public(stubs) == public(vars(penstock._core))
    for name, node in stubs.items():
        if isinstance(node, ast.ClassDef):
            dynamic = penstock._torch.CONVERSIONS if name == "TensorNode" else set()
            assert (
                public(defined(node.body)) == public(vars(getattr(penstock._core, name))) | dynamic
            )
