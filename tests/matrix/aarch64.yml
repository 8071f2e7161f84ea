# The newest cross compiler for 64-bit Arm.
name: aarch64
channels:
  - conda-forge
dependencies:
  - gxx_impl_linux-aarch64>=15.2
