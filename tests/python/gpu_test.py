"""The loader with device="cuda". It is part of the GPU bundle, so it needs no pytest.

usage: gpu_test.py [MODULE]     MODULE stands in for penstock._core, such as one on a simulated GPU.
"""

import importlib.util
import os
import struct
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import numpy as np

SIMULATED = __name__ == "__main__" and len(sys.argv) > 1
if SIMULATED:
    spec = importlib.util.spec_from_file_location("penstock._core", sys.argv[1])
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])

import penstock  # noqa: E402

PIXELS = np.random.default_rng(0).integers(0, 256, (64, 96, 96, 1), np.uint8)


class GpuTest(unittest.TestCase):
    def setUp(self):
        self.folder = folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        header = struct.pack(">4I", 0x803, *PIXELS.shape[:3])
        (folder / "train-images").write_bytes(header + PIXELS.tobytes())
        (folder / "train-labels").write_bytes(struct.pack(">2I", 0x801, 64) + bytes(range(64)))
        self.loader = penstock.Loader(folder, batch_size=4, shuffle=False, workers=2, device="cuda")

    def test_batches_arrive_and_outlive_their_loader(self):
        np.testing.assert_array_equal(np.concatenate([x.numpy() for x, _ in self.loader]), PIXELS)
        batches = [images for images, _ in self.loader]
        del self.loader
        batches[-1].wait()
        copies = [np.from_dlpack(images, device="cpu") for images in batches]
        np.testing.assert_array_equal(np.concatenate(copies), PIXELS)

    def test_normalized_batches_have_the_hosts_bits_also_after_a_break(self):
        on_host, on_gpu = (
            penstock.Loader(self.folder, batch_size=5, normalize=True, device=device)
            for device in ("cpu", "cuda")
        )
        for steps in (2, 13, 3, 13):
            for step, (expected, batch) in enumerate(zip(on_host, on_gpu, strict=True)):
                if step == steps:
                    break
                for want, got in zip(expected, batch, strict=True):
                    self.assertEqual((got.shape, got.dtype), (want.shape, want.dtype))
                    self.assertEqual(got.numpy().tobytes(), want.numpy().tobytes())

    def test_a_data_sets_columns_arrive_as_on_the_host(self):
        image = penstock.ImageFile(b"P6\n32 32\n255\n" + PIXELS.tobytes()[:3072])
        rows = [{"name": f"row {i}", "image": image, "ids": list(range(i % 5))} for i in range(9)]
        options = {"size": 8, "augment": True, "normalize": True, "pad": -1, "with_index": True}
        options |= {"mean": (0.1, 0.2, 0.3), "std": 0.7, "dtype": "float16"}
        on_host, on_gpu = (penstock.Loader(rows, 4, device=d, **options) for d in ("cpu", "cuda"))
        for expected, batch in zip(on_host, on_gpu, strict=True):
            self.assertEqual(batch.pop("name"), expected.pop("name"))
            for name, column in batch.items():
                self.assertEqual(column.device, "cuda:0")
                np.testing.assert_array_equal(column.numpy(), expected[name].numpy(), strict=True)

    def test_the_protocols_arguments(self):
        images, _ = next(iter(self.loader))
        self.assertEqual((images.shape, images.device), ((4, 96, 96, 1), "cuda:0"))
        self.assertEqual(images.__dlpack_device__(), (2, 0))
        for stream in (None, 1, 2, -1):
            self.assertIn("dltensor", repr(images.__dlpack__(stream=stream)))
        self.assertRaisesRegex(ValueError, "stream 0", images.__dlpack__, stream=0)
        self.assertRaises(BufferError, images.__dlpack__, dl_device=(1, 0), copy=False)
        for stream in (None, 2, -1):
            self.assertIn("dltensor", repr(images.__dlpack__(stream=stream, copy=True)))
        self.assertEqual(penstock.Executor().submit(lambda x: x, images).device, "cuda:0")

    def test_kept_labels_are_on_the_gpu_and_right(self):
        labels = [labels for _, labels in self.loader]
        self.assertEqual({one.device for one in labels}, {"cuda:0"})
        np.testing.assert_array_equal(np.concatenate([one.numpy() for one in labels]), range(64))

    @unittest.skipUnless(SIMULATED, "needs two GPUs")
    def test_cuda_is_the_ranks_own_gpu(self):
        with mock.patch.dict(os.environ, LOCAL_RANK="1"):
            self.assertEqual(next(iter(self.loader))[0].device, "cuda:1")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
