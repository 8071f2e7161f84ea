# The newest cross compiler for Windows.
name: mingw
channels:
  - conda-forge
dependencies:
  - gxx_impl_win-64>=15.2
