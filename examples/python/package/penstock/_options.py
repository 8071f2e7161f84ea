"""A Loader's arguments as the options of the pipeline."""

from collections.abc import Mapping
from types import SimpleNamespace

from penstock import _core
from penstock._arguments import choice, class_labels, file_name, flag, number, real, reals
from penstock._data import absolute


def _fill_data(data: _core.DataOptions, given: SimpleNamespace) -> None:
    data.classes = class_labels(given.classes)
    data.augment = flag("augment", given.augment)
    if given.split is not None:
        data.set_split(str(given.split))
    if given.size is not None:
        sides = given.size if isinstance(given.size, tuple | list) else (given.size, given.size)
        if len(sides) != 2:
            raise ValueError(f"size must be one number or (height, width), not {given.size!r}")
        data.set_size(number("size", sides[0], 1), number("size", sides[1], 1))
    if given.cache is not None or given.cache_size is not None:
        place = file_name("cache", "memory" if given.cache is None else given.cache)
        if place not in (b"", b"memory") and b"://" not in place:
            place = absolute("cache", given.cache, given.folder)
        data.set_cache(place, None if given.cache_size is None else str(given.cache_size))
    if given.fields is not None:
        if not isinstance(given.fields, Mapping) or not given.fields:
            raise TypeError('fields must be a dict such as {"image": "jpg", "caption": "txt"}')
        for name, extensions in given.fields.items():
            if not (isinstance(name, str) and isinstance(extensions, str) and extensions):
                raise TypeError(f"fields must map names to extensions, unlike {name!r}")
            data.add_field(name, extensions)


def _fill_crop(crop: _core.CropOptions, given: SimpleNamespace) -> None:
    crop.interpolation = choice("interpolation", given.interpolation, _core.Interpolation)
    if given.resize is not None:
        crop.resize = number("resize", given.resize, 1)
    if given.crop_scale is not None:
        shares = reals("crop_scale", given.crop_scale)
        if len(shares) != 2:
            raise ValueError(f"crop_scale must be (least, most), not {given.crop_scale!r}")
        crop.crop_scale = (shares[0], shares[1])
    if given.flip is not None:
        crop.flip = 0.5 if given.flip is True else real("flip", given.flip)


def _fill_batch(batch: _core.BatchOptions, given: SimpleNamespace) -> None:
    batch.size = number("batch_size", given.batch_size, 1)
    batch.drop_last = flag("drop_last", given.drop_last)
    batch.with_index = flag("with_index", given.with_index)
    batch.normalize = flag("normalize", given.normalize)
    if given.mean is not None:
        batch.normalization.mean = reals("mean", given.mean)
    if given.std is not None:
        batch.normalization.deviation = reals("std", given.std)
    # Such as torch.float16 and np.float16 too.
    dtype = getattr(given.dtype, "__name__", str(given.dtype)).removeprefix("torch.")
    batch.normalization.type = choice("dtype", dtype, _core.FloatType)
    if isinstance(given.pad, Mapping):
        batch.column_pads = {str(name): real("pad", value) for name, value in given.pad.items()}
    elif given.pad is not None:
        batch.pad = real("pad", given.pad)


def options_of(given: SimpleNamespace, shard: str) -> _core.LoaderOptions:
    """`given` has the Loader's arguments, and the working folder."""
    options = _core.LoaderOptions()
    _fill_data(options.data, given)
    _fill_crop(options.data.crop, given)
    _fill_batch(options.batch, given)
    options.shuffle = flag("shuffle", given.shuffle)
    options.seed = number("seed", given.seed, 0, 2**64 - 1)
    options.set_shard(shard, choice("shard_mode", given.shard_mode, _core.ShardMode))
    options.run.on_error = choice("on_error", given.on_error, _core.OnError)
    if given.workers is not None:
        options.run.workers = number("workers", given.workers, 1, 1024)
    if given.prefetch is not None:
        options.run.prefetch = number("prefetch", given.prefetch, 1, 1024)
    return options
