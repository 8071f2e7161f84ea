"""The test that "conan create" runs: this program, built with CMake and with Meson."""

from pathlib import Path

from conan import ConanFile
from conan.tools.build import can_run
from conan.tools.cmake import CMake
from conan.tools.meson import Meson


class Consumer(ConanFile):
    settings = ("os", "arch", "compiler", "build_type")
    generators = ("CMakeDeps", "CMakeToolchain", "PkgConfigDeps", "MesonToolchain")

    def requirements(self):
        self.requires(self.tested_reference_str)

    def layout(self):
        self.folders.build = self.folders.generators = "build"

    def build(self):
        cmake = CMake(self)
        cmake.configure(subfolder="cmake", build_script_folder="..")
        cmake.build(subfolder="cmake")
        meson = Meson(self)
        meson.configure()
        meson.build()

    def test(self):
        if can_run(self):
            for program in ("consumer", "cmake/consumer"):
                self.run(f'"{Path(self.build_folder, program)}"')
