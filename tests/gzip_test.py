"""The parallel gzip's output is what gzip reads.

usage: gzip_test.py PROGRAM
"""

import random
import subprocess
import sys
import unittest

PROGRAM = sys.argv[1]


class GzipTest(unittest.TestCase):
    def test_gzip_gives_the_input_back(self):
        noise = random.Random(0).randbytes(2**20)
        for data in (b"", b"x", noise, (noise[:999_983] + bytes(500_000)) * 5):
            packed = subprocess.check_output([PROGRAM], input=data)
            self.assertEqual(subprocess.check_output(["gzip", "-d"], input=packed), data)
        self.assertLess(len(packed), 0.7 * len(data))

    def test_a_full_disk_is_an_error(self):
        with open("/dev/full", "wb") as full:
            result = subprocess.run([PROGRAM], input=b"x", stdout=full, stderr=subprocess.PIPE)
        self.assertEqual(result.returncode, 1)
        self.assertIn(b"writing: No space left", result.stderr)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
