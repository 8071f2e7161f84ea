"""Image folders and their files. PENSTOCK_TEST_IMAGES may name a folder of more to check."""

import io
import os
import re
import struct
import unittest
import zlib
from pathlib import Path

import numpy as np
from feeding import FeedCase, run
from pictures import encode, photos, picture
from PIL import Image, ImageOps, PngImagePlugin

MORE = Path(
    os.environ.get("PENSTOCK_TEST_IMAGES", Path(__file__).resolve().parents[3] / "shared/images")
)
OTHERS = ("GIF", "BMP", "TIFF", "WEBP", "PPM")
JPEG, PNG = encode(picture()), encode(picture(), "PNG")


def reference(file):
    """torchvision's Resize(256) and CenterCrop(224), in Pillow."""
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(file)))
    if image.mode.startswith("I"):  # convert() would clip these, not scale them
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    image.info.pop("transparency", None)
    size = [256 * side // min(image.size) for side in image.size]
    left, top = (round((side - 224) / 2) for side in size)
    resized = image.convert("RGB").resize(size, Image.Resampling.BILINEAR)
    return np.asarray(resized.crop((left, top, left + 224, top + 224)), dtype=float)


def turned(code):
    exif = Image.Exif()
    exif[0x0112] = code
    return exif


def xmp(code, form='<a tiff:Orientation="{}"/>'):
    return form.format(code).encode()


def png_with(image, key, text):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"prVt", bytes(3_000_000))
    chunks.add_text("Comment", "x" * 3_000_000)
    for i in range(60):
        chunks.add_text(f"exif:Tag{i}", "1")
    chunks.add_itxt(key, text) if key.startswith("XML") else chunks.add_text(key, text, zip=True)
    return encode(image, "PNG", pnginfo=chunks)


