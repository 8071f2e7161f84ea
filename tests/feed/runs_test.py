"""Runs on an image folder: workers, bad rows, shards, resuming, and what shows a run."""

import json
import os
import random
import shutil
import subprocess
import time
import unittest

from feeding import FEED, FeedCase, run
from pictures import photos
from PIL import Image

SMALL = ("--size", 16, "--augment", "--batch", 4)


class RunTest(FeedCase):
    def setUp(self):
        super().setUp()
        self.data = self.folder(photos(25))
        self.state = self.scratch / "state.json"

    def test_the_bytes_depend_on_seed_and_epoch_but_not_on_the_workers(self):
        options = (self.data, *SMALL, "--epochs", 2, "--no-shuffle")
        usual = self.digests(*options, "--workers", 1)
        self.assertNotEqual(*usual)
        self.assertEqual(self.digests(*options, "--workers", 2), usual)
        self.assertEqual(self.digests(*options, "--workers", 7, "--batch", 9), usual)
        self.assertNotEqual(self.digests(*options, "--seed", 1), usual)

    def test_skipping_goes_on_and_reports_each(self):
        options = ("--size", 16, "--no-shuffle", "--batch", 5)
        clean = self.digests(self.data, *options)
        for name in ("a/0.jpg", "b/005.png", "c/999.jpg"):
            (self.data / name).write_bytes(b"")
        (epoch,) = self.epochs(self.data, *options, "--on-error", "skip")
        self.assertEqual(
            [epoch[key] for key in ("rows", "batches", "skipped", "digest")], [25, 5, 3, *clean]
        )
        self.assertRegex(
            run(self.data, *options, "--on-error", "skip").stderr,
            r"^.*a/0.jpg.*\n.*b/005.png.*\n.*c/999.jpg.*\n$",
        )

    def test_an_epoch_of_only_bad_rows_is_an_error(self):
        data = self.folder({"0.jpg": b"", "1.jpg": b"?"})
        for shard in ("0/1", "1/2"):
            result = run(data, "--on-error", "skip", "--shard", shard)
            self.assertEqual((result.returncode, result.stdout), (1, ""))
            self.assertRegex(result.stderr, r"epoch 0: nothing is left .*\.jpg")

    def test_a_rank_that_has_to_repeat_a_row_says_so(self):
        (self.data / "a/0.jpg").write_bytes(b"")
        options = ("--batch", 1, "--shard", "0/2", "--no-shuffle", "--on-error", "skip")
        (epoch,) = self.epochs(self.data, *SMALL, *options)
        self.assertEqual([epoch[key] for key in ("batches", "skipped", "repeated")], [13, 1, 1])

    def test_the_rows_before_a_bad_one_are_delivered(self):
        (self.data / "b/004.jpg").write_bytes(b"")  # the eleventh
        self.assert_refused(
            run(self.data, *SMALL, "--no-shuffle", "--state", self.state), "b/004.jpg"
        )
        self.assertEqual(json.loads(self.state.read_text())["position"], 10)

    def test_a_resumed_run_has_the_bytes_of_an_unbroken_one(self):
        for shard in ("0/1", "1/3"):
            options = (self.data, *SMALL, "--epochs", 3, "--shard", shard)
            self.state.unlink(missing_ok=True)
            digests = []
            for workers in (1, 7, 2) * 3:
                digests += self.digests(
                    *options, "--state", self.state, "--stop-after", 3, "--workers", workers
                )
            self.assertEqual(digests, self.digests(*options))
        self.assertIn("3 epochs are done", run(*options, "--state", self.state).stderr)

    def test_a_killed_run_resumes(self):
        options = (self.data, *SMALL, "--epochs", 10**6, "--state", self.state)
        for delay in random.Random(1).choices(range(30), k=10):
            with subprocess.Popen([FEED, *map(str, options)], stdout=subprocess.PIPE) as feed:
                self.assertIn(b"epoch", feed.stdout.readline())
                time.sleep(delay / 10_000)
                feed.kill()
        epochs = json.loads(self.state.read_text())["epoch"] + 1
        unbroken = self.digests(self.data, *SMALL, "--epochs", epochs)
        self.assertEqual(self.digests(*options, "--epochs", epochs), unbroken[-1:])

    def test_resuming_loads_no_earlier_row(self):
        options = (self.data, *SMALL, "--no-shuffle", "--state", self.state)
        self.epochs(*options, "--stop-after", 1)
        first = self.data / "a/000.jpg"
        first.write_bytes(bytes(first.stat().st_size))
        self.assertEqual(self.epochs(*options)[0]["rows"], 21)

    def test_a_state_of_version_1_opens(self):
        self.state.write_text(
            '{"format":"penstock resume state","version":1,"epoch":1,"position":49984,"batch":781,'
            '"digest":[1,2],"run":{"augment":"off","batch":"64","data":"50000 rows, generated",'
            '"drop-last":"off","normalize":"off","seed":"0","shard":"0/1","shard-mode":"exact",'
            '"shuffle":"on","size":"as stored"}}'
        )
        (epoch,) = self.epochs("--epochs", 2, "--state", self.state)
        self.assertEqual(
            (epoch["epoch"], epoch["rows"], epoch["digest"]), (1, 16, "06ac67f7e0a1738d")
        )

    def test_a_state_that_does_not_fit_is_refused_and_kept(self):
        options = (*SMALL, "--state", self.state)
        self.epochs(self.data, *options, "--stop-after", 1)
        saved = self.state.read_text()
        for other in (
            ("--seed", 1),
            ("--batch", 5),
            ("--size", 8),
            ("--shard", "0/2"),
            ("--normalize",),
        ):
            self.assert_refused(run(self.data, *options, *other), self.state, other[0][2:])
        self.assert_refused(run(self.folder(photos(24)), *options), "data was")
        self.assertEqual(self.state.read_text(), saved)
        for text, cause in (
            (saved[:-9], "damaged"),
            ("[1]", "not a Penstock"),
            (saved.replace('"version":1', '"version":2'), "version is 2"),
            (saved.replace('"position":4', '"position":-4'), "damaged"),
            (saved.replace('"position":4', '"position":99'), "position 99"),
        ):
            self.state.write_text(text)
            self.assert_refused(run(self.data, *options), self.state, cause)
            self.assertEqual(self.state.read_text(), text)
        edited = json.dumps(json.loads(saved), indent=2)
        self.state.write_text(edited, encoding="utf-8-sig", newline="\r\n")
        copy = shutil.copytree(self.data, self.scratch / "copy", copy_function=shutil.copy)
        self.assertEqual(self.digests(copy, *options), self.digests(self.data, *SMALL))
        self.assert_refused(run(self.data, "--state", self.scratch / "no/such"), "no/such")

    def test_shards_share_the_rows_and_have_as_many_batches(self):
        def shards(*options):
            epochs = [
                self.epochs(self.data, *SMALL, "--shard", f"{rank}/3", *options)[0]
                for rank in range(3)
            ]
            return [(epoch["rows"], epoch["batches"]) for epoch in epochs]

        self.assertEqual(shards(), [(9, 3), (8, 3), (8, 3)])
        self.assertEqual(shards("--drop-last", "--batch", 3), [(6, 2)] * 3)
        self.assertEqual(shards("--batch", 1, "--shard-mode", "pad"), [(9, 9)] * 3)
        self.assertEqual(shards("--batch", 1, "--shard-mode", "drop"), [(8, 8)] * 3)
        self.assert_refused(run(self.data, "--shard", "0/3", "--batch", 1), "pad", "drop")
        self.assertIn("repeat 2", run(self.data, "--shard", "0/3", "--shard-mode", "pad").stderr)
        for shard in ("3/3", "0/0", "1", "-1/2", "a/b"):
            self.assert_refused(run(self.data, "--shard=" + shard), shard)

    def test_auto_reads_what_a_launcher_set(self):
        expected = self.digests(self.data, *SMALL, "--shard", "1/3")
        for names in (
            ("RANK", "WORLD_SIZE"),
            ("PMI_RANK", "PMI_SIZE"),
            ("SLURM_PROCID", "SLURM_NTASKS"),
        ):
            launched = os.environ | dict(zip(names, "13", strict=True))
            (epoch,) = self.epochs(self.data, *SMALL, "--shard", "auto", env=launched)
            self.assertEqual([epoch["digest"]], expected)
            self.assert_refused(run(self.data, env=launched), "rank 1 of 3", "auto", "0/1")
            self.assertEqual(
                self.epochs(self.data, *SMALL, "--shard", "0/1", env=launched)[0]["rows"], 25
            )
        self.assertIn("every row", run(self.data, *SMALL, "--shard", "auto").stderr)

    def test_only_srun_makes_ranks_of_a_slurm_job(self):
        script = os.environ | {"SLURM_JOB_ID": "1", "SLURM_PROCID": "0", "SLURM_NTASKS": "5"}
        step = script | {"SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "5"}
        for variables, options, rows in (
            (script, (), 25),
            (script, ("--shard", "auto"), 25),
            (step, ("--shard", "auto"), 5),
        ):
            self.assertEqual(
                self.epochs(self.data, *SMALL, *options, env=variables)[0]["rows"], rows
            )

    @unittest.skipUnless(shutil.which("mpirun"), "Open MPI is not installed")
    def test_under_mpirun(self):
        launcher = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", 3]
        options = [
            self.data,
            *SMALL,
            "--json",
            "--digest",
            "--shard",
            "auto",
            "--state",
            self.state,
        ]
        output = subprocess.check_output([*map(str, [*launcher, FEED, *options])], text=True)
        self.assertCountEqual(
            [json.loads(line)["digest"] for line in output.splitlines()],
            [self.digests(self.data, *SMALL, "--shard", f"{rank}/3")[0] for rank in range(3)],
        )
        self.assertEqual(len(list(self.scratch.glob("state.rank?.json"))), 3)

    def test_report_trace_and_preview(self):
        trace, sheet = self.scratch / "trace.json", self.scratch / "sheet.png"
        result = run(self.data, "--batch", 6, "--report", "--trace", trace, "--preview", sheet)
        self.assertRegex(
            result.stdout, r"workers: blocked \d+%.*decode \d+%.*\n.*\nbottleneck: \w+\n$"
        )
        spans = [event["name"] for event in json.loads(trace.read_text()) if event["ph"] == "X"]
        self.assertEqual(spans.count("decode"), 25)
        with Image.open(sheet) as image:
            self.assertEqual(image.size, (3 * 226 - 2, 2 * 226 - 2))
        for option in ("--trace", "--preview"):
            self.assert_refused(run(self.data, option, self.scratch / "no/such"), "no/such")


if __name__ == "__main__":
    unittest.main()
