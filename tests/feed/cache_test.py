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

from feeding import FeedCase, counts, run, start
from pictures import encode, photos, picture
from PIL import Image

SANITIZED = os.environ.get("PENSTOCK_SANITIZERS", "none") != "none"
SMALL = ("--size", 32, "--batch", 8)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class CacheCase(FeedCase):
    def setUp(self):
        super().setUp()
        self.files = dict(sorted(photos(30).items()))
        self.data = self.folder(self.files)
        self.disk = self.scratch / "cache"
        self.start_server()

    def start_server(self, *settings):
        self.port = free_port()
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", "", *settings]
        self.server = subprocess.Popen(
            ["valkey-server", *options], stdout=subprocess.PIPE, cwd=self.scratch
        )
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

    def test_a_cache_knows_its_data_by_content(self):
        def hits(data):
            (epoch,) = self.epochs(data, *SMALL, "--cache", place)
            self.assertEqual([epoch["digest"]], self.digests(data, *SMALL))
            return epoch["cache_hits"]

        def overwrite(file, content):
            file.write_bytes(content.ljust(file.stat().st_size, b"\0"))
            os.utime(file, (1, 1))

        other = self.archive(photos(3), "other.tar").read_bytes()
        for place in (self.disk, self.valkey):
            folder, archive = self.folder(self.files), self.archive(self.files)
            for file in (folder / "a/000.jpg", archive):
                os.utime(file, (1, 1))
            time.sleep(3.1)  # until their times are relied on
            self.assertEqual([hits(folder), hits(archive)], [0, 0])
            self.assertEqual([hits(folder), hits(archive)], [30, 30])
            self.assertEqual(
                [hits(self.folder(self.files)), hits(self.archive(self.files, "x"))], [30, 30]
            )
            overwrite(folder / "a/000.jpg", encode(picture(8, 8)))
            overwrite(archive, other)
            self.assertEqual([hits(folder), hits(archive)], [0, 0])
            self.assertTrue(
                list(self.disk.glob("penstock-stamps/*")) or self.ask("KEYS", "*stamps*")
            )
            self.empty(place)
        self.assertEqual([list(self.disk.iterdir()), self.ask("KEYS", "*:[0-9]*")], [[], []])

    def test_the_keys_stay(self):
        folder = self.folder({"a/1.jpg": b"?", "a.tar": b"?"})
        run(folder, "--cache", self.disk)
        run(folder / "a.tar", "--cache", self.disk, "--augment")
        self.assertEqual(
            [cache["key"] for cache in self.caches(self.disk)],
            ["4f175c090f0191bc", "58d22ecd0b578db1"],
        )

    def test_a_tilde_is_the_home_folder(self):
        home = os.environ | {"HOME": str(self.scratch)}
        options = ("--cache=~/cache", "--state=~/state", *SMALL)
        self.epochs(f"~/{self.data.name}", *options, env=home, cwd=self.data)
        self.assertTrue(self.caches(self.disk) and (self.scratch / "state").exists())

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

    def test_what_follows_an_end_marker(self):
        names = list(self.files)
        whole, first, second = (
            self.archive({name: self.files[name] for name in part}).read_bytes()
            for part in (names, names[:7], names[7:])
        )
        archive = self.scratch / "photos.tar"
        expected = self.digests(self.data, *SMALL)
        junk = b"junk" * 100_000
        for content in (
            whole + b"x",
            whole + junk,
            gzip.compress(whole + junk),
            first + second,
            first + bytes(512 * 999) + second + junk,
        ):
            archive.write_bytes(content)
            self.assertEqual(self.digests(archive, *SMALL), expected)
        archive.write_bytes(first + junk[:1024] + second)
        self.assert_refused(run(archive), "damaged")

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

    def test_a_disk_that_is_full_from_the_start(self):
        self.disk.mkdir()
        for free in (0, 4):
            fill = (
                f"mount -t tmpfs -o size=64k none {self.disk};"
                f"head -c {64 - free}k /dev/zero >{self.disk}/x"
            )
            result = run(self.data, "--cache", self.disk, prefix=self.in_container(fill))
            self.assert_refused(result, self.disk)
            self.assertNotIn("damaged", result.stderr)

    @unittest.skipIf(SANITIZED, "a sanitizer takes addresses of its own")
    def test_a_limit_on_the_address_space(self):
        limit = ("prlimit", f"--as={2**30}")
        for expected in ((0, 30), (30, 0)):
            epochs = self.epochs(self.data, "--workers", 2, "--cache", self.disk, prefix=limit)
            self.assertEqual(counts(epochs), [expected])

    def test_a_finished_cache_opens_on_a_read_only_mount(self):
        archive = self.archive(self.files)
        self.disk.mkdir()
        mount = self.read_only(self.disk)
        for data in (self.data, archive):
            self.assert_refused(run(data, "--cache", self.disk, prefix=mount), "Read-only")
            self.epochs(data, "--cache", self.disk)
            self.assertEqual(
                counts(self.epochs(data, "--cache", self.disk, prefix=mount)), [(30, 0)]
            )

    def test_containers_whose_processes_have_one_id_fill_a_cache_together(self):
        data = self.folder({f"{i}.png": encode(picture(8, 8, i), "PNG") for i in range(400)})
        for size in (8, 224):  # entries within LMDB's pages, and enough to outgrow a map
            runs = [(data, "--size", size, "--epochs", 2, "--seed", seed) for seed in range(3)]
            feeds = [start(*one, "--cache", self.disk, prefix=self.in_container()) for one in runs]
            for feed, one in zip(feeds, runs, strict=True):
                output, errors = feed.communicate()
                digests = [json.loads(line)["digest"] for line in output.splitlines()]
                self.assertEqual(digests, self.digests(*one), errors)
            self.assertEqual(counts(self.epochs(*runs[0], "--cache", self.disk)), [(400, 0)] * 2)

    def test_a_server_with_a_password(self):
        self.start_server(
            "--requirepass", "s3cret", "--user", "ann", "on", ">p@ss/s3cret", "~*", "+@all"
        )
        host = f"127.0.0.1:{self.port}"
        for login in (":s3cret", "s3cret", "ann:p%40ss%2Fs3cret", "ann:p@ss/s3cret"):
            self.assertEqual(
                len(self.epochs(self.data, *SMALL, "--cache", f"valkey://{login}@{host}")), 1
            )
        given = os.environ | {"PENSTOCK_VALKEY_PASSWORD": "p@ss/s3cret"}
        self.assertEqual(
            counts(self.epochs(self.data, *SMALL, "--cache", f"valkey://ann@{host}", env=given)),
            [(30, 0)],
        )
        for arguments, cause in (
            (("--cache", self.valkey), "needs a password"),
            (("--cache", f"valkey://ann:s3cret@{host}"), "does not accept"),
            (("--cache", f"valkey://:s3cret@{host}/x"), "not of the form"),
            (("--cache", f"valkey://:s3cret@{host}", "--remove-cache", "0" * 16), "no cache"),
            ((f"valkey://:s3cret@{host}",), "not expected"),
        ):
            result = run(self.data, *arguments)
            self.assert_refused(result, cause)
            self.assertNotIn("s3cret", result.stderr)

    def test_a_write_that_the_server_refuses_is_an_error(self):
        archive = self.archive(self.files)

        def assert_refused(cause):
            for data in (self.data, archive) * 2:
                self.assert_refused(
                    run(data, "--cache", self.valkey, "--on-error", "skip"), self.valkey, cause
                )

        self.ask("CONFIG", "SET", "maxmemory", "4mb")
        assert_refused("out of memory")
        primary = self.port
        self.start_server("--replicaof", "127.0.0.1", str(primary))
        assert_refused("replica")
        self.start_server("--cluster-enabled", "yes", "--cluster-port", str(free_port()))
        assert_refused("cluster")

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
        options = (data, "--batch", 4, "--prefetch", 1)  # or timing decides how many slots are used
        in_passing = 8  # MB of rows on their way to and from the cache
        noise = 2  # an unoptimised build on a busy machine comes close to the limit without it
        cached = self.peak(*options, "--cache-size", "20M")
        self.assertLess(cached - self.peak(*options), 20 + in_passing + noise)

    @unittest.skipIf(SANITIZED, "a sanitizer takes memory of its own")
    def test_a_batch_does_not_hold_its_whole_images(self):
        large = encode(Image.new("RGB", (1500, 1400)), "PNG")  # 6 MB, from a small file
        files = {f"{i}.png": large for i in range(64)}
        for data in (self.folder(files), self.archive(files)):
            self.assertLess(self.peak(data, "--augment", "--size", 16, "--cache-size", 0), 220)

    def peak(self, *arguments):
        """MB, over two epochs."""
        with start(*arguments, "--epochs", 10**6, "--workers", 2) as feed:
            self.assertIn('"epoch":1', [feed.stdout.readline() for _ in range(2)][1])
            with open(f"/proc/{feed.pid}/status") as status:
                (line,) = (line for line in status if line.startswith("VmHWM"))
            feed.kill()
        return int(line.split()[1]) / 1024


if __name__ == "__main__":
    unittest.main()
