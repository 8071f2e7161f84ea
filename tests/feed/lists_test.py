"""CSV lists, zip files and WebDataset shards. Each gives what the same images in a folder do."""

import io
import shutil
import tarfile
import unittest
import zipfile

from feeding import FeedCase, counts, run
from pictures import photos

FILES = dict(sorted(photos(12).items()))
SMALL = ("--size", 16, "--augment", "--batch", 5)


class ListCase(FeedCase):
    def setUp(self):
        super().setUp()
        self.data = self.folder(FILES)
        self.expected = self.digests(self.data, *SMALL)

    def assert_like_folder(self, *arguments):
        self.assertEqual(self.digests(*arguments, *SMALL), self.expected)


class CsvTest(ListCase):
    def csv(self, form, top="", end="\n", encoding="utf-8", bottom=""):
        lines = [
            form.format(file=name, name=name[0], number="abc".index(name[0]), row=row)
            for row, name in enumerate(FILES)
        ]
        path = self.data / "list.csv"
        path.write_bytes((top + end.join(lines) + bottom).encode(encoding))
        return path

    def test_lists_as_people_save_them(self):
        for form, options in (
            ("{file},{name}", {"top": "file,label\n"}),
            ("{file},{number}", {}),
            ("{number};{file}", {"top": "sep=;\r\nKlasse;Datei\r\n", "end": "\r\n"}),
            ("{file}\t{name}", {"top": "file\tkind\r\n", "end": "\r\n", "encoding": "utf-16"}),
            ("{file}|{number}.0", {"top": "\ufeff", "end": "\r"}),
            ("{file}   {number}", {}),
            ('"{file}", "{name}; x" ,', {"end": "\n,,\n\n"}),
            ("{file},{name},", {"top": "My photos,,\n\nfile,breed,\n"}),
            ("{file},{name}", {"top": "Photos, 2024\n\nfile,breed\n"}),
            ("{row},{file},{name}", {"top": ",file,breed\n"}),
            ('{file},"a ""b"",\nc.jpg x",{name}', {"top": "File,Note,Label\n"}),
            (str(self.data) + "/{file},{name}", {}),
            (".\\{file},{name}", {}),
        ):
            with self.subTest(form=form, **options):
                self.assert_like_folder(self.csv(form, **options))

    def test_columns_splits_and_classes_can_be_chosen(self):
        path = self.csv("{file},{name},{row}", "file,breed,age\n")
        self.assert_refused(run(path), "file, breed, age", "label=COLUMN")
        self.assert_like_folder(path, "--fields", "label=Breed")
        self.assertEqual(
            self.digests(path, "--fields", "label=breed", "--classes", "a=4,c", *SMALL),
            self.digests(self.data, "--classes", "a=4,c", *SMALL),
        )
        path = self.csv("{file},{name},train\nnowhere.jpg,{name},val", "file,breed,split\n")
        self.assert_like_folder(path)
        self.assert_refused(run(path, "--split", "val"), "nowhere.jpg")

    def test_a_split_has_the_labels_of_the_whole_list(self):
        path = self.csv("{file},{name},train", "file,breed,split\n", bottom="\nc/002.jpg,c,val")
        only = self.folder({"c/002.jpg": FILES["c/002.jpg"]})
        self.assertEqual(
            self.digests(path, "--split", "val"), self.digests(only, "--classes", "c=2")
        )

    def test_names_that_may_be_one_class_are_pointed_out(self):
        result = run(self.csv("{file},{name}", bottom="\na/000.jpg,A."))
        self.assertIn("'A.' and 'a' are two classes", result.stderr)

    def test_what_is_wrong_or_ambiguous_is_named(self):
        for form, options, words in (
            ("{file},{name}", {"bottom": "\nTotal,12"}, ("line 13", "'Total'")),
            ("{file},{name}", {"bottom": "\nx.jpg,"}, ("line 13", "no label")),
            ("{file},{name}", {"bottom": "\nx.jpg,a,b"}, ("line 13", "last column")),
            ("{file};{number},5", {}, ("line 1", "decimal point")),
            ("{file};1.20{number}", {}, ("line 1", "thousands")),
            ("{file},{number}", {"bottom": "\nx.jpg,#N/A"}, ("'#N/A' is not",)),
            ("{file},{name},{row}", {}, ("needs a header",)),
            ("{row},{name}", {}, ("no column names image files",)),
        ):
            with self.subTest(form=form, **options):
                self.assert_refused(run(self.csv(form, **options)), "list.csv", *words)


