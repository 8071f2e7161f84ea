# The peers that "./dev bench" installs into .envs/peers/. conda-forge lacks three more, which Debian has
# as libconcurrentqueue-dev, libreaderwriterqueue-dev and libatomic-queue-dev.
name: peers
channels:
  - conda-forge
dependencies:
  - folly>=2026.01.19
  - go-nocgo>=1.26
  - libboost-headers>=1.91
  - taskflow>=4
  - tbb-devel>=2023.1
