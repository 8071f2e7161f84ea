"""What the tests of penstock-feed share. PENSTOCK_FEED is the program's path."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

FEED = os.environ["PENSTOCK_FEED"]


def counts(epochs):
    return [(epoch["cache_hits"], epoch["cache_misses"]) for epoch in epochs]


def start(*arguments, prefix=()):
    command = [*prefix, FEED, *map(str, arguments), "--json", "--digest"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def run(*arguments, prefix=(), **options):
    command = [*prefix, FEED, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, errors="surrogateescape", **options)


class FeedCase(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.scratch = Path(scratch.name)

    def folder(self, files):
        folder = Path(tempfile.mkdtemp(prefix="données ", dir=self.scratch))
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        return folder

    def in_container(self, setup=":"):
        """A command's prefix, which gives it mounts and process ids of its own."""
        prefix = ["unshare", "-rmpf", "--mount-proc", "sh", "-ec", f'{setup}; exec "$@"', "-"]
        if subprocess.run([*prefix, "true"], capture_output=True).returncode != 0:
            self.skipTest("namespaces are not allowed here")
        return prefix

    def read_only(self, folder):
        return self.in_container(f"mount --bind -o ro '{folder}' '{folder}'")

    def epochs(self, *arguments, **options):
        result = run(*arguments, "--json", "--digest", **options)
        self.assertEqual(result.returncode, 0, result.stderr)
        return [json.loads(line) for line in result.stdout.splitlines()]

    def digests(self, *arguments):
        return [epoch["digest"] for epoch in self.epochs(*arguments)]

    def assert_refused(self, result, *words):
        self.assertEqual((result.returncode, result.stdout), (1, ""))
        self.assertEqual(len(result.stderr.splitlines()), 1, result.stderr)
        for word in words:
            self.assertIn(str(word), result.stderr)
