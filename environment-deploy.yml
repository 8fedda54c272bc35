# What the tests try the shipped configuration and the status page with.
name: partita-deploy
channels:
  - conda-forge
  - nodefaults
dependencies:
  - docker-compose=5
  - firefox
  - geckodriver
  - prometheus=2
  - fonts-conda-forge
  - gtk3
  - alsa-lib
  - xorg-libxtst
