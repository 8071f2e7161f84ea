# The oldest Clang that is supported, with its libc++.
name: clang-libcxx
channels:
  - conda-forge
dependencies:
  - clangxx=22
  - libcxx-devel=22
