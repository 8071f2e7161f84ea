# An nvcc that takes C++23 and GCC 16, and the headers of the oldest CUDA runtime that is supported.
name: nvcc
channels:
  - conda-forge
dependencies:
  - python=3.15
  - pip
  - pip:
      - nvidia-cuda-nvcc>=13.5,<14
      - nvidia-cuda-runtime>=13.5,<14
      - nvidia-cuda-cccl>=13.3,<14
      - nvidia-cuda-runtime-cu12
      - nvidia-cuda-nvcc-cu12 # for the runtime's crt/ headers
