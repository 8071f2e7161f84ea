# What packaging_test.py runs on. Meson is the oldest that is supported. CMake is the system's.
name: packaging
channels:
  - conda-forge
dependencies:
  - meson=1.12
  - ninja
  - pkg-config
  - python=3.15
  - pip
  - pip:
      - conan>=2.36
      - numpy>=2.6
      - pillow>=13.1
      - pytest>=9.1
