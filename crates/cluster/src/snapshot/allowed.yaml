# What a snapshot may hold. Everything else is left out.
#
# `true` keeps a value whole, `blank` keeps only its key, and a mapping keeps the keys that it lists, in an object or in
# each item of a list. A `*` in a key stands for any text, and the first key that fits decides.

parts:
  metadata: &metadata
    name: true
    namespace: true
    labels: true
    annotations:
      "*seccomp.security.alpha.kubernetes.io/*": true
      "*apparmor.security.beta.kubernetes.io/*": true
      openshift.io/required-scc: true
      openshift.io/sa.scc.*: true
      kubernetes.io/enforce-mountable-secrets: true
      podfit.dev/*: true
      # `fix --service-accounts` must see that an account has a cloud identity, but not which.
      "*/role-arn": blank
      iam.gke.io/*: blank
      cloud.google.com/service-account-email: blank
      azure.workload.identity/*: blank
      pod-identity.alibabacloud.com/*: blank
      iam.amazonaws.com/role: blank

  handler: &handler
    exec: {}
    sleep: true
    grpc: {port: true}
    httpGet: {host: true, port: true}
    tcpSocket: {host: true, port: true}

  security: &security
    windowsOptions: {hostProcess: true, runAsUserName: true, gmsaCredentialSpecName: true}
    "*": true

  container: &container
    name: true
    image: true
    imagePullPolicy: true
    restartPolicy: true
    securityContext: *security
    resources: true
    ports: true
    volumeMounts: {name: true, mountPath: true, readOnly: true, mountPropagation: true}
    volumeDevices: true
    env: {name: true, valueFrom: {secretKeyRef: {name: true}}}
    envFrom: {secretRef: {name: true}}
    livenessProbe: *handler
    readinessProbe: *handler
    startupProbe: *handler
    lifecycle: {postStart: *handler, preStop: *handler}

  pod: &pod
    metadata: *metadata
    spec:
      serviceAccountName: true
      automountServiceAccountToken: true
      imagePullSecrets: true
      hostNetwork: true
      hostPID: true
      hostIPC: true
      hostUsers: true
      shareProcessNamespace: true
      os: true
      runtimeClassName: true
      priorityClassName: true
      restartPolicy: true
      nodeSelector: true
      tolerations: true
      securityContext: *security
      initContainers: *container
      containers: *container
      volumes:
        name: true
        hostPath: true
        emptyDir: true
        persistentVolumeClaim: true
        secret: {secretName: true}
        configMap: {name: true}
        csi: {driver: true}
        flexVolume: {driver: true}
        projected: {sources: {"*": {name: true}}}
        "*": {}

  controller: &controller
    metadata: *metadata
    spec:
      replicas: true
      selector: true
      template: *pod
      volumeClaimTemplates: {metadata: {name: true}}

  policy: &policy
    metadata: *metadata
    spec: true

  role: &role
    metadata: *metadata
    aggregationRule: true
    rules: true

  binding: &binding
    metadata: *metadata
    roleRef: true
    subjects: true

  webhooks: &webhooks
    metadata: *metadata
    webhooks: {name: true, rules: true, namespaceSelector: true, objectSelector: true, failurePolicy: true}

kinds:
  Namespace: {metadata: *metadata}
  ServiceAccount:
    metadata: *metadata
    automountServiceAccountToken: true
    secrets: {name: true}
    imagePullSecrets: {name: true}
  Role: *role
  ClusterRole: *role
  RoleBinding: *binding
  ClusterRoleBinding: *binding
  PodSecurityPolicy: *policy
  SecurityContextConstraints:
    metadata: *metadata
    allow*: true
    default*: true
    forbiddenSysctls: true
    fsGroup: true
    groups: true
    priority: true
    readOnlyRootFilesystem: true
    requiredDropCapabilities: true
    runAsUser: true
    seLinuxContext: true
    seccompProfiles: true
    supplementalGroups: true
    userNamespaceLevel: true
    users: true
    volumes: true
  ValidatingAdmissionPolicy: *policy
  ValidatingAdmissionPolicyBinding: *policy
  MutatingWebhookConfiguration: *webhooks
  ValidatingWebhookConfiguration: *webhooks
  Pod: *pod
  Deployment: *controller
  ReplicaSet: *controller
  ReplicationController: *controller
  StatefulSet: *controller
  DaemonSet: *controller
  Job: *controller
  CronJob:
    metadata: *metadata
    spec: {jobTemplate: *controller}
