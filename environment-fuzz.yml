# Clang with libFuzzer. `./dev fuzz` installs it beside environment.yml.
name: partita-fuzz
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clangxx=22.1
  - compiler-rt=22.1
  - gxx=14
  - llvm-tools=22.1
  - sysroot_linux-64=2.28
