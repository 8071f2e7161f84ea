name: tensorflow
channels:
  - conda-forge
dependencies:
  - python=3.13 # TensorFlow 2.22 fails to import on 3.14
  - pip
  - pip: [tensorflow-cpu>=2.22]
