"""Each way in, from a copy of the checkout, in scratch folders outside it.

It uses the system's compiler, CMake and Python, and the Meson of tools.yml.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from pictures import photos

ROOT = Path(__file__).parents[2]
VERSION = re.findall(r"\bversion: '(.+)'", (ROOT / "meson.build").read_text())[0]
TOOLS = Path(sys.executable).parent
MESON = TOOLS / "meson"
PATH = f"{os.environ['PATH']}:{TOOLS}"


def run(*command, cwd=None, **variables):
    result = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=os.environ | {"PATH": PATH} | {name: str(value) for name, value in variables.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert result.returncode == 0, result.stdout
    return result.stdout


@pytest.fixture
def checkout(tmp_path):
    """A git repository of the files as they are now."""
    copy = tmp_path / "checkout"
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    author = ("-c", "user.name=test", "-c", "user.email=test@localhost")
    for command in (("init", "-b", "main"), ("add", "-A"), (*author, "commit", "-m", "Copy")):
        run("git", *command, cwd=copy)
    return copy


@pytest.fixture
def consumer(tmp_path):
    skipped = shutil.ignore_patterns("build", "CMakeUserPresets.json")
    return shutil.copytree(
        Path(__file__).with_name("consumer"), tmp_path / "my program", ignore=skipped
    )


def build_with_meson(folder, *options, **variables):
    log = run(MESON, "setup", "build", *options, cwd=folder, **variables)
    run(MESON, "compile", "-C", "build", cwd=folder, **variables)
    run(folder / "build/consumer")
    return log


def test_vendored(consumer):
    shutil.copytree(ROOT / "include", consumer / "include")
    run("c++", "-std=c++23", "-pthread", "-Iinclude", "main.cpp", "-o", "consumer", cwd=consumer)
    run(consumer / "consumer")


@pytest.fixture
def wrapping(consumer, checkout):
    """The consumer with the manual's wrap file."""
    (wrap,) = re.findall(r"```ini\n(.*?)```", (ROOT / "docs/install.md").read_text(), re.S)
    (consumer / "subprojects").mkdir()
    wrap = re.sub(r"url = .*", f"url = {checkout.as_uri()}", wrap)
    (consumer / "subprojects/penstock.wrap").write_text(wrap)
    return consumer


def add_program(consumer, name, source, dependency):
    (consumer / f"{name}.cpp").write_text(source)
    with open(consumer / "meson.build", "a") as file:
        print(
            f"executable('{name}', '{name}.cpp', dependencies: dependency('{dependency}'))",
            file=file,
        )


def test_a_subproject_looks_for_nothing_and_adds_nothing(wrapping):
    log = build_with_meson(wrapping, "--auto-features=enabled", "-Dpenstock:cuda=disabled")
    assert re.findall(r"penstock\| (?:Run-time dependency|Program|Library) (\S+)", log) == [
        "threads"
    ]
    (entry,) = json.loads((wrapping / "build/compile_commands.json").read_text())
    assert not re.search(r"-Wconversion|-Wextra|-Wshadow|NDEBUG|-O3", entry["command"])
    assert json.loads(run(MESON, "introspect", "--installed", wrapping / "build")) == {}


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs the CUDA toolkit")
def test_a_subproject_gives_cuda(wrapping):
    source = """#include <penstock/cuda_backend.hpp>
        int main() {
          try { penstock::CudaBackend none(999); } catch (const penstock::CudaError&) { return 0; }
          return 1;
        }"""
    add_program(wrapping, "cuda", source, "penstock-cuda")
    build_with_meson(wrapping)
    run(wrapping / "build/cuda")


def test_a_subproject_gives_the_ops_on_request(wrapping):
    add_program(wrapping, "ops", (ROOT / "examples/basics/source.cpp").read_text(), "penstock-ops")
    prefix = run(ROOT / "dev", "environment").splitlines()[-1]
    build_with_meson(
        wrapping,
        *("-Dpenstock:ops=enabled", "-Dpenstock:images=disabled", "-Dpenstock:stores=disabled"),
        "--buildtype=plain",
        PKG_CONFIG_PATH=f"{prefix}/lib/pkgconfig:{prefix}/share/pkgconfig",
    )
    assert run(wrapping / "build/ops") == "161700\n"


def test_conan(checkout, tmp_path):
    conan, home = TOOLS / "conan", tmp_path / "conan"
    run(conan, "profile", "detect", CONAN_HOME=home)
    log = run(conan, "create", checkout, "--no-remote", "-s", "compiler.cppstd=23", CONAN_HOME=home)
    assert f"penstock/{VERSION}" in log
    assert len(re.findall(r'RUN: ".*/consumer"', log)) == 2


@pytest.mark.parametrize("setting", ["compiler.cppstd=20", "compiler.version=14"])
def test_conan_refuses_an_older_language_or_compiler(setting, checkout, tmp_path):
    conan, home = TOOLS / "conan", tmp_path / "conan"
    run(conan, "profile", "detect", CONAN_HOME=home)
    settings = ("-s", "compiler.cppstd=23", "-s", setting)
    with pytest.raises(AssertionError, match=r"Invalid: .*(required C\+\+ standard .23|GCC 16)"):
        run(conan, "create", checkout, "--no-remote", *settings, CONAN_HOME=home)


def test_an_installation_works_after_it_is_moved(consumer, tmp_path):
    staged, moved = tmp_path / "staged", tmp_path / "moved"
    run(ROOT / "dev", "demo", "--version")
    build = os.environ.get("BUILD", ROOT / "build")
    run(ROOT / "dev", "exec", "meson", "install", "-C", build, "--no-rebuild", "--destdir", staged)
    next(staged.glob("**/bin")).parent.rename(moved)

    feed = moved / "bin/penstock-feed"
    assert run(feed, "--version").strip() == VERSION
    assert json.loads(run(feed, "--json").splitlines()[-1])["rows"] == 50_000
    assert str(ROOT) not in run("ldd", feed)

    path = {"PKG_CONFIG_PATH": moved / "share/pkgconfig"}
    assert run("pkg-config", "--modversion", "penstock", **path).strip() == VERSION
    build_with_meson(consumer, **path)
    run("cmake", "-B", "cmake", f"-DCMAKE_PREFIX_PATH={moved}", cwd=consumer)
    run("cmake", "--build", "cmake", cwd=consumer)
    run(consumer / "cmake/consumer")


@pytest.mark.parametrize("source", ["git", "folder"])
def test_pip(source, checkout, tmp_path):
    run("python3", "-m", "venv", tmp_path / "venv")
    url = f"git+{checkout.as_uri()}" if source == "git" else checkout
    run(tmp_path / "venv/bin/pip", "install", url)
    shutil.rmtree(checkout)

    for name, content in photos(6).items():
        (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "data" / name).write_bytes(content)
    code = """if True:
        import importlib.resources, numpy, penstock
        ((images, labels),) = penstock.Loader("data", cache="cache")
        typed = importlib.resources.files("penstock").joinpath("_core.pyi").is_file()
        print(penstock.__version__, numpy.from_dlpack(images).shape, typed)"""
    output = run(tmp_path / "venv/bin/python", "-c", code, cwd=tmp_path)
    assert output == f"{VERSION} (6, 224, 224, 3) True\n"
