# What ./dev installs into .envs/penstock/. The C++ compiler is the system's.
name: penstock
channels:
  - conda-forge
dependencies:
  - meson>=1.3
  - ninja
  - pkg-config
  - catch2>=3
  - benchmark
  - cli11
  - zlib
  - xxhash
  - nlohmann_json
  - indicators
  - libjpeg-turbo>=3
  - libpng
  - libexif
  - zimg
  - libarchive
  - lmdb
  - libhiredis>=1.3
  - python=3.12
  - pybind11>=3
  - dlpack>=1
  - valkey-server # for the tests
  - pillow # for the tests
  - pytest
  - numpy>=2
