"""--cache on each store, for folders and archives: results, staleness, crashes and damage."""

import gzip
import io
import json
import os
import random
import resource
import signal
import socket
import struct
import subprocess
import tarfile
import time
import unittest

from feeding import FEED, FeedCase, run
from pictures import encode, photos, picture

SANITIZED = os.environ.get("PENSTOCK_SANITIZERS", "none") != "none"
SMALL = ("--size", 32, "--batch", 8)


def counts(epochs):
    return [(epoch["cache_hits"], epoch["cache_misses"]) for epoch in epochs]


def start(*arguments):
    command = [FEED, *map(str, arguments), "--json", "--digest"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


class CacheCase(FeedCase):
    def setUp(self):
        super().setUp()
        self.files = dict(sorted(photos(30).items()))
        self.data = self.folder(self.files)
        self.disk = self.scratch / "cache"
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.server = subprocess.Popen(["valkey-server", *options], stdout=subprocess.PIPE)
        self.addCleanup(self.server.communicate)
        self.addCleanup(self.server.kill)
        self.assertTrue(any(b"Ready to accept" in line for line in self.server.stdout))
        self.valkey = f"valkey://127.0.0.1:{self.port}"

    def ask(self, *command):
        words = ["valkey-cli", "-h", "127.0.0.1", "-p", self.port, *command]
        return subprocess.check_output(list(map(str, words)), text=True).split()

    def archive(self, files, name="photos.tar", mode="w", links=()):
        with tarfile.open(self.scratch / name, mode) as archive:
            for path, content in files.items():
                member = tarfile.TarInfo(path)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
            for path, kind, target in links:
                member = tarfile.TarInfo(path)
                member.type, member.linkname = kind, target
                archive.addfile(member)
        return self.scratch / name

    def caches(self, place):
        return [
            json.loads(line)
            for line in run("--cache", place, "--list-caches", "--json").stdout.splitlines()
        ]

    def empty(self, place):
        for cache in self.caches(place):
            self.assertEqual(run("--cache", place, "--remove-cache", cache["key"]).returncode, 0)


class ResultsTest(CacheCase):
    def test_a_cache_never_changes_a_result(self):
        large = encode(picture(900, 700))
        odd = {
            "c/large.jpg": large,
            "c/x.png": encode(picture(), "PNG"),
            "c/y.jpg": b"?",
            "c/z.jpg": large[:-3000] + large[-2:],
        }
        files = self.files | odd
        for data in (self.folder(files), self.archive(files)):
            for transform in ((), ("--augment",)):
                options = (*SMALL, *transform, "--epochs", 3, "--on-error", "skip")
                expected = self.digests(self.folder(files), *options)
                for place in (
                    ["memory"],
                    ["memory", "--cache-size", "20K"],
                    [self.disk],
                    [self.valkey],
                ):
                    for state in ("cold", "warm"):
                        with self.subTest(
                            data=data.name, transform=transform, place=place, state=state
                        ):
                            self.assertEqual(
                                self.digests(data, *options, "--cache", *place), expected
                            )

    def test_each_row_is_decoded_once_whatever_the_workers_seed_or_shard(self):
        for data in (self.data, self.archive(self.files)):
            for place in ("memory", self.disk, self.valkey):
                epochs = self.epochs(data, *SMALL, "--cache", place, "--epochs", 3, "--workers", 7)
                self.assertEqual(counts(epochs), [(0, 30), (30, 0), (30, 0)])
                self.assertEqual(len({epoch["digest"] for epoch in epochs}), 3)
            for place in (self.disk, self.valkey):
                others = ("--seed", 5, "--shard", "1/3", "--workers", 1, "--normalize")
                self.assertEqual(
                    counts(self.epochs(data, *SMALL, "--cache", place, *others)), [(10, 0)]
                )

    def test_a_cache_is_never_stale(self):
        file = self.data / "a/000.jpg"
        for change, options in (
            (lambda: None, ()),
            (lambda: os.utime(file, ns=(0, file.stat().st_mtime_ns + 1)), ()),
            (lambda: file.write_bytes(encode(picture())), ()),
            (lambda: file.rename(self.data / "b/000.jpg"), ()),
            (lambda: None, ("--size", 33)),
            (lambda: None, ("--augment",)),
            (lambda: None, ("--classes", "b,a,c")),
        ):
            change()
            (epoch,) = self.epochs(self.data, *SMALL, *options, "--cache", self.disk)
            self.assertEqual(
                [epoch["cache_hits"], epoch["digest"]],
                [0, *self.digests(self.data, *SMALL, *options)],
            )
        for count in (30, 29):
            archive = self.archive(photos(count))
            self.assertEqual(
                counts(self.epochs(archive, *SMALL, "--cache", self.disk)), [(0, count)]
            )

    def test_the_keys_of_version_1_stay(self):
        folder = self.folder({"a/1.jpg": b"?", "a.tar": b"?"})
        for file in folder.rglob("*"):
            os.utime(file, (1, 1))
        run(folder, "--cache", self.disk)
        run(folder / "a.tar", "--cache", self.disk, "--augment")
        self.assertEqual(
            [cache["key"] for cache in self.caches(self.disk)],
            ["3eb2f443ce853c99", "f45a7434eb150f37"],
        )

    def test_caches_are_listed_and_removed_and_nothing_else_is(self):
        self.disk.mkdir()
        (self.disk / "data.mdb").write_text("mine")
        self.ask("SET", "mine", 1)
        for place in (self.disk, self.valkey):
            for size in (8, 32):
                self.epochs(self.data, "--size", size, "--cache", place)
            small, large = sorted(self.caches(place), key=lambda cache: cache["bytes"])
            self.assertGreater(large["bytes"], 30 * 32 * 32 * 3)
            self.assertIn(str(self.data), large["description"])
            run("--cache", place, "--remove-cache", large["key"])
            self.assertEqual([cache["key"] for cache in self.caches(place)], [small["key"]])
            self.assert_refused(run("--cache", place, "--remove-cache", large["key"]), "no cache")
            self.assert_refused(run("--cache", place, "--remove-cache", ".."), "not a cache's key")
            self.empty(place)
        self.assertEqual(
            [(file.name, file.read_text()) for file in self.disk.iterdir()], [("data.mdb", "mine")]
        )
        self.assertEqual(self.ask("KEYS", "*"), ["mine"])

    def test_bad_cache_options(self):
        self.assert_refused(run(self.data, "--cache-size", "lots"), "lots")
        self.assert_refused(run(self.data, "--cache", "ftp://127.0.0.1"), "valkey://HOST:PORT")
        self.assert_refused(run(self.data, "--cache", self.data / "a/000.jpg"), "000.jpg")

    def test_archives_as_people_make_them(self):
        expected = self.digests(self.data, *SMALL)
        clutter = {"a/._000.jpg": b"?", ".git/x.jpg": b"?", "README": b"?", "b/x.txt": b"?"}
        for prefix, kind in (("", ""), ("./", "gz"), ("données/train/", "xz"), ("/", "bz2")):
            files = {prefix + name: content for name, content in (self.files | clutter).items()}
            self.assertEqual(
                self.digests(self.archive(files, "photos", "w:" + kind), *SMALL), expected
            )
        links = [
            ("c/y.jpg", tarfile.LNKTYPE, "a/000.jpg"),
            ("c/z.jpg", tarfile.SYMTYPE, "../b/001.jpg"),
        ]
        copies = self.files | {
            "c/y.jpg": self.files["a/000.jpg"],
            "c/z.jpg": self.files["b/001.jpg"],
        }
        self.assertEqual(
            self.digests(self.archive(self.files, links=links), *SMALL, "--augment"),
            self.digests(self.folder(copies), *SMALL, "--augment"),
        )

    def test_a_bad_archive_is_named(self):
        self.assert_refused(run(self.archive({"a/x.jpg": b""})), "photos.tar/a/x.jpg", "empty")
        self.assert_refused(run(self.archive({"x.txt": b""})), "no images")
        self.assert_refused(
            run(self.archive({}, links=[("x.jpg", tarfile.SYMTYPE, "y")])), "x.jpg", "target"
        )
        plain = self.archive(self.files).read_bytes()
        with tarfile.open(self.scratch / "photos.tar") as archive:
            between_files = archive.getmembers()[20].offset
        stored = bytearray(gzip.compress(plain, 0))
        stored[between_files - 600] ^= 1
        for content, cause in (
            (plain[:5000], "cannot read the archive"),
            (plain[:between_files], "no end marker"),
            (gzip.compress(plain[:between_files]), "no end marker"),
            (gzip.compress(plain)[:5000], "cut off"),
            (gzip.compress(plain)[:-4], "cut off"),
            (stored, "gzip data is damaged"),
        ):
            archive = self.scratch / "photos.tar"
            archive.write_bytes(content)
            for _ in range(2):
                self.assert_refused(run(archive, "--cache", self.disk), archive, cause)


class FaultsTest(CacheCase):
    def test_of_processes_that_start_together_one_builds(self):
        archive = self.archive(self.files)
        for place in (self.disk, self.valkey):
            feeds = [start(archive, "--cache", place) for _ in range(5)]
            epochs = [json.loads(feed.communicate()[0]) for feed in feeds]
            self.assertEqual(sorted(counts(epochs)), [(0, 30)] + [(30, 0)] * 4)
            self.assertEqual(len({epoch["digest"] for epoch in epochs}), 1)

    def test_after_a_kill_at_any_moment_the_next_run_just_works(self):
        moments = random.Random(1)
        expected = self.digests(self.data)
        archive = self.archive(self.files)
        for data, place, kills in (
            (self.data, self.disk, 45),
            (archive, self.disk, 45),
            (self.data, self.valkey, 15),
            (archive, self.valkey, 5),
        ):
            began = time.monotonic()
            self.epochs(data, "--cache", place)
            length = time.monotonic() - began
            for _ in range(kills // 5 if SANITIZED else kills):
                self.empty(place)
                victim = start(data, "--cache", place, "--epochs", 10**6)
                time.sleep(moments.uniform(0, length))
                waiting = start(data, "--cache", place)
                victim.kill()
                victim.communicate()
                output, errors = waiting.communicate()
                self.assertEqual(
                    [json.loads(line)["digest"] for line in output.splitlines()], expected, errors
                )

    def damage(self):
        (file,) = self.disk.glob("*/data.mdb")
        content = bytearray(file.read_bytes())
        content[content.index(struct.pack("<3Q", 224, 224, 3)) + 999] ^= 1
        file.write_bytes(content)
        key = min(self.ask("KEYS", "*:1"))
        self.ask("SETRANGE", key, 999, "damage")
        self.ask("DEL", key[:-1] + "2")

    def test_a_damaged_or_evicted_entry_is_loaded_again(self):
        for place in (self.disk, self.valkey):
            expected = self.digests(self.data, "--cache", place)
        self.damage()
        for place, misses in ((self.disk, 1), (self.valkey, 2), (self.disk, 0), (self.valkey, 0)):
            (epoch,) = self.epochs(self.data, "--cache", place)
            self.assertEqual([epoch["cache_misses"], epoch["digest"]], [misses, *expected])

    def test_in_an_archives_cache_it_is_an_error_once(self):
        archive = self.archive(self.files)
        for place in (self.disk, self.valkey):
            expected = self.digests(archive, "--cache", place)
        self.damage()
        for place in (self.disk, self.valkey):
            self.assert_refused(
                run(archive, "--cache", place, "--on-error", "skip"), "lost or damaged"
            )
            self.assertEqual(self.digests(archive, "--cache", place), expected)

    def test_a_wrecked_file_is_a_clear_error(self):
        for wreck in (
            lambda content: content[:99_999],
            lambda content: bytes(8192) + content[8192:],
        ):
            self.epochs(self.data, "--cache", self.disk)
            (file,) = self.disk.glob("*/data.mdb")
            file.write_bytes(wreck(file.read_bytes()))
            self.assert_refused(run(self.data, "--cache", self.disk), "damaged", "remove it")
            self.empty(self.disk)

    def test_an_unusable_spill_folder_is_not_taken_for_bad_rows(self):
        options = ("--cache-size", 0, "--on-error", "skip")
        result = run(self.data, *options, env=os.environ | {"TMPDIR": str(self.scratch / "no")})
        self.assert_refused(result, "cannot spill", "TMPDIR")

    def test_a_full_disk(self):
        def limit_files():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (3 * 10**6, 3 * 10**6))

        expected = self.digests(self.data, "--epochs", 2)
        for place in ([self.disk], ["memory", "--cache-size", 0]):
            epochs = self.epochs(
                self.data, "--epochs", 2, "--cache", *place, preexec_fn=limit_files
            )
            self.assertEqual([epoch["digest"] for epoch in epochs], expected)
            self.assert_refused(
                run(self.archive(self.files), "--cache", *place, preexec_fn=limit_files), "is full"
            )
        self.assertEqual(self.digests(self.data, "--epochs", 2, "--cache", self.disk), expected)

    def test_a_lost_server_is_a_clear_error(self):
        feed = start(self.data, "--cache", self.valkey, "--epochs", 10**6, "--on-error", "skip")
        self.assertIn("digest", feed.stdout.readline())
        self.server.kill()
        self.assertIn(self.valkey, feed.communicate()[1])
        self.assertEqual(feed.returncode, 1)
        self.assert_refused(run(self.data, "--cache", self.valkey), self.valkey, "cannot connect")

    @unittest.skipIf(
        SANITIZED,
        "a sanitizer takes memory of its own",
    )
    def test_ten_times_the_budget_stays_within_it(self):
        data = self.folder({f"{i}.jpg": self.files["a/000.jpg"] for i in range(1400)})

        def peak(*options):
            with start(data, "--epochs", 10**6, "--batch", 4, "--workers", 2, *options) as feed:
                self.assertIn('"epoch":1', [feed.stdout.readline() for _ in range(2)][1])
                with open(f"/proc/{feed.pid}/status") as status:
                    (line,) = (line for line in status if line.startswith("VmHWM"))
                feed.kill()
            return int(line.split()[1]) / 1024

        in_passing = 8  # MB of rows on their way to and from the cache
        self.assertLess(peak("--cache-size", "20M") - peak(), 20 + in_passing)


if __name__ == "__main__":
    unittest.main()
