# The peers that "./dev bench" installs into .envs/peers/. conda-forge lacks three more, which Debian has
# as libconcurrentqueue-dev, libreaderwriterqueue-dev and libatomic-queue-dev.
name: peers
channels:
  - conda-forge
dependencies:
  - folly
  - libboost-headers
  - taskflow
  - tbb-devel
