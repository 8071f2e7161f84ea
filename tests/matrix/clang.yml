# The newest Clang, with its sanitizers.
name: clang
channels:
  - conda-forge
dependencies:
  - clangxx>=23
  - compiler-rt
  - libstdcxx-devel_linux-64>=16
  - lld
