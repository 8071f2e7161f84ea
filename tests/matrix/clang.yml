# The newest Clang that has its libc++ and its sanitizers.
name: clang
channels:
  - conda-forge
dependencies:
  - clangxx
  - compiler-rt
  - libcxx-devel
  - lld
