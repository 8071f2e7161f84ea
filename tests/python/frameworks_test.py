"""The installed module with PyTorch, JAX and trainers, and the training example."""

import json
import re
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import penstock
import pytest
import torch
from PIL import Image

ROOT = Path(__file__).parents[2]
TRAIN = ROOT / "examples/python/train.py"
FASHION = "/usr/share/datasets/fashion-mnist"

ROWS_SEEN = """
import hashlib, json, os, sys, penstock
loader = penstock.Loader(sys.argv[1], split="test", batch_size=101, shard="auto")
epochs = [[hashlib.sha1(row).hexdigest() for x, _ in loader for row in x.numpy()] for _ in "12"]
json.dump(epochs, open(sys.argv[2] + os.environ.get("RANK", "all"), "w"))
"""


def run(*arguments, ranks=None):
    launcher = (
        f"-m torch.distributed.run --standalone --local-addr 127.0.0.1 --nproc-per-node {ranks}"
    )
    command = [sys.executable, *(launcher.split() if ranks else []), *arguments]
    return subprocess.check_output(command, text=True, timeout=280)


@pytest.fixture(autouse=True)
def on_loopback(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")


def test_pytorch_and_jax_take_a_batch_without_a_copy(folder):
    images, labels = next(iter(penstock.Loader(folder, normalize=True, device=torch.device("cpu"))))
    address = images.numpy().ctypes.data
    tensor = torch.from_dlpack(images)
    assert (tensor.data_ptr(), tensor.shape, tensor.dtype) == (address, images.shape, torch.float32)
    assert tensor.is_contiguous() and torch.from_dlpack(labels).tolist() == labels.numpy().tolist()
    array = jax.dlpack.from_dlpack(images)
    assert array.unsafe_buffer_pointer() == address and np.array_equal(array, tensor)


def test_pytorch_takes_a_batch_as_it_is_and_numpy_still_does(folder):
    images, labels = next(iter(penstock.Loader(folder, size=8, normalize=True)))
    x, y = torch.from_dlpack(images), torch.from_dlpack(labels)
    model = torch.nn.Sequential(torch.nn.Conv2d(3, 9, 8), torch.nn.Flatten())
    loss = torch.nn.functional.cross_entropy
    assert loss(model(images), target=labels) == loss(model(x), y)
    assert torch.equal(torch.cat([images, images]), torch.cat([x, x]))
    assert images.to("cpu").data_ptr() == x.data_ptr() and torch.equal(labels.float(), y.float())
    assert np.sum(labels) == y.sum() and not hasattr(images, "sum")


def test_a_torch_data_set_gives_data_loaders_batches():
    columns = (
        torch.rand(10, 3, 4).transpose(1, 2),
        torch.rand(10, 2, requires_grad=True),
        torch.rand(10, 5).bfloat16(),
        torch.arange(10) % 2 == 0,
    )
    data = torch.utils.data.Subset(torch.utils.data.TensorDataset(*columns), range(1, 10))
    ours = penstock.Loader(data, 4, shuffle=False, framework="torch")
    for batch, expected in zip(ours, torch.utils.data.DataLoader(data, 4), strict=True):
        torch.testing.assert_close(list(batch), expected, rtol=0, atol=0)
    ((values, index),) = penstock.Loader(
        [1.5, 2.5], shuffle=False, framework="jax", with_index=True
    )
    assert isinstance(values, jax.Array) and (values.tolist(), index.tolist()) == (
        [1.5, 2.5],
        [0, 1],
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_normalizing_has_pytorchs_bits(folder, dtype):
    mean, std = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
    ((pixels, _),) = penstock.Loader(folder, size=32, framework="torch")
    options = {"normalize": True, "mean": mean, "std": std, "dtype": dtype}
    ((images, _),) = penstock.Loader(folder, size=32, framework="torch", **options)
    assert torch.equal(images, ((pixels / 255 - mean) / std).permute(0, 3, 1, 2).to(dtype))


@pytest.mark.parametrize("modules", ["penstock, torch", "torch, penstock"])
@pytest.mark.parametrize("scope", [None, "RTLD_LOCAL", "RTLD_GLOBAL"])
def test_the_module_works_beside_the_oldest_libstdcxx_here(modules, scope, folder):
    """Once that is loaded, PyTorch uses it. Without a scope, PyTorch loads the default one."""
    oldest = min(Path("/usr/lib").glob("*/libstdc++.so.6.0.[0-9][0-9]"), key=lambda p: p.name)
    code = f"""if True:
        import ctypes, sys
        {f"ctypes.CDLL('{oldest}', ctypes.{scope})" if scope else ""}
        import {modules}
        images, _ = next(iter(penstock.Loader(sys.argv[1], size=8)))
        print(torch.from_dlpack(images).shape[0])
        for fail in lambda: penstock.Loader(".", shard="x"), lambda: torch.ones(2).view(3):
            try:
                fail()
            except (ValueError, RuntimeError) as error:
                print(type(error).__name__)"""
    assert run("-c", code, folder).split() == ["30", "ValueError", "RuntimeError"]


def test_the_module_neither_needs_nor_exports_libstdcxx():
    module = penstock._core.__file__
    assert "[libstdc++" not in subprocess.check_output(["readelf", "-d", module], text=True)
    exported = subprocess.check_output(["nm", "-Dj", "--defined-only", module], text=True)
    assert exported.split() == ["PyInit__core"]


def test_the_manuals_programs_run(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder.rename(folder.with_name("photos")).parent)
    pages = (ROOT / "README.md").read_text() + (ROOT / "docs/python.md").read_text()
    for program in re.findall(r"```python\n(.*?)```", pages, re.S):
        exec(program, {})
    expected = (
        "torch.Size([30, 3, 224, 224]) torch.float32\n" * 3 + f"(2, 3)\n{np.full((2, 3), 2.0)}\n"
    )
    assert capsys.readouterr().out == expected


@pytest.mark.parametrize(
    ("name", "ranks"), [("own_dataset", None), ("several_gpus", 2), ("resuming", None)]
)
def test_a_recipe_prints_what_its_comments_say(name, ranks, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    recipe = ROOT / f"examples/python/{name}.py"
    assert run(recipe, ranks=ranks).splitlines() == re.findall(r"^# (.*)", recipe.read_text(), re.M)


def test_a_state_goes_through_a_checkpoint(folder, tmp_path):
    loader = penstock.Loader(folder, batch_size=7)
    next(iter(loader))
    torch.save({"loader": loader.state_dict()}, tmp_path / "checkpoint")
    loader.load_state_dict(torch.load(tmp_path / "checkpoint", weights_only=True)["loader"])
    assert sum(len(labels) for _, labels in loader) == 23


def test_under_torchrun_each_row_is_seen_once_an_epoch(tmp_path):
    (tmp_path / "rows.py").write_text(ROWS_SEEN)
    for ranks in (None, 2):
        run(tmp_path / "rows.py", FASHION, tmp_path / "rank", ranks=ranks)
    whole, first, second = (json.loads((tmp_path / f"rank{n}").read_text()) for n in ("all", 0, 1))
    assert first[0] != first[1]
    for epoch in range(2):
        assert len(first[epoch]) == 5000
        assert sorted(first[epoch] + second[epoch]) == sorted(whole[epoch])


@pytest.mark.parametrize(("trainer", "ranks"), [("lightning", None), ("accelerate", 2)])
def test_a_trainer_sees_each_row_once_an_epoch_also_after_a_resume(trainer, ranks, tmp_path):
    (tmp_path / "data").mkdir()
    for row in range(37):
        Image.new("L", (8, 8), row).save(tmp_path / f"data/{row}.png")
    steps = [2, 5, 6, 10]  # an epoch has 5
    program = ROOT / f"tests/python/trainers/with_{trainer}.py"
    run(program, tmp_path / "data", tmp_path, *map(str, steps), ranks=ranks)

    def seen(name):
        return [json.loads((tmp_path / f"{name}.{rank}").read_text()) for rank in (0, 1)]

    first, second = seen("whole")
    epochs = [[row for at, rows in first + second if at == n for row in rows] for n in range(3)]
    assert [sorted(rows) for rows in epochs] == [list(range(37))] * 3
    assert len(set(map(tuple, epochs))) == 3
    for step in steps:
        assert seen(step) == [first[step:], second[step:]], step


@pytest.mark.parametrize("ranks", [None, 2])
def test_the_example_learns_fashion_mnist(ranks):
    epochs = re.findall(r"(\d+) rows, test accuracy ([\d.]+)%", run(TRAIN, FASHION, ranks=ranks))
    assert {rows for rows, _ in epochs} == {"60000"}
    assert float(epochs[-1][1]) >= 85
