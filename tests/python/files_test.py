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


def test_labels_keep_their_type_and_shape_through_a_cache_and_a_transform(folder, tmp_path):
    files, plain = sorted(folder.glob("*/*")), np.arange(30)
    for labels in (plain, plain[:, None], plain.view(np.float64), plain.astype(np.float32)):
        options = {"cache": tmp_path / "cache", "transform": lambda row, rng: row}
        _, got = next(iter(penstock.Loader(files, labels=labels, **options, **SMALL)))
        assert (got.dtype, got.shape[1:]) == (labels.dtype, labels.shape[1:])


def test_classes_choose_and_label_a_list_of_files(folder):
    files = sorted(folder.glob("*/*"))[:3]
    loader = penstock.Loader(
        files, labels=["fox", "cat", "owl"], classes=["cat", "dog", "fox"], shuffle=False, **SMALL
    )
    assert [labels.tolist() for _, labels in loader] == [[2, 0]]


def test_a_list_of_files_may_be_an_array_and_an_odd_one_is_named(folder):
    files = sorted(folder.glob("*/*"))
    expected = epochs(penstock.Loader(files, **SMALL))
    for array in (np.array(files), np.array(files, dtype=str)):
        assert epochs(penstock.Loader(array, **SMALL)) == expected
    (folder / "Thumbs.db").write_bytes(b"junk")
    with pytest.raises(penstock.DataError, match=r"Thumbs\.db"):
        list(penstock.Loader([*files, folder / "Thumbs.db"]))
    assert list(penstock.Loader(["see a.jpg", "b"], shuffle=False)) == [["see a.jpg", "b"]]


def test_a_list_in_a_file_has_names_with_spaces_and_loses_no_label(tmp_path):
    for name in ("IMG 1.jpg", "IMG 2.jpg"):
        (tmp_path / name).write_bytes(encode(picture()))
    (tmp_path / "list.txt").write_text("IMG 1.jpg\nIMG 2.jpg\n")
    assert [labels.tolist() for _, labels in penstock.Loader(tmp_path / "list.txt", **SMALL)] == [
        [0, 0]
    ]
    (tmp_path / "list.csv").write_text("".join(f"a.jpg,{label}\n" for label in "0101?-"))
    with pytest.raises(penstock.DataError, match="most labels are numbers"):
        penstock.Loader(tmp_path / "list.csv")
    (tmp_path / "list.csv").write_text("IMG 1.jpg,\nIMG 2.jpg,1\n")
    with pytest.raises(penstock.DataError, match="line 2: '1' is a label"):
        penstock.Loader(tmp_path / "list.csv")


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
        *(("PNG", mode) for mode in ("P", "L", "I;16", "RGB", "LA", "RGBA")),
        *(("TIFF", mode) for mode in ("P", "L", "I;16", "I", "F", "1")),
        ("GIF", "P"),
        ("BMP", "P"),
        ("BMP", "1"),
        ("PPM", "L"),
        ("PPM", "I;16"),
    ],
)
def test_a_mask_keeps_its_values(kind, mode):
    source = picture(21, 16)
    mask = source.convert(mode) if mode in ("P", "RGB", "1") else source.convert("L").convert(mode)
    file = encode(mask, kind)
    (got,) = penstock.Loader([MaskFile(file)], size=(16, 21), resize=16, framework="numpy")
    assert np.array_equal(got[0], np.asarray(Image.open(io.BytesIO(file))))


def test_a_mask_that_would_lose_channels_is_an_error():
    with pytest.raises(penstock.DataError, match="one channel"):
        list(penstock.Loader([MaskFile(encode(picture().convert("RGBA"), "TIFF"))]))


@pytest.mark.parametrize("transform", [None, lambda row, rng: row])
def test_a_mask_follows_an_image_that_is_an_array(transform):
    levels = np.random.default_rng(0).integers(0, 5, (4, 4), np.uint8).repeat(25, 0).repeat(25, 1)
    row = MaskFile(encode(Image.fromarray(levels), "PNG")), np.dstack([levels * 60] * 3), "name"
    options = SMALL | {"size": 100, "transform": transform}
    ((masks, images, _),) = penstock.Loader([row] * 8, **options)
    assert (np.round(images[..., 0] / 60) == masks).mean(axis=(1, 2)).min() > 0.85


def test_arrays_keep_their_size_and_need_their_channels_last():
    pixels = np.asarray(picture(32, 24))
    (batch,) = penstock.Loader([pixels] * 4, augment=True, framework="numpy")
    assert batch.shape == (4, 24, 32, 3) and len({image.tobytes() for image in batch}) == 4
    with pytest.raises(ValueError, match="keep their size"):
        list(penstock.Loader([pixels], resize=300))
    for options in ({"size": 8}, {"normalize": True}, {"augment": True}):
        with pytest.raises(ValueError, match="channels last"):
            list(penstock.Loader([pixels.transpose(2, 0, 1)], **options))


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


def write_shard(path, *files):
    with tarfile.open(path, "w") as archive:
        for name, data in files:
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))


def test_no_row_of_a_shard_is_lost_unseen(tmp_path):
    image, shard = encode(picture()), tmp_path / "0.tar"
    rows = [((f"{key}.jpg", image), (f"{key}.cls", b"%d" % n)) for n, key in enumerate("aba")]
    write_shard(shard, ("README.md", b""), *(file for row in rows for file in row))
    (tmp_path / "0.tar.idx").write_text("an index")
    ((_, labels),) = penstock.Loader(tmp_path, shuffle=False, **SMALL)
    assert labels.tolist() == [0, 1, 2]
    (tmp_path / "preview.jpg").write_bytes(image)
    with pytest.raises(penstock.DataError, match="1 images and 1 tar archives"):
        penstock.Loader(tmp_path)
    for other in ([("b.jpeg", image)], [("b.flac", b""), ("b.json", b"")]):
        write_shard(shard, ("a.jpg", image), *other)
        with pytest.raises(penstock.DataError, match="b: its image is missing"):
            list(penstock.Loader(shard, fields={"image": "jpg"}))


def test_the_fields_of_shards(tmp_path):
    for shard in range(2):
        write_shard(
            tmp_path / f"{shard}.tar",
            ("a.jpg", encode(picture())),
            ("b.jpg", encode(picture())),
            ("a.txt", f"é{shard}".encode()),
            ("b.txt", b""),
            *((f"{key}.seg.png", encode(Image.new("L", (96, 64), 7), "PNG")) for key in "ab"),
        )
    fields = {"image": "jpg", "caption": "txt", "mask": "mask:seg.png"}
    for data in (tmp_path, sorted(tmp_path.iterdir()), f"{tmp_path}/{{0..1}}.tar"):
        loader = penstock.Loader(data, fields=fields, shuffle=False, with_index=True, **SMALL)
        (batch,) = loader
        assert list(batch) == [*fields, "index"] and batch["image"].shape == (4, 12, 20, 3)
        assert batch["caption"] == ["é0", "", "é1", ""] and (batch["mask"] == 7).all()
    assert loader.files[2] == f"{tmp_path}/1.tar/a"
    with pytest.raises(penstock.DataError, match=r"\.cls"):
        penstock.Loader(tmp_path)
