"""What earlier releases stored opens whole, and is never taken for other data's."""

import os
import shutil
import unittest
from pathlib import Path

from feeding import FeedCase, counts
from pictures import encode, picture

OPTIONS = ("--size", 8, "--batch", 2, "--augment")
# Rows and digest, as release 0.2.0 gave them.
EPOCHS = {
    "photos": (5, "120bc0aa62397344"),
    "photos.tgz": (5, "120bc0aa62397344"),
    "cats.tgz": (2, "52c95e4bc444bc72"),
}


class SamplesTest(FeedCase):
    def setUp(self):
        super().setUp()
        self.sample = shutil.copytree(
            Path(__file__).parents[1] / "samples/0.2.0", self.scratch / "sample"
        )
        for file in self.sample.rglob("*"):
            os.utime(file, (1, 1))
        self.cache = self.sample / "cache"

    def assert_all_from_the_cache(self, **options):
        for name, (rows, digest) in EPOCHS.items():
            (epoch,) = self.epochs(self.sample / name, *OPTIONS, "--cache", self.cache, **options)
            self.assertEqual((*counts([epoch]), epoch["digest"]), ((rows, 0), digest), name)

    def test_a_cache_opens_whole(self):
        for _ in range(2):
            self.assert_all_from_the_cache()
        self.assertEqual(len(list(self.cache.glob("penstock-v1-*"))), 3)

    def test_it_does_on_a_read_only_mount(self):
        self.assert_all_from_the_cache(prefix=self.read_only(self.cache))

    def test_other_data_with_the_same_names_sizes_and_times_does_not_get_it(self):
        file = self.sample / "photos/dog/3.png"
        file.write_bytes(encode(picture(4, 4), "PNG").ljust(file.stat().st_size, b"\0"))
        os.utime(file, (1, 1))
        archive = self.sample / "photos.tgz"
        archive.write_bytes(
            (self.sample / "cats.tgz").read_bytes().ljust(archive.stat().st_size, b"\0")
        )
        os.utime(archive, (1, 1))
        for data in (self.sample / "photos", archive):
            (epoch,) = self.epochs(data, *OPTIONS, "--cache", self.cache)
            self.assertEqual(
                [epoch["cache_hits"], epoch["digest"]], [0, *self.digests(data, *OPTIONS)]
            )

    def test_a_state_opens_whole(self):
        for name, (rows, digest) in EPOCHS.items():
            batch = 1 if name == "cats.tgz" else 2
            state = ("--state", self.sample / f"{name}.json")
            (epoch,) = self.epochs(self.sample / name, *OPTIONS, "--batch", batch, *state)
            self.assertEqual((epoch["rows"], epoch["digest"]), (rows - batch, digest))


if __name__ == "__main__":
    unittest.main()
