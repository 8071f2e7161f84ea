# What ./dev installs into .envs/penstock/. The C++ compiler is the system's.
name: penstock
channels:
  - conda-forge
dependencies:
  - ninja>=1.13
  - pkg-config
  - catch2>=3.16
  - benchmark>=1.9.5
  - cli11>=2.7
  - zlib>=1.3.2
  - xxhash>=0.8.3
  - nlohmann_json>=3.12
  - indicators>=2.3
  - libjpeg-turbo>=3.2
  - libpng>=1.6.59
  - libexif>=0.6.26
  - zimg>=3.0.6
  - libwebp-base>=1.6
  - libtiff>=4.7.2
  - giflib>=5.2.2
  - leptonica>=1.87
  - libarchive>=3.8.9
  - libzip>=1.12
  - libboost-headers>=1.91
  - lmdb>=0.9.35
  - libhiredis>=1.3
  - python=3.15
  - pybind11>=3.1
  - dlpack>=1.3
  - asio>=1.36 # for an example
  - valkey-server>=9.1 # for the tests
  - pip
  - pip:
      - meson>=1.13
      - numpy>=2.6
      - pillow>=13.1 # for the tests
      - pytest>=9.1
