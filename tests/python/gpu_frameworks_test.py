"""What users of PyTorch, JAX and CuPy do with batches on a real GPU. Part of the GPU bundle.

A test is skipped if its framework is not installed.
"""

import importlib.util
import os
import struct
import tempfile
import time
import unittest
from pathlib import Path

import numpy as np
import penstock

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
if importlib.util.find_spec("torch"):
    import torch

LAG = 20_000_000  # GPU cycles, in which the workers could overwrite many batches


def needs(module):
    return unittest.skipUnless(importlib.util.find_spec(module), f"needs {module}")


def idx_folder(case, rows, side):
    folder = Path(case.enterContext(tempfile.TemporaryDirectory()))
    pixels = np.random.default_rng(0).integers(0, 256, (rows, side, side, 3), np.uint8)
    (folder / "train-images").write_bytes(
        struct.pack(">5I", 0x804, *pixels.shape) + pixels.tobytes()
    )
    labels = np.arange(rows).astype(np.uint8)
    (folder / "train-labels").write_bytes(struct.pack(">2I", 0x801, rows) + labels.tobytes())
    return folder


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


def late_copies(tensors):
    torch.cuda._sleep(LAG)
    return [tensor.clone() for tensor in tensors]


def to_host(batches):
    torch.cuda.synchronize()
    return [[tensor.cpu().numpy() for tensor in batch] for batch in batches]


class Bytes(unittest.TestCase):
    normalize = False

    def setUp(self):
        self.folder = idx_folder(self, 128, 96)
        self.loader = self.open("cuda")

    def open(self, device):
        return penstock.Loader(self.folder, 4, normalize=self.normalize, workers=3, device=device)

    def check(self, batches):
        for expected, batch in zip(self.open("cpu"), batches, strict=True):
            for want, got in zip(expected, batch, strict=True):
                np.testing.assert_array_equal(got, want)

    def tensors(self):
        for batch in self.loader:
            yield [torch.from_dlpack(column) for column in batch]

    @needs("torch")
    def test_the_default_stream_lags(self):
        self.check(to_host(list(map(late_copies, self.tensors()))))

    @needs("torch")
    def test_a_stream_of_ones_own_lags(self):
        with torch.cuda.stream(torch.cuda.Stream()):
            self.check(to_host(list(map(late_copies, self.tensors()))))

    def hand_over(self, taker):
        user, copies = torch.cuda.Stream(), []
        with torch.cuda.stream(taker):
            for tensors in self.tensors():
                user.wait_stream(taker)
                for tensor in tensors:
                    tensor.record_stream(user)
                with torch.cuda.stream(user):
                    copies.append(late_copies(tensors))
        self.check(to_host(copies))

    @needs("torch")
    def test_a_prefetcher_takes_batches_on_a_side_stream(self):
        self.hand_over(torch.cuda.Stream())

    @needs("torch")
    def test_batches_are_taken_on_the_default_stream_and_used_on_another(self):
        self.hand_over(torch.cuda.default_stream())

    @needs("torch")
    def test_a_graph_is_captured_while_the_workers_load(self):
        graph, inputs, copies = torch.cuda.CUDAGraph(), None, []
        for tensors in self.tensors():
            if inputs is None:
                inputs = [torch.empty_like(tensor) for tensor in tensors]
                with torch.cuda.graph(graph):
                    outputs = [tensor.clone() for tensor in inputs]
                    time.sleep(0.2)
            for static, tensor in zip(inputs, tensors, strict=True):
                static.copy_(tensor)
            graph.replay()
            copies.append([tensor.clone() for tensor in outputs])
        self.check(to_host(copies))

    @needs("torch")
    def test_pytorch_takes_a_batch_as_it_is(self):
        images, _ = next(iter(self.loader))
        tensor = torch.from_dlpack(images)
        for same in torch.as_tensor(images), images.to("cuda"):
            self.assertEqual(same.data_ptr(), tensor.data_ptr())
        self.assertTrue(torch.equal(images.float(), tensor.float()))
        self.assertEqual(torch.sum(images), tensor.sum())

    @needs("torch")
    def test_leaving_a_loop_or_its_loader_waits_for_no_kernel(self):
        self.check(to_host(list(map(late_copies, self.tensors()))))
        kept, _ = next(iter(self.loader))
        unrelated = torch.cuda.Stream()
        with torch.cuda.stream(unrelated):
            torch.cuda._sleep(200 * LAG)
        next(iter(self.loader))
        self.assertFalse(unrelated.query(), "a break, or the next loop, waited")
        del self.loader
        self.assertFalse(unrelated.query(), "the loader's end waited")
        del kept, _
        self.assertFalse(unrelated.query(), "the last batch's end waited")
        unrelated.synchronize()

    @needs("jax")
    def test_jax_lags(self):
        import jax

        @jax.jit
        def after_long_work(column, square):
            square = jax.lax.fori_loop(0, 20, lambda _, m: jax.numpy.sin(m @ m), square)
            return column + (square.max() > 2).astype(column.dtype)

        square = jax.numpy.eye(2048)
        self.check(
            [
                [after_long_work(jax.dlpack.from_dlpack(column), square) for column in batch]
                for batch in self.loader
            ]
        )

    @needs("cupy")
    def test_cupy_on_a_stream_of_its_own(self):
        import cupy

        with cupy.cuda.Stream(non_blocking=True):
            copies = [[cupy.from_dlpack(one).copy() for one in batch] for batch in self.loader]
            self.check([[one.get() for one in batch] for batch in copies])


class Floats(Bytes):
    normalize = True


class AMemoryBudget(unittest.TestCase):
    """First by its name, since other tests' loaders free their memory in the background."""

    @needs("torch")
    def test_batches_of_256_photos_take_under_400_mb(self):
        folder = idx_folder(self, 900, 224)
        free = torch.cuda.mem_get_info()[0]
        loader = penstock.Loader(folder, 256, augment=True, normalize=True, device="cuda")
        resident = resident_bytes()
        for steps in (4, 2, 4, 4):
            for step, _ in enumerate(loader):
                time.sleep(0.1)
                if step == steps:
                    break
        used = free - torch.cuda.mem_get_info()[0]
        on_host = resident_bytes() - resident  # the pinned memory is part of it
        print(f"{used / 1e6:.0f} MB of GPU memory, {on_host / 1e6:.0f} MB more on the host")
        self.assertLess(used, 400e6)
        self.assertLess(on_host, 400e6)


if __name__ == "__main__":
    unittest.main()
