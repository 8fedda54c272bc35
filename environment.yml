# Everything that builds and checks Partita. `./dev` installs it.
name: partita
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Toolchain
  - gxx=14
  - sysroot_linux-64=2.28
  - cmake=4.4
  - ninja=1.13
  - ccache=4.14
  - mold=2.40
  # Libraries
  - libgrpc=1.83
  - libprotobuf=7.35
  - libabseil=20260526
  - spdlog=1.17
  - eigen=5.0
  - onednn-cpu-threadpool=3.13
  - libhwy=1.4
  - libsqlite=3.54
  - libpq=18
  - cli11=2.7
  - libboost-headers=1.91
  - rapidjson=1.1.0.post20250205
  - prometheus-cpp=1.3
  - mimalloc=3.2
  - openssl=3
  - re2
  - icu=78
  - libjpeg-turbo=3.2
  - libpng=1.6
  - giflib=6.1
  - zlib=1.3
  - snappy=1.2
  # Tests and benchmarks
  - curl
  - gtest=1.18
  - benchmark=1.9
  - python=3.11
  - pip
  # Linters
  - clang=22.1
  - clang-tools=22.1
  - ruff=0.16
  - mypy=2.3
  - shellcheck
