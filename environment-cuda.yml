# What the CUDA module links. `./dev --cuda` installs it beside environment.yml.
name: partita-cuda
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cuda-version=13.0
  - cuda-cudart-dev
  - cuda-crt-dev_linux-64
  - cuda-nvrtc-dev
  - libcublas-dev
  - libcudnn-dev=9
