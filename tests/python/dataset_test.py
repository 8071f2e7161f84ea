"""A data set of the user's own: its structure, order, errors and padding."""

import collections
import concurrent.futures
import gc
import pickle
import threading
import time
import traceback
import weakref

import numpy as np
import penstock
import pytest

Pair = collections.namedtuple("Pair", "left right")


class Rows:
    def __init__(self, count, row=lambda i: i):
        self.count, self.row, self.asked = count, row, []

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        self.asked.append(index)
        return self.row(index)


def load(data, batch_size=4, **options):
    return penstock.Loader(data, batch_size, **{"framework": "numpy"} | options)


def flat(batches):
    return [value for batch in batches for value in batch.tolist()]


def test_a_batch_has_the_structure_of_its_rows():
    def row(i):
        inner = {"f": i / 2, "b": i > 0, "s": f"é{i}", "raw": b"\xff", "list": [i, i]}
        items = list(inner.items())[:: 1 if i == 0 else -1]
        return np.full((2, 3), i, np.uint16).T, dict(items), Pair(np.float16(i), ["x", i])

    ((array, inner, pair),) = load(Rows(2, row), shuffle=False)
    assert (array.dtype, array.tolist()) == (np.uint16, [[[0, 0]] * 3, [[1, 1]] * 3])
    assert list(inner) == ["f", "b", "s", "raw", "list"]
    assert (inner["f"].tolist(), inner["b"].dtype) == ([0, 0.5], bool)
    assert (inner["s"], inner["raw"]) == (["é0", "é1"], [b"\xff"] * 2)
    assert (inner["list"].dtype, inner["list"].tolist()) == (np.int64, [[0, 0], [1, 1]])
    assert (pair.left.dtype, pair.right[0], pair.right[1].tolist()) == (
        np.float16,
        ["x"] * 2,
        [0, 1],
    )
    assert isinstance(next(iter(penstock.Loader([1, 2]))), penstock.TensorNode)
    (batch,) = load([collections.UserDict(a=1)], with_index=True)
    assert isinstance(batch, collections.UserDict) and list(batch) == ["a", "index"]


def test_a_row_is_copied_before_the_next_is_asked_for():
    buffer = np.zeros(2)
    data = Rows(9, lambda i: np.add(i, np.zeros(2), out=buffer))
    assert flat(load(data, shuffle=False)) == [[i, i] for i in range(9)]


@pytest.mark.parametrize("options", [{}, {"on_error": "skip"}, {"pad": 0}])
def test_rows_are_asked_for_once_each_in_the_epochs_order(options):
    data = Rows(203)
    loader = load(data, workers=5, **options)
    epochs = [flat(loader), flat(loader)]
    time.sleep(0.02)
    assert data.asked == epochs[0] + epochs[1] and epochs[0] != epochs[1]
    assert sorted(epochs[0]) == list(range(203))
    assert flat(load(data, workers=1)) == flat(load(data, workers=7, thread_safe=True)) == epochs[0]


def test_one_thread_at_a_time_reads_unless_it_is_thread_safe():
    inside = threading.Lock()

    def alone(i):
        assert inside.acquire(blocking=False)
        time.sleep(0.0001)
        inside.release()
        return i

    data = Rows(100, alone)
    assert len(list(zip(load(data), load(data, seed=1), strict=True))) == 25
    subset, joined = Rows(100, data.__getitem__), Rows(100, data.__getitem__)
    subset.dataset, joined.datasets = data, [subset, joined]
    assert len(list(zip(load(subset), load(joined), load(data), strict=True))) == 25

    meeting = threading.Barrier(3, timeout=30)
    data = Rows(3, lambda i: meeting.wait() * 0 + i)
    assert sorted(flat(load(data, 1, workers=3, thread_safe=True))) == [0, 1, 2]


@pytest.mark.parametrize("workers", [1, 3])
def test_a_batch_does_not_wait_for_a_later_ones_rows(workers):
    seen = threading.Event()
    loop = iter(load(Rows(8, lambda i: i < 4 or seen.wait(30)), shuffle=False, workers=workers))
    next(loop)
    seen.set()
    assert next(loop).all()


def test_a_worker_keeps_its_thread_locals():
    local, opened = threading.local(), []

    def row(i):
        if not hasattr(local, "file"):
            local.file = opened.append(1)
        return i

    assert len(flat(load(Rows(100, row), workers=1))) == 100 and len(opened) == 1


