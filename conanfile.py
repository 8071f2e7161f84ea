"""The Conan package: the headers. Users of the CUDA backend link their own toolkit."""

import re
from pathlib import Path
from typing import Any

from conan import ConanFile
from conan.errors import ConanInvalidConfiguration
from conan.tools.build import check_min_cppstd
from conan.tools.files import copy
from conan.tools.scm import Version

OLDEST = {"gcc": "16", "clang": "22"}


class Penstock(ConanFile):  # type: ignore[misc]
    name = "penstock"
    description = "Ordered pipelines that feed GPUs: queues that are fast, and sleep and close"
    license = "Apache-2.0"
    package_type = "header-library"
    settings: Any = ("os", "compiler")  # Conan replaces it with an object
    exports_sources = ("include/*", "LICENSE")
    no_copy_source = True
    test_package_folder = "tests/packaging/consumer"

    def set_version(self) -> None:
        project = Path(self.recipe_folder, "meson.build").read_text()
        self.version = re.findall(r"\bversion: '(.+)'", project)[0]

    def validate(self) -> None:
        check_min_cppstd(self, 23)
        compiler = self.settings.compiler
        if Version(compiler.version) < OLDEST.get(str(compiler), "0"):
            raise ConanInvalidConfiguration("Penstock needs GCC 16 or Clang 22 or later")

    def package_id(self) -> None:
        self.info.clear()

    def package(self) -> None:
        copy(self, "include/*", self.source_folder, self.package_folder)
        copy(self, "LICENSE", self.source_folder, Path(self.package_folder, "licenses"))

    def package_info(self) -> None:
        self.cpp_info.bindirs = []
        self.cpp_info.libdirs = []
        if self.settings.os in ("Linux", "FreeBSD"):
            self.cpp_info.system_libs = ["pthread"]