class PixelsTest(FeedCase):
    def shown(self, file, *options):
        sheet = self.scratch / "sheet.png"
        self.epochs(self.folder({"a.jpg": file}), "--preview", sheet, *options)
        return np.asarray(Image.open(sheet), dtype=float)

    def assert_like_pillow(self, file, within=1.0):
        self.assertLess(np.abs(self.shown(file) - reference(file)).mean(), within)

    def test_ordinary_forms_come_out_as_upright_rgb(self):
        image = picture(411, 300)
        forms = {
            "progressive": encode(image, progressive=True),
            "restart markers": encode(image, restart_marker_blocks=3),
            "kept as RGB": encode(image, keep_rgb=True),
            "16-bit PNG": encode(
                image.convert("L").convert("I").point(lambda v: v * 257).convert("I;16"), "PNG"
            ),
            "turned PNG": encode(image, "PNG", exif=turned(6)),
            "no end marker": encode(image)[:-2] + bytes(64),
            "PNG, no end marker": encode(image, "PNG")[:-12],
            "PNG, part of its end marker": encode(image, "PNG")[:-3],
            "XMP": encode(image, xmp=xmp(6)),
            "XMP as an element": encode(
                image, xmp=xmp(3, "<tiff:Orientation>{}</tiff:Orientation>")
            ),
            "EXIF before XMP": encode(image, xmp=xmp(6), exif=turned(1)),
            "XMP in a PNG": png_with(image, "XML:com.adobe.xmp", xmp(8).decode()),
            "EXIF as a PNG's text": png_with(
                image, "Raw profile type exif", f"\nexif\n  32\n{turned(5).tobytes().hex()}\n"
            ),
            "a video after it": encode(image) + b"ftypmp42" + bytes(range(256)),
        }
        forms |= {f"JPEG {mode}": encode(image.convert(mode)) for mode in ("L", "CMYK")}
        forms |= {
            f"PNG {mode}": encode(image.convert(mode), "PNG")
            for mode in ("1", "L", "LA", "P", "RGB", "RGBA")
        }
        modes = {"BMP": "1 L P RGB RGBA", "PPM": "1 L RGB", "GIF": "L P", "WEBP": "RGB RGBA"}
        modes["TIFF"] = "1 L LA P RGB RGBA CMYK"
        clear = image.copy()
        clear.putalpha(100)
        forms |= {
            f"{kind} {mode}": encode((clear if "A" in mode else image).convert(mode), kind)
            for kind, names in modes.items()
            for mode in names.split()
        }
        forms |= {
            f"TIFF, {packing}": encode(image, "TIFF", compression=packing)
            for packing in ("tiff_lzw", "tiff_adobe_deflate", "jpeg", "packbits")
        }
        forms |= {
            f"animated {kind}": encode(
                image, kind, save_all=True, append_images=[picture(411, 300, 1)]
            )
            for kind in ("GIF", "WEBP", "TIFF")
        }
        forms |= {
            f"turned {kind}": encode(image, kind, exif=turned(6)) for kind in ("WEBP", "TIFF")
        }
        forms["GIF, not interlaced"] = encode(image, "GIF", interlace=False)
        forms |= {f"subsampling {kind}": encode(image, subsampling=kind) for kind in range(3)}
        forms |= {f"orientation {code}": encode(image, exif=turned(code)) for code in range(10)}
        for name, file in forms.items():
            with self.subTest(name):
                self.assert_like_pillow(file)

    def test_a_file_that_ends_right_before_its_marker(self):
        for file in (JPEG, encode(picture(), progressive=True)):
            for missing in (1, 2):
                self.assertTrue((self.shown(file[:-missing]) == self.shown(file)).all())

    def test_any_size_and_shape(self):
        for size in (
            (1, 1),
            (2, 3),
            (1, 300),
            (700, 3),
            (224, 224),
            (256, 256),
            (255, 257),
            (1500, 900),
        ):
            for kind in ("JPEG", "PNG"):
                with self.subTest(size=size, kind=kind):
                    self.assert_like_pillow(encode(picture(*size), kind))
                    self.assertEqual(
                        self.shown(encode(picture(*size), kind), "--augment", "--size", 33).shape,
                        (33, 33, 3),
                    )

    def test_a_large_photo_keeps_its_place_when_it_is_decoded_smaller(self):
        stripes = np.indices((2903, 3001)).sum(axis=0) // 90 % 2 * 255
        image = Image.fromarray(stripes.astype(np.uint8))
        for code in (1, 3, 6):
            with self.subTest(code):
                self.assert_like_pillow(encode(image, exif=turned(code)), within=2)

    def test_resizing_is_antialiased(self):
        checks = Image.fromarray((np.indices((900, 900)).sum(axis=0) % 2 * 255).astype(np.uint8))
        self.assertLess(np.abs(self.shown(encode(checks, "PNG")) - 127.5).max(), 12)

    def test_a_normalized_batch_shows_the_same(self):
        standardized = ("--mean", "0.5,0.4,0.3", "--std", "0.2", "--dtype", "float16")
        for options in ((), standardized):
            self.assertTrue((self.shown(JPEG, "--normalize", *options) == self.shown(JPEG)).all())

    def test_other_sizes_and_filters(self):
        image = picture(411, 300)
        options = ("--size", "100x150", "--resize", 120, "--interpolation", "bicubic")
        expected = image.resize((164, 120), Image.Resampling.BICUBIC).crop((7, 10, 157, 110))
        self.assertLess(np.abs(self.shown(encode(image, "PNG"), *options) - expected).mean(), 0.3)
        # Bicubic overshoots at an edge, which must not wrap around.
        halves = Image.fromarray(np.repeat([[0, 255]], 4, axis=1).repeat(8, 0).astype(np.uint8))
        line = self.shown(encode(halves, "PNG"), "--interpolation", "bicubic")[0, :, 0]
        self.assertTrue((np.diff(line) >= 0).all())
        whole = ("--augment", "--crop-scale", "1,1", "--size", 64)
        square = encode(picture(64, 64), "PNG")
        self.assertTrue((self.shown(square, *whole, "--flip", 0) == picture(64, 64)).all())
        self.assertTrue((self.shown(square, *whole, "--flip", 1)[:, ::-1] == picture(64, 64)).all())

    @unittest.skipUnless(MORE.is_dir(), "PENSTOCK_TEST_IMAGES names no folder of images")
    def test_further_images(self):
        files = [file for file in sorted(MORE.rglob("*")) if file.suffix in (".jpg", ".png")]
        self.assertTrue(files)
        for file in files:
            with self.subTest(file.name):
                if file.name == "monkey12.jpg":  # Pillow cannot read it, but has its twin
                    twin = reference(file.with_name("monkey16.png").read_bytes())
                    self.assertLess(np.abs(self.shown(file.read_bytes()) - twin).mean(), 4)
                else:
                    self.assert_like_pillow(file.read_bytes(), within=2)


