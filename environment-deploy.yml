# What the tests try replicas, the shipped configuration and the status page with.
name: partita-deploy
channels:
  - conda-forge
  - nodefaults
dependencies:
  - docker-compose=5
  - firefox
  - geckodriver
  - prometheus=2
  - postgresql=18
  - nginx=1
  - kustomize=5
  - etcd=3
  - kubernetes-server=1
  - kubernetes-client=1
  - fonts-conda-forge
  - gtk3
  - alsa-lib
  - xorg-libxtst
