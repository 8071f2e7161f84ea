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


def give_zimg_its_own_libstdcxx(libraries: Path, scratch: Path) -> None:
    """conda's zimg needs a newer one than many systems have, and auditwheel packs no libstdc++."""
    private = "libstdc++-zimg.so.6"
    subprocess.check_call(["strip", "-o", scratch / private, libraries / "libstdc++.so.6"])
    subprocess.check_call(["patchelf", "--set-soname", private, scratch / private])
    zimg = shutil.copy(libraries / "libzimg.so.2", scratch)
    subprocess.check_call(["patchelf", "--replace-needed", "libstdc++.so.6", private, zimg])


def use_conda_libraries(scratch: Path) -> None:
    if not any(map(shutil.which, ("micromamba", "mamba", "conda"))):
        return
    prefix = subprocess.check_output(["sh", "dev", "environment"], text=True).strip()
    give_zimg_its_own_libstdcxx(Path(prefix, "lib"), scratch)
    for name, first, separator in (
        ("PKG_CONFIG_PATH", f"{prefix}/lib/pkgconfig:{prefix}/share/pkgconfig", ":"),
        ("LDFLAGS", f"-L{prefix}/lib -Wl,-rpath,{scratch}:{prefix}/lib", " "),
    ):
        os.environ[name] = separator.join(filter(None, (first, os.environ.get(name))))
    os.environ["PATH"] += f":{prefix}/bin"  # for pkg-config


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        use_conda_libraries(Path(scratch))
        plain = Path(scratch, mesonpy.build_wheel(scratch, config_settings, metadata_directory))
        whole = Path(scratch, "whole")
        subprocess.check_call([sys.executable, "-m", "auditwheel", "repair", "-w", whole, plain])
        (wheel,) = whole.iterdir()
        return Path(shutil.copy(wheel, wheel_directory)).name
