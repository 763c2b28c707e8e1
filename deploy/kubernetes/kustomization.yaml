# Workers and a nightly gate. docs/deploying.md has the Secrets and the ConfigMap that they need.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: pickrate
resources:
  - namespace.yaml
  - rbac.yaml
  - network-policy.yaml
  - workers.yaml
  - nightly.yaml

# Put your own registry in both places.
images:
  - name: pickrate
    newName: registry.example.com/team/pickrate
    newTag: 0.1.0
configMapGenerator:
  - name: pickrate-settings
    literals:
      - PICKRATE_REGISTRY=registry.example.com/team
