"""What pip builds with: meson-python, on the C libraries that ./dev installs where it has conda.

pip may delete the checkout afterwards, so the wheel takes those libraries with it.
"""

import os
import re
import shlex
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


def give_their_own_libstdcxx(libraries: Path, scratch: Path) -> None:
    """conda's zimg and Lerc need a newer one than many systems have, and auditwheel packs none.

    This one exports only what they use. A whole one would share its unique symbols, such as the
    ids of locale facets, with the process's other libstdc++, and break that one's streams.
    """
    users = [shutil.copy(libraries / name, scratch) for name in ("libzimg.so.2", "libLerc.so.4")]
    needed = subprocess.check_output(["nm", "--dynamic", "--undefined-only", *users], text=True)
    symbols = sorted(set(re.findall(r"(\w+)@((?:GLIBCXX|CXXABI)_\S+)", needed)))
    versions = {version: "" for _, version in symbols}
    for name, version in symbols:
        versions[version] += f"{name};"
    script = scratch / "exports.map"
    script.write_text(
        "".join(f"{version} {{{names}}};" for version, names in versions.items())
        + "REST {local: *;};"
    )
    private = "libstdc++-penstock.so"
    subprocess.check_call(
        [
            *shlex.split(os.environ.get("CXX", "c++")),
            *("-shared", "-static-libstdc++", "-s", "-o", scratch / private),
            *("-xc++", os.devnull, f"-Wl,-soname,{private},--version-script={script}"),
            *(f"-Wl,--require-defined={name}" for name, _ in symbols),
        ]
    )
    subprocess.check_call(["patchelf", "--replace-needed", "libstdc++.so.6", private, *users])
    # libtiff looks for Lerc beside itself first.
    shutil.copy(libraries / "libtiff.so.6", scratch)
    shutil.copy(libraries / "libleptonica.so.6", scratch)


def use_conda_libraries(scratch: Path) -> None:
    if not any(map(shutil.which, ("micromamba", "mamba", "conda"))):
        return
    prefix = subprocess.check_output(["sh", "dev", "environment"], text=True).strip()
    give_their_own_libstdcxx(Path(prefix, "lib"), scratch)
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
