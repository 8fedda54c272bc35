# kubectl apply --kustomize deploy/kubernetes
#
# It needs the Secret `partita`, and the image in a registry: see docs/scaling.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

labels:
  - pairs:
      app.kubernetes.io/name: partita
    includeSelectors: true

images:
  - name: partita
    newTag: 0.1.0

resources:
  - deployment.yaml
  - services.yaml
  - disruption-budget.yaml
  - autoscaler.yaml
  - network-policy.yaml
