# See docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - kubernetes/api.yaml
  - kubernetes/redis.yaml
  - kubernetes/retraining.yaml
configMapGenerator:
  - name: bipnet-redis
    files: [redis.conf]
images:
  # Name the images that you built and pushed.
  - {name: bipnet-serve, newName: registry.invalid/bipnet, newTag: cpu-serve}
  - {name: bipnet-train, newName: registry.invalid/bipnet, newTag: train}
