# A podfit snapshot, for `podfit check --state`. Its objects are excerpts: never apply them.
# This example leaves out the ClusterRoles and their bindings.
apiVersion: podfit.dev/v1
kind: Snapshot
metadata:
  name: cluster
version: 1
kubernetes: "1.34"
psp: false
openshift: false
defaultLevel: privileged:latest
namespaces:
- logs
- shop
excerpts: true
workloads: true
params: false
---
apiVersion: v1
kind: Namespace
metadata:
  name: logs
  labels:
    kubernetes.io/metadata.name: logs
  resourceVersion: "1"
---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels:
    kubernetes.io/metadata.name: shop
    pod-security.kubernetes.io/enforce: baseline
  resourceVersion: "1"
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: agent
  namespace: logs
  resourceVersion: "1"
spec:
  selector:
    matchLabels:
      app: agent
  template:
    metadata:
      labels:
        app: agent
    spec:
      volumes:
      - name: logs
        hostPath:
          path: /var/log
          type: ""
      containers:
      - name: agent
        image: registry.example/logs/agent:2.1
        resources: {}
        volumeMounts:
        - name: logs
          readOnly: true
          mountPath: /var/log
        imagePullPolicy: IfNotPresent
      restartPolicy: Always
      serviceAccountName: agent
      securityContext: {}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: agent
  namespace: logs
  resourceVersion: "1"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: default
  namespace: logs
  resourceVersion: "1"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
  resourceVersion: "1"
spec:
  replicas: 1
  selector:
    matchLabels:
      app: web
  template:
    metadata:
      labels:
        app: web
    spec:
      containers:
      - name: app
        image: registry.example/shop/web:1.4
        ports:
        - containerPort: 8080
          protocol: TCP
        resources: {}
        imagePullPolicy: IfNotPresent
      restartPolicy: Always
      securityContext: {}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: default
  namespace: shop
  resourceVersion: "1"
---
apiVersion: podfit.dev/v1
kind: SnapshotEnd
metadata:
  name: cluster
