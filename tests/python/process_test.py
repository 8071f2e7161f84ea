"""Ctrl-C, exit and fork, each in a process of its own."""

import signal
import socket
import subprocess
import sys
import textwrap

import pytest

PRELUDE = """
import os, signal, sys, threading, time
import numpy as np
from penstock import *
folder = sys.argv[1]
"""


def python(folder, code):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(code), folder]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def outcome(folder, code):
    result = python(folder, code)
    return result.returncode, result.stdout, result.stderr


@pytest.mark.parametrize(
    "wait",
    [
        "promise.stub.shape",
        "promise.stub.value()",
        "np.from_dlpack(promise.stub)",
        "len(sequence.stub)",
        "executor.wait_idle()",
        "list(Loader(folder, size=4000, workers=1))",
    ],
)
def test_every_wait_lets_other_threads_run_and_answers_ctrl_c(folder, wait):
    code = f"""
        promise, sequence, executor = StubPromise(), StubPromise(SequenceNode), Executor()
        executor.submit(np.negative, promise.stub)
        try:
            threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
            {wait}
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert outcome(folder, code) == (0, "interrupted\n", "")


def test_ctrl_c_while_a_loader_opens(folder):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        code = f"Loader(folder, cache='valkey://127.0.0.1:{silent.getsockname()[1]}')"
        catching = f"try: {code}\nexcept KeyboardInterrupt: print('interrupted', flush=True)"
        command = [sys.executable, "-c", PRELUDE + catching, folder]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
            with silent.accept()[0]:
                child.send_signal(signal.SIGINT)
                assert child.stdout.readline() == "interrupted\n"
            assert child.wait() == 0


def test_a_signal_that_comes_with_a_batch_costs_neither_it_nor_the_state(folder):
    code = """
        class Rows(list):
            def __getitem__(self, index):
                if index == 0:
                    time.sleep(0.01)
                    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
                return index
        loader = Loader(Rows(range(4)), 2, shuffle=False, framework="numpy")
        loop = iter(loader)
        try:
            next(loop)
        except KeyboardInterrupt:
            print(loader.state_dict()["position"], [batch.tolist() for batch in loop])
    """
    assert outcome(folder, code) == (0, "0 [[0, 1], [2, 3]]\n", "")


def test_a_loop_goes_on_after_ctrl_c(folder):
    code = """
        loop, rows = iter(Loader(folder, size=2000, batch_size=15, workers=1)), 0
        try:
            threading.Timer(0.001, signal.raise_signal, [signal.SIGINT]).start()
            next(loop)
        except KeyboardInterrupt:
            print(sum(len(labels) for _, labels in loop))
    """
    assert outcome(folder, code) == (0, "30\n", "")


@pytest.mark.parametrize(
    "pending",
    [
        "loop = iter(Loader(folder, batch_size=1, cache='memory')); "
        "x = np.from_dlpack(next(loop)[0])",
        "e = Executor(); [e.submit(lambda: time.sleep(0.02), result=None) for _ in range(9999)]",
        "p = StubPromise(); Executor().submit(lambda stub=p.stub: stub.value()); time.sleep(0.01)",
        "loop = iter(Loader(range(9**9), transform=lambda i, _: time.sleep(0) or i)); next(loop)",
        "e = Executor(); failed = e.submit(lambda: 1 / 0); e.wait_idle()",
        "p = StubPromise(); threading.Thread(target=p.stub.value, daemon=True).start()",
        "l = Loader(folder, size=8); "
        "threading.Thread(target=lambda: [list(l) for _ in range(10**9)], daemon=True).start(); "
        "time.sleep(0.05)",
    ],
)
def test_exiting_with_work_pending(folder, pending):
    assert outcome(folder, pending + "; sys.exit(3)") == (3, "", "")


@pytest.mark.parametrize("stuck", ["threading.Event().wait()", "while True: pass"])
def test_ctrl_c_and_exit_do_not_wait_for_a_row_that_never_comes(folder, stuck):
    code = f"""
        class Stuck(list):
            def __getitem__(self, index):
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
                {stuck}
        loop = iter(Loader(Stuck([1])))
        try:
            next(loop)
        except KeyboardInterrupt:
            print("interrupted")
        sys.exit(3)
    """
    assert outcome(folder, code) == (3, "interrupted\n", "")


def test_a_second_ctrl_c_leaves_a_call_that_never_ends(folder):
    code = """
        import atexit
        started = threading.Event()
        def endless():
            started.set()
            while True: time.sleep(0.001)
        Executor().submit(endless)
        started.wait()
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        atexit.register(signal.setitimer, signal.ITIMER_REAL, 0.1)
    """
    result = python(folder, code)
    assert result.returncode == 0 and "KeyboardInterrupt" in result.stderr


def test_a_child_forked_at_any_moment_can_use_the_cache(folder, tmp_path):
    code = f"""
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        def rows(size):
            loader = Loader(folder, size=size, workers=2, cache={str(tmp_path / "cache")!r})
            return sum(len(labels) for _, labels in loader)
        sizes = iter(range(4, 10**6))
        threading.Thread(target=lambda: [rows(size) for size in sizes], daemon=True).start()
        for _ in range(30):
            if os.fork() == 0:
                os._exit(rows(next(sizes) - 1))
            assert os.waitstatus_to_exitcode(os.wait()[1]) == 30
    """
    assert outcome(folder, code) == (0, "", "")


def test_a_forked_child_gets_errors_and_can_start_afresh(folder, tmp_path):
    code = f"""
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        def fresh():
            return Loader(folder, size=8, batch_size=4, cache={str(tmp_path / "cache")!r})
        loader, promise, executor = fresh(), StubPromise(), Executor()
        loop, pending = iter(loader), promise.stub
        images, _ = next(loop)
        if os.fork() == 0:
            for use in (
                lambda: next(loop), lambda: iter(loader), loader.state_dict, pending.value,
                lambda: promise.set_value(1), lambda: executor.submit(print), executor.wait_idle,
            ):
                try:
                    use()
                except RuntimeError as error:
                    print("forked child" in str(error))
            print(np.array_equal(images, list(fresh())[0][0]))
            sys.exit()
        print(os.wait()[1], len(list(loop)))
    """
    assert outcome(folder, code) == (0, "True\n" * 8 + "0 7\n", "")
