# The newest GCC.
name: gcc
channels:
  - conda-forge
dependencies:
  - gxx
