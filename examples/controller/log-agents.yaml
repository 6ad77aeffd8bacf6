apiVersion: podfit.dev/v1alpha1
kind: PodGrant
metadata:
  name: log-agents
spec:
  namespaces: [logging]
  serviceAccount: filebeat
  allow:
    root: true
    capabilities: [DAC_READ_SEARCH]
    hostPaths:
      - {path: /var/log, readOnly: true}
