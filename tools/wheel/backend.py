"""What pip builds with: meson-python, on the C libraries that ./dev installs where it has conda.

pip may delete the checkout afterwards, so the wheel takes those libraries with it.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import mesonpy

build_sdist = mesonpy.build_sdist
get_requires_for_build_sdist = mesonpy.get_requires_for_build_sdist
get_requires_for_build_wheel = mesonpy.get_requires_for_build_wheel


def use_conda_libraries() -> None:
    if not any(map(shutil.which, ("micromamba", "mamba", "conda"))):
        return
    prefix = subprocess.check_output(["sh", "dev", "environment"], text=True).strip()
    for name, first, separator in (
        ("PKG_CONFIG_PATH", f"{prefix}/lib/pkgconfig:{prefix}/share/pkgconfig", ":"),
        ("CMAKE_PREFIX_PATH", prefix, ":"),
        ("LDFLAGS", f"-L{prefix}/lib -Wl,-rpath,{prefix}/lib", " "),
    ):
        os.environ[name] = separator.join(filter(None, (first, os.environ.get(name))))
    os.environ["PATH"] += f":{prefix}/bin"  # for pkg-config and CMake


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    use_conda_libraries()
    with tempfile.TemporaryDirectory() as scratch:
        plain = Path(scratch, mesonpy.build_wheel(scratch, config_settings, metadata_directory))
        whole = Path(scratch, "whole")
        subprocess.check_call([sys.executable, "-m", "auditwheel", "repair", "-w", whole, plain])
        (wheel,) = whole.iterdir()
        return Path(shutil.copy(wheel, wheel_directory)).name
