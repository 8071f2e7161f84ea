name: CI

on: [push, pull_request]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    container:
      image: gcc:16
      options: --security-opt seccomp=unconfined # the sanitizers turn address randomisation off
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        command: [.ci/run, ./dev matrix]
    steps:
      - name: Install Debian's packages
        run: |
          apt-get update
          apt-get install --yes --no-install-recommends procps python3-dev python3-venv qemu-user wine wine64
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Install CMake
        run: |
          micromamba create --yes --prefix /opt/cmake --channel conda-forge cmake=4.4
          echo /opt/cmake/bin >>"$GITHUB_PATH"
      - name: Install the CUDA toolkit
        if: matrix.command == '.ci/run'
        run: |
          micromamba create --yes --prefix /opt/cuda --channel conda-forge cuda-nvcc-impl=13.0 cuda-cudart-static=13.0
          echo /opt/cuda/bin >>"$GITHUB_PATH"
          echo CUDA_HOME=/opt/cuda >>"$GITHUB_ENV"
      - run: |
          git config --global safe.directory "$PWD"
          ${{ matrix.command }}
