"""The test that "conan create" runs: this program, built with CMake and Meson, if installed."""

import shutil
from pathlib import Path

from conan import ConanFile
from conan.errors import ConanException
from conan.tools.build import can_run
from conan.tools.cmake import CMake
from conan.tools.meson import Meson

OUTPUTS = {"cmake": "cmake/consumer", "meson": "consumer"}
PROGRAMS = {tool: program for tool, program in OUTPUTS.items() if shutil.which(tool)}


class Consumer(ConanFile):
    settings = ("os", "arch", "compiler", "build_type")
    generators = ("CMakeDeps", "CMakeToolchain", "PkgConfigDeps", "MesonToolchain")

    def requirements(self):
        self.requires(self.tested_reference_str)

    def layout(self):
        self.folders.build = self.folders.generators = "build"

    def build(self):
        if "cmake" in PROGRAMS:
            cmake = CMake(self)
            cmake.configure(variables={"CMAKE_RUNTIME_OUTPUT_DIRECTORY": "cmake"})
            cmake.build()
        if "meson" in PROGRAMS:
            meson = Meson(self)
            meson.configure()
            meson.build()

    def test(self):
        if not PROGRAMS:
            raise ConanException("testing the package needs CMake or Meson on PATH")
        for program in PROGRAMS.values() if can_run(self) else ():
            self.run(f'"{Path(self.build_folder, program)}"')
