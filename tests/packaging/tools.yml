# What packaging_test.py runs on. Meson, Ninja, CMake and pkg-config are the system's.
name: packaging
channels:
  - conda-forge
dependencies:
  - python=3.12
  - conan>=2.5
  - pytest
  - pillow
  - numpy
