"""Images and masks that a row names, lists of files, shards, and normalizing."""

import io
import pickle
import tarfile

import numpy as np
import penstock
import pytest
from penstock import ImageFile, MaskFile
from pictures import encode, picture
from PIL import Image

SMALL = {"batch_size": 8, "size": (12, 20), "augment": True, "framework": "numpy"}


def epochs(loader):
    return [
        [np.asarray(column).tobytes() for column in batch] for _ in range(2) for batch in loader
    ]


def test_every_way_to_name_the_files_gives_the_folders_batches(folder, tmp_path):
    by_folder = penstock.Loader(path=folder, **SMALL)
    expected, files = epochs(by_folder), sorted(folder.glob("*/*"))
    assert list(by_folder.files) == list(map(str, files)) and len(by_folder.dataset) == 30
    names = [file.parent.name for file in files]
    labels = ["abc".index(name) for name in names]
    paths = list(zip(map(ImageFile, files), labels, strict=True))
    contents = [(ImageFile(file.read_bytes()), n) for file, n in zip(files, labels, strict=True)]
    for data, options in (
        (files, {"labels": labels}),
        (files, {"labels": names}),
        (paths, {}),
        (contents, {}),
    ):
        for cache in (None, "memory", tmp_path / "cache", tmp_path / "cache"):
            loader = penstock.Loader(data, cache=cache, **options, **SMALL)
            assert epochs(pickle.loads(pickle.dumps(loader))) == expected


def test_a_cache_never_hides_a_change_in_a_data_set(folder):
    files = sorted(folder.glob("*/*"))
    rows = [(ImageFile(file), 0) for file in files]
    cached, plain = (penstock.Loader(rows, cache=cache, **SMALL) for cache in ("memory", None))
    assert epochs(cached) == epochs(plain)
    rows[:] = [(ImageFile(file), 1) for file in reversed(files)]
    assert epochs(cached) == epochs(plain)


def test_labels_may_be_any_array(folder):
    files, boxes = sorted(folder.glob("*/*")), np.arange(120, dtype=np.float32).reshape(30, 2, 2)
    loader = penstock.Loader(files, labels=boxes, with_index=True, **SMALL)
    for _, labels, index in loader:
        assert np.array_equal(labels, boxes[index]) and loader.files[index[0]] == str(
            files[index[0]]
        )
    with pytest.raises(ValueError, match="30 files"):
        penstock.Loader(files, labels=[1, 2])


def test_a_bad_file_in_a_row_is_named(tmp_path):
    (tmp_path / "bad.jpg").write_bytes(b"<html>")
    for file, words in (("bad.jpg", r"bad\.jpg: not a JPEG"), ("gone.jpg", r"gone\.jpg: No such")):
        with pytest.raises(penstock.DataError, match=words):
            list(penstock.Loader([ImageFile(tmp_path / file)]))


@pytest.mark.parametrize("augment", [False, True])
@pytest.mark.parametrize("scale", [1, 8])
def test_a_mask_follows_its_image(augment, scale):
    levels = np.random.default_rng(0).integers(0, 5, (4, 6), np.uint8).repeat(25, 0).repeat(25, 1)
    image = Image.fromarray(levels * 60).resize(
        (150 * scale, 100 * scale), Image.Resampling.NEAREST
    )
    mask = Image.fromarray(levels).convert("P")
    rows = [
        {"mask": MaskFile(encode(mask, "PNG")), "image": ImageFile(encode(image, quality=95))}
    ] * 16
    options = {"size": (40, 48), "augment": augment, "framework": "numpy"}
    (batch,) = penstock.Loader(rows, **options)
    assert (batch["mask"].shape, batch["mask"].dtype) == ((16, 40, 48), np.uint8)
    assert (np.round(batch["image"][..., 0] / 60) == batch["mask"]).mean(axis=(1, 2)).min() > 0.85
    (cached,) = penstock.Loader(rows, cache="memory", normalize=True, **options)
    assert np.array_equal(cached["mask"], batch["mask"]) and cached["image"].shape == (
        16,
        3,
        40,
        48,
    )


@pytest.mark.parametrize(
    ("kind", "mode"),
    [
        *(("PNG", mode) for mode in ("P", "L", "I;16", "RGB")),
        *(("TIFF", mode) for mode in ("P", "L", "I;16", "I", "F", "1")),
        ("GIF", "P"),
        ("BMP", "P"),
        ("PPM", "L"),
    ],
)
def test_a_mask_keeps_its_values(kind, mode):
    source = picture(21, 16)
    mask = source.convert(mode) if mode in ("P", "RGB", "1") else source.convert("L").convert(mode)
    file = encode(mask, kind)
    (got,) = penstock.Loader([MaskFile(file)], size=(16, 21), resize=16, framework="numpy")
    assert np.array_equal(got[0], np.asarray(Image.open(io.BytesIO(file))))


def test_a_mask_of_another_shape_is_an_error():
    row = ImageFile(encode(picture(96, 64))), MaskFile(encode(picture(64, 96), "PNG"))
    with pytest.raises(penstock.DataError, match="mask of 64 x 96"):
        list(penstock.Loader([row]))


def test_normalizing_has_the_bits_of_the_formula():
    pixels = np.arange(768).reshape(16, 16, 3).astype(np.uint8)
    mean, std = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
    exact = ((pixels / np.float32(255) - mean) / std).transpose(2, 0, 1)
    for dtype in (np.float32, "float16"):
        ((got,),) = penstock.Loader(
            [pixels], normalize=True, mean=mean, std=std, dtype=dtype, framework="numpy"
        )
        assert got.tobytes() == exact.astype(dtype).tobytes()
    with pytest.raises(ValueError, match="for 3 channels"):
        list(penstock.Loader([pixels[..., 0]], normalize=True, mean=mean))


def test_a_transform_comes_between_decoding_and_normalizing(folder):
    def two_views(row, rng):
        image, label = row
        assert (image.shape, image.dtype, type(label)) == ((12, 20, 3), np.uint8, int)
        image[0] = 255
        return image, image[::-1], label

    for cache in (None, "memory"):
        loader = penstock.Loader(folder, transform=two_views, normalize=True, cache=cache, **SMALL)
        for one, other, _ in loader:
            assert (one[:, :, 0] == 1).all() and np.array_equal(one[:, :, ::-1], other)


def test_the_fields_of_shards(tmp_path):
    for shard in range(2):
        with tarfile.open(tmp_path / f"{shard}.tar", "w") as archive:
            for name, data in (
                ("a.jpg", encode(picture())),
                ("b.jpg", encode(picture())),
                ("a.txt", f"é{shard}".encode()),
                ("b.txt", b""),
                *((f"{key}.seg.png", encode(Image.new("L", (96, 64), 7), "PNG")) for key in "ab"),
            ):
                member = tarfile.TarInfo(name)
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))
    fields = {"image": "jpg", "caption": "txt", "mask": "mask:seg.png"}
    for data in (tmp_path, sorted(tmp_path.iterdir()), f"{tmp_path}/{{0..1}}.tar"):
        loader = penstock.Loader(data, fields=fields, shuffle=False, with_index=True, **SMALL)
        (batch,) = loader
        assert list(batch) == [*fields, "index"] and batch["image"].shape == (4, 12, 20, 3)
        assert batch["caption"] == ["é0", "", "é1", ""] and (batch["mask"] == 7).all()
    assert loader.files[2] == f"{tmp_path}/1.tar/a"
    with pytest.raises(penstock.DataError, match=r"\.cls"):
        penstock.Loader(tmp_path)