class FolderTest(FeedCase):
    def test_clutter_changes_no_label_and_no_count(self):
        clean = photos(9)
        clutter = {
            ".git/x.jpg": JPEG,
            ".DS_Store": b"?",
            "__MACOSX/a/._000.jpg": b"?",
            "README": b"BM is how this text begins",
            "labels": b"a b c",
            "a/._000.jpg": b"?",
            "a/.ipynb_checkpoints/000.jpg": JPEG,
            "b/Thumbs.db": b"?",
            "b/001.json": b"{}",
        }
        folder = self.folder(clean | clutter)
        for link, target in (("loop", "."), ("a/up", ".."), ("a/out", "../.."), ("a/self", ".")):
            (folder / link).symlink_to(target)
        self.assertEqual(self.digests(folder), self.digests(self.folder(clean)))

    def test_names_and_depths_do_not_matter(self):
        plain = self.folder({"a/1.jpg": JPEG, "a/2.png": PNG, "b/1.jpg": JPEG, "b/2.jpg": JPEG})
        odd = self.folder(
            {
                "Zoë/1.PNG": JPEG,
                "Zoë/deep/er.jpg/ą\n.JpEg": PNG,
                "猫/no extension": JPEG,
                "猫/\udcff.jpg": JPEG,
            }
        )
        linked = self.folder({})
        for name in "ab":
            (linked / name).symlink_to(plain / name)
        self.assertEqual(self.digests(odd), self.digests(plain))
        self.assertEqual(self.digests(linked), self.digests(plain))

    def test_labels_follow_the_names_or_the_map(self):
        folder = self.folder({"cat/1.jpg": JPEG, "dog/1.jpg": JPEG, "emu/1.png": PNG})
        flat = self.digests(self.folder({"1.png": PNG, "notes/x.txt": b""}))
        self.assertEqual(self.digests(folder, "--classes", "emu"), flat)
        self.assertNotEqual(self.digests(folder, "--classes", "emu=2"), flat)
        self.assertEqual(
            self.digests("--classes", "emu=2,cat=0,dog=1", folder), self.digests(folder)
        )
        self.assert_refused(run(folder, "--classes", "cow"), "cow", "No such file")

    def test_what_is_left_out_is_said(self):
        result = run(self.folder({"stray.jpg": JPEG, "a/1.jpg": JPEG, "b/x.txt": b""}))
        self.assertRegex(result.stderr, r"b: this class has no images\n.*stray\.jpg")
        self.assert_refused(run(self.folder({"a/x.txt": b""})), "no images")
        folder = self.folder(photos(3))
        (folder / "aa").symlink_to("unmounted")
        self.assert_refused(run(folder), "aa", "link")

    def test_a_bad_file_is_named_with_its_cause(self):
        large = encode(picture(400, 900))
        progressive = encode(picture(), progressive=True)
        scans = [found.start() for found in re.finditer(b"\xff\xda", progressive)]
        lossless = bytes.fromhex(
            f"ffd8 ffc3000b080008000801011100 ffc400140001{'00' * 16}"
            f"ffda0008010100010000{'00' * 8}ffd9"
        )
        frame = JPEG.index(b"\xff\xc0") + 5
        header = b"IHDR" + struct.pack(">II", 60000, 60000) + PNG[24:29]
        bmp = encode(picture(), "BMP")
        huge_tiff = encode(picture(), "TIFF")
        for tag, side in ((256, 96), (257, 64)):
            entry = struct.pack("<HHI", tag, 4, 1)
            huge_tiff = huge_tiff.replace(entry + bytes([side, 0]), entry + b"\x60\xea")
        for content, cause in (
            (b"", "empty"),
            (b"<html>", "not a JPEG, PNG"),
            (JPEG[:100], "truncated"),
            (JPEG[:-300], "truncated"),
            (large[:-50], "truncated"),  # below any centre crop
            (progressive[: progressive.rindex(b"\xff\xda")], "truncated"),
            *((progressive[:scan] + b"\xff\xd9", "truncated") for scan in scans[1:]),
            (progressive[:-40], "truncated"),
            (progressive[:-40] + b"\xff\xd9", "damaged"),
            (lossless, "lossless JPEG is not supported"),
            (JPEG.replace(b"\xff\xc0", b"\xff\xc5", 1), "not supported"),
            (large[:2000] + large[-2000:], "damaged"),
            (PNG[:-40], "truncated"),
            (PNG[:200] + b"????" + PNG[204:], "damaged"),
            (JPEG[:frame] + struct.pack(">HH", 60000, 60000) + JPEG[frame + 4 :], "limit"),
            (PNG[:12] + header + struct.pack(">I", zlib.crc32(header)) + PNG[33:], "limit"),
            *((encode(picture(), kind)[:-300], "truncated") for kind in OTHERS),
            (b"GIF89a" + struct.pack("<2H3xc4Hx", 1, 1, b",", 0, 0, 60000, 60000) + b"\2", "limit"),
            (bmp[:18] + struct.pack("<2i", 60000, -60000) + bmp[26:], "limit"),
            (b"P6\n60000 60000\n255\n", "limit"),
            (b"RIFF\x16\0\0\0WEBPVP8X\x0a" + bytes(7) + b"\0\xf0\0" * 2, "limit"),
            (huge_tiff, "limit"),
        ):
            with self.subTest(cause=cause, size=len(content)):
                self.assert_refused(run(self.folder({"x/bad.jpg": content})), "x/bad.jpg", cause)
        self.assert_refused(
            run(self.folder({"a.AVIF": b"\0\0\0 ftypavif"})), "a.AVIF", "AVIF format"
        )
        folder = self.folder({})
        (folder / "gone.jpg").symlink_to("nowhere")
        self.assert_refused(run(folder), "gone.jpg", "No such file")
        folder = self.folder({})
        os.mkfifo(folder / "pipe.jpg")
        self.assert_refused(run(folder), "pipe.jpg", "not a regular file")

    def test_random_damage_never_does_worse_than_an_error(self):
        random = np.random.default_rng(1)
        kinds = [JPEG, PNG, encode(picture(), progressive=True, exif=turned(6))]
        kinds += [encode(picture(), kind) for kind in OTHERS]
        files = {}
        for i in range(300):
            file = np.frombuffer(kinds[i % len(kinds)], np.uint8).copy()
            file[random.integers(0, 700 if i % 3 else 60, 3)] = random.integers(0, 256, 3)
            files[f"{i}.jpg"] = file.tobytes()
        options = (self.folder(files), "--on-error", "skip", "--augment", "--size", 16)
        (epoch,) = self.epochs(*options, "--workers", 1)
        self.assertEqual(self.digests(*options, "--workers", 7), [epoch["digest"]])
        self.assertEqual(epoch["rows"] + epoch["skipped"], 300)


if __name__ == "__main__":
    unittest.main()
