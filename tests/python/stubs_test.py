"""The nodes, their promise and the executor."""

import gc
import threading
import traceback
import weakref

import numpy as np
import pytest
from penstock import (
    Abandoned,
    AnyTypeNode,
    Cancelled,
    Executor,
    Loader,
    NoneTypeNode,
    SequenceNode,
    StubPromise,
    TensorNode,
    TensorSpec,
)


def test_the_two_stages():
    promise = StubPromise()
    stub = promise.stub
    assert not stub.is_described() and "pending" in repr(stub)
    with pytest.raises(TimeoutError):
        stub.description(timeout=0.01)
    promise.set_description(TensorSpec("float32", (None, 2)))
    assert (stub.dtype, stub.ndim, stub.is_settled()) == (np.float32, 2, False)
    assert stub.description() == TensorSpec(np.float32, [None, 2])
    with pytest.raises(RuntimeError, match="already"):
        promise.set_description(stub.description())
    with pytest.raises(ValueError, match=r"described as float32\[\?, 2\]"):
        promise.set_value(np.zeros(2, "float32"))

    source = np.arange(6, dtype="float32").reshape(2, 3).T
    threading.Timer(0.01, promise.set_value, [source]).start()  # it needs the GIL
    assert stub.shape == (3, 2)
    source[:] = 0
    assert stub.value().tolist() == [[0, 3], [1, 4], [2, 5]] and not stub.value().flags.writeable


@pytest.mark.parametrize(
    "dtype", ["uint8", "int8", "int16", "int32", "int64", "float32", "float64"]
)
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 1, 3)])
def test_every_type_and_shape_comes_back(dtype, shape):
    promise = StubPromise()
    array = np.arange(np.prod(shape)).reshape(shape).astype(dtype)
    promise.set_value(array)
    for back in (promise.stub.value(), np.from_dlpack(promise.stub)):
        np.testing.assert_array_equal(back, array, strict=True)


def test_nested_results():
    promise = StubPromise((TensorNode, SequenceNode, AnyTypeNode, None))
    tensor, sequence, anything, nothing = promise.stub
    assert [type(stub) for stub in promise.stub] == [
        TensorNode,
        SequenceNode,
        AnyTypeNode,
        NoneTypeNode,
    ]
    with pytest.raises(ValueError, match=r"should be \(tensor, \(\.\.\.\), any, none\)"):
        promise.set_value((1, 2))
    promise.set_value([1, (2.5, None), [[3]], None])
    assert (tensor.value(), len(sequence), sequence[-2].value()) == (1, 2, 2.5)
    assert (anything.real()[0][0].dtype, nothing.value()) == (np.int64, None)
    with pytest.raises(IndexError):
        sequence[2]


def test_what_is_no_result_is_refused():
    endless = []
    endless.append(endless)
    for value, error in (
        ("text", TypeError),
        (np.zeros(1, ">i4"), TypeError),
        (endless, ValueError),
    ):
        with pytest.raises(error):
            StubPromise(AnyTypeNode).set_value(value)
    with pytest.raises(TypeError, match="result type"):
        StubPromise(int)
    with pytest.raises(TypeError, match="description"):
        StubPromise().set_description(3)
    with pytest.raises(TypeError, match="callable"):
        Executor().submit(3)


def test_a_dropped_promise_fails_its_stub():
    with pytest.raises(Abandoned):
        StubPromise().stub.value()


def test_calls_chain_and_are_described_before_they_are_computed(folder):
    go = threading.Event()
    images, _ = next(iter(Loader(folder, size=8, normalize=True)))
    with Executor() as executor:
        executor.submit(lambda: go.wait() and None, result=None)
        doubled = executor.submit(np.add, images, images, infer=lambda a, _: a)
        means = executor.submit(
            lambda x, axis: x.mean(int(axis)),
            doubled,
            0,
            infer=lambda x, _: TensorSpec(x.dtype, x.shape[1:]),
        )
        assert (means.shape, means.is_settled()) == ((3, 8, 8), False)
        with pytest.raises(TimeoutError):
            executor.wait_idle(0.01)
        go.set()
    assert means.is_settled()
    np.testing.assert_allclose(means.value(), 2 * images.numpy().mean(0))


class Odd(Exception):
    def __init__(self, *, code):
        super().__init__(f"code {code}")
        self.code = code


@pytest.mark.parametrize("error", [Odd(code=7), FileNotFoundError(2, "gone", "x.jpg"), KeyError(1)])
def test_an_exception_keeps_its_type_message_and_origin_at_every_wait(error):
    def troublemaker():
        raise error

    executor = Executor()
    dependent = executor.submit(np.negative, executor.submit(troublemaker))
    for wait in (dependent.value, dependent.description, dependent.value):
        with pytest.raises(type(error)) as raised:
            wait()
        assert (str(raised.value), vars(raised.value)) == (str(error), vars(error))
        assert "troublemaker" in "".join(traceback.format_exception(raised.value))
    assert executor.submit(np.negative, 1).value() == -1


def test_an_exception_keeps_no_frame_alive():
    def fail_and_catch():
        local, promise = np.zeros(1), StubPromise()
        try:
            raise ValueError
        except ValueError as error:
            promise.set_exception(error)
        with pytest.raises(ValueError):
            promise.stub.value()
        return weakref.ref(local)

    local = fail_and_catch()
    gc.collect()
    assert local() is None


def test_a_dropped_executor_finishes_even_when_its_own_call_drops_it():
    def submit(gate):
        executor = Executor()
        return executor.submit(lambda x, owner=executor: x + 1, gate.stub)

    gate = StubPromise()
    stubs = [submit(gate), Executor().submit(np.negative, gate.stub)]
    gate.set_value(1)
    assert [stub.value() for stub in stubs] == [2, -1]


def test_an_error_in_a_with_block_cancels():
    never = StubPromise()
    with pytest.raises(KeyError), Executor() as executor:
        stub = executor.submit(np.negative, never.stub)
        raise KeyError
    with pytest.raises(Cancelled):
        stub.value()
