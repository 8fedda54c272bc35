name: partita
include:
  - deploy/compose.yaml