def test_getitems_is_used_and_a_bad_row_in_it_is_found():
    class Batched(Rows):
        def __getitems__(self, indices):
            self.asked.append(indices)
            return [self.row(i) for i in indices]

    data = Batched(6)
    assert flat(load(data, shuffle=False)) == list(range(6)) and data.asked == [
        [0, 1, 2, 3],
        [4, 5],
    ]
    data = Batched(6, lambda i: 6 // (i - 2))
    assert flat(load(data, shuffle=False, on_error="skip")) == [-3, -6, 6, 3, 2]


def test_shards_and_states_hold():
    data = Rows(50)
    parts = [flat(load(data, shard=(rank, 3))) for rank in range(3)]
    assert sorted(np.concatenate(parts)) == list(range(50))

    for options in ({}, {"indices": range(5, 40, 2)}, {"weights": np.arange(50)}):
        whole = load(data, **options)
        expected = [flat(whole), flat(whole)]
        for taken in (2, len(whole)):
            first = load(data, **options)
            loop = iter(first)
            for _ in range(taken):
                next(loop)
            resumed = load(data, **options)
            resumed.load_state_dict(first.state_dict())
            assert flat(resumed) == (expected[0][4 * taken :] or expected[1])
    with pytest.raises(ValueError, match="order was"):
        load(data).load_state_dict(first.state_dict())


def test_indices_weights_and_the_index_column():
    data = Rows(1000, lambda i: -i)
    assert flat(load(data, indices=[7, 3, 3], shuffle=False)) == [-7, -3, -3]
    drawn = collections.Counter(flat(load(data, 100, weights=[3, 1] + [0] * 998)))
    assert set(drawn) == {0, -1} and 690 < drawn[0] < 810
    assert set(flat(load(data, indices=[4, 5], weights=[0, 1]))) == {-5}
    assert set(flat(load(data, indices=[0, 5], weights=np.arange(1000)))) == {-5}
    for values, index in load(data, 300, with_index=True):
        assert np.array_equal(values, -index)
    assert list(load([], indices=[])) == []


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_an_empty_list_is_padded_to_rows_of_any_rank(order):
    boxes = [np.zeros(0), np.array([[1, 2]])]
    (batch,) = load([boxes[i] for i in order], pad=9, shuffle=False)
    assert batch.tolist() == [[[[9, 9]], [[1, 2]]][i] for i in order]


def test_loops_that_threads_begin_together_are_different_epochs():
    loader, alone = load(range(50)), load(range(50))
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        epochs = list(pool.map(flat, [loader] * 32))
    assert sorted(epochs) == sorted(flat(alone) for _ in epochs)


def test_padding():
    rows = [{"ids": [1, 2, 3], "labels": [1]}, {"ids": [], "labels": [4, 5]}]
    (batch,) = load(rows, shuffle=False, pad={"ids": 0, "labels": -100})
    assert batch["ids"].tolist() == [[1, 2, 3], [0, 0, 0]]
    assert batch["labels"].tolist() == [[1, -100], [4, 5]]
    (batch,) = load(rows[::-1], shuffle=False, pad=9)
    assert (batch["ids"].dtype, batch["ids"].tolist()) == (np.int64, [[9, 9, 9], [1, 2, 3]])


@pytest.mark.parametrize(
    ("rows", "error", "words"),
    [
        (
            [{"x": [1]}, {"x": [1, 2]}],
            ValueError,
            r"row 1 with row 0: its column x is int64\[2\].*pad",
        ),
        ([(1, 2), (1, 2.5)], ValueError, "row 1 with row 0: its column 1 is float64"),
        ([(1, 2), (1, "2")], ValueError, "row 1 with row 0: its column 1 is text"),
        (
            [{"x": 1}, {"y": 1}],
            ValueError,
            r"row 1 with row 0: it has the columns \(y\), and that \(x\)",
        ),
        ([{"x": {"y": None}}], TypeError, "column x.y of row 0 is .*NoneType"),
        ([()], ValueError, "row 0 has no columns"),
    ],
)
def test_rows_that_do_not_fit_are_named(rows, error, words):
    for on_error in ("fail", "skip"):
        with pytest.raises(error, match=words):
            list(load(rows, shuffle=False, on_error=on_error))


def test_an_exception_arrives_at_its_row_with_its_traceback(caplog):
    class Rotten(Exception):
        pass

    def bite(i):
        if i == 6:
            raise Rotten("core")
        return i

    for data, options in ((Rows(20, bite), {}), (Rows(20), {"transform": lambda i, _: bite(i)})):
        loop = iter(load(data, shuffle=False, **options))
        assert flat([next(loop), next(loop)]) == list(range(6))
        for _ in range(2):
            with pytest.raises(Rotten, match="row 6") as raised:
                next(loop)
            assert traceback.extract_tb(raised.tb)[-1].name == "bite"
        assert len(flat(load(data, on_error="skip", **options))) == 19
        assert "row 6" in caplog.messages[-1] and "Rotten: core" in caplog.messages[-1]
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(load(Rows(3, lambda _: next(iter(())))))
    with pytest.raises(SystemExit):
        list(load(Rows(3, lambda _: exit()), on_error="skip"))


def test_a_transform_gets_the_row_as_it_was_and_draws_by_seed_epoch_and_row():
    def draws(**options):
        def transform(row, rng):
            return {"n": len(row[0]), "draw": rng.random()}

        loader = load(Rows(30, lambda i: ({i},)), transform=transform, **options)
        return [draw for _ in range(2) for batch in loader for draw in batch["draw"]]

    assert draws(workers=1) == draws(workers=6) and len({*draws(), *draws(seed=1)}) == 120
    with pytest.raises(TypeError, match="return the row"):
        list(load(Rows(1), transform=lambda row, rng: None))


def test_a_change_between_epochs_shows_in_the_next():
    data = Rows(8)
    loader = load(data, shuffle=False)
    assert flat(loader) == list(range(8))
    data.row = lambda i: 0
    assert flat(loader) == [0] * 8


def test_a_data_set_that_holds_its_loader_or_has_failed_is_collected():
    data = Rows(1000, lambda i: 1 // (i != 9))
    data.loader = load(data, shuffle=False)
    with pytest.raises(ZeroDivisionError):
        list(data.loader)
    alive = weakref.ref(data)
    del data
    gc.collect()
    assert alive() is None


def test_a_pickled_loader_goes_on_as_the_original_would():
    loader = load(list(range(30)), seed=3)
    next(iter(loader))
    state = loader.state_dict()
    flat(loader)
    assert flat(pickle.loads(pickle.dumps(loader))) == flat(loader)
    loader.load_state_dict(state)
    twin = pickle.loads(pickle.dumps(loader))
    assert [flat(twin), flat(twin)] == [flat(loader), flat(loader)]


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"data": iter(())}, TypeError, "__len__"),
        ({"indices": [3]}, ValueError, "only 3 rows"),
        ({"indices": [-1]}, ValueError, "negative"),
        ({"indices": [True, False, True]}, TypeError, "indices"),
        ({"weights": [1, 1]}, ValueError, "2 weights for 3"),
        ({"weights": [0, 0, 0]}, ValueError, "weight"),
        ({"framework": "tf"}, ValueError, "framework"),
        ({"framework": "numpy", "device": "cuda"}, ValueError, "NumPy"),
        ({"transform": 3}, TypeError, "transform"),
        ({"pad": "0"}, TypeError, "pad"),
        ({"split": "val"}, ValueError, "split"),
        ({"fields": {"a": "txt"}}, ValueError, "fields"),
        ({"mean": 0.5}, ValueError, "normalize"),
        ({"normalize": True, "std": 0}, ValueError, "std"),
        ({"normalize": True, "mean": [0] * 3, "std": [1] * 2}, ValueError, "mean"),
        ({"normalize": True, "dtype": "int8"}, ValueError, "dtype"),
        ({"crop_scale": (0.5, 1)}, ValueError, "augment"),
        ({"augment": True, "crop_scale": (1, 0.5)}, ValueError, "crop_scale"),
        ({"augment": True, "resize": 300}, ValueError, "resize"),
        ({"resize": 100}, ValueError, "resize"),
        ({"size": (1, 2, 3)}, ValueError, "size"),
    ],
)
def test_a_bad_argument_is_named(options, error, words):
    with pytest.raises(error, match=words):
        penstock.Loader(**{"data": [1, 2, 3]} | options)
