name: mindspore
channels:
  - conda-forge
dependencies:
  - python=3.12 # the newest that MindSpore is built for
  - pip
  - pip: [mindspore>=2.10]