class ZipTest(ListCase):
    def zipped(self, method=zipfile.ZIP_DEFLATED, prefix="données/"):
        path = self.scratch / "photos.zip"
        with zipfile.ZipFile(path, "w", method) as archive:
            for name, content in FILES.items():
                archive.writestr(prefix + name, content)
                archive.writestr(f"__MACOSX/{prefix}{name}", b"?")
        return path

    def test_a_zip_file_is_its_folder(self):
        self.assert_like_folder(self.zipped())
        self.assert_like_folder(
            self.zipped(zipfile.ZIP_STORED, "").rename(self.scratch / "download")
        )

    def test_a_damaged_one_is_refused(self):
        path = self.zipped(zipfile.ZIP_STORED)
        whole = path.read_bytes()
        path.write_bytes(whole[:900] + bytes([whole[900] ^ 1]) + whole[901:])
        self.assert_refused(run(path), "a/000.jpg", "CRC")
        path.write_bytes(whole[:-1000])
        self.assert_refused(run(path), "photos.zip", "truncated")


class ShardsTest(ListCase):
    def shards(self, name="s-{:02}.tar", mode="w", leave_out=(), **options):
        folder = self.scratch / "shards"
        folder.mkdir(exist_ok=True)
        for shard in range(3):
            with tarfile.open(folder / name.format(shard), mode, **options) as archive:
                for file, content in list(FILES.items())[4 * shard : 4 * shard + 4]:
                    key = "long/" * 30 + file[2:5]
                    label = b"%d\n" % "abc".index(file[0])
                    for extension, data in (
                        ("json", bytes(9000)),
                        ("JPG", content),
                        ("cls", label),
                    ):
                        if f"{file[2:5]}.{extension}" not in leave_out:
                            member = tarfile.TarInfo(f"{key}.{extension}")
                            member.size = len(data)
                            archive.addfile(member, io.BytesIO(data))
        return folder

    def test_shards_give_the_folders_rows_however_they_are_named(self):
        folder = self.shards()
        for path in (folder, folder / "s-*.tar", folder / "s-{00..02}.tar"):
            self.assert_like_folder(path)
        self.assert_like_folder(folder, "--fields", "picture=png;jpg,class=cls")
        self.assert_refused(run(folder / "s-{00..03}.tar"), "s-03.tar", "no file")
        joined = self.scratch / "joined.tar"
        joined.write_bytes(b"".join(shard.read_bytes() for shard in sorted(folder.iterdir())))
        self.assert_like_folder(joined, "--fields", "image=jpg,label=cls")

    def test_compressed_shards_and_splits(self):
        folder = self.shards("train-{}.tar.gz", "w:gz", format=tarfile.GNU_FORMAT)
        shutil.copy(folder / "train-0.tar.gz", folder / "val-0.tar.gz")
        self.assert_like_folder(folder)
        self.assertEqual(self.epochs(folder, "--split", "val")[0]["rows"], 4)

    def test_they_resume_and_are_cached(self):
        folder, state = self.shards(), self.scratch / "state"
        self.epochs(folder, *SMALL, "--state", state, "--stop-after", 1)
        self.assert_like_folder(folder, "--state", state)
        for expected in ((0, 12), (12, 0)):
            epochs = self.epochs(folder, *SMALL, "--cache", self.scratch / "cache")
            self.assertEqual((*counts(epochs), epochs[0]["digest"]), (expected, *self.expected))

    def test_faults_are_named(self):
        folder = self.shards(leave_out=["004.cls"])
        self.assert_refused(run(folder), "s-01.tar", "004", "label is missing")
        self.assertEqual(self.epochs(folder, "--on-error", "skip")[0]["rows"], 11)
        self.assert_refused(run(folder, "--fields", "caption=txt"), "no row has a .txt")
        shard = folder / "s-02.tar"
        for length in (6000, 3 * 512):
            shard.write_bytes(shard.read_bytes()[:length])
            self.assert_refused(run(folder), "s-02.tar", "cannot read the archive")


if __name__ == "__main__":
    unittest.main()
