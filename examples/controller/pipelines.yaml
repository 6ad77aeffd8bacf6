apiVersion: podfit.dev/v1alpha1
kind: PodGrant
metadata:
  name: pipelines
spec:
  namespaceSelector:
    matchLabels: {pipelines: enabled}
  serviceAccount: pipeline
  use: image-builds
