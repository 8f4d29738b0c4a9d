# Only the ConfigMap, which names the bundled busybox image. There is no provisioner.
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: local-path-config
  namespace: kube-system
data:
  config.json: |-
    {"nodePathMap": [{"node": "DEFAULT_PATH_FOR_NON_LISTED_NODES", "paths": ["%{STORAGE_PATH}%"]}]}
  helperPod.yaml: |-
    apiVersion: v1
    kind: Pod
    metadata:
      name: helper-pod
    spec:
      containers:
      - name: helper-pod
        image: "%{BUSYBOX_IMAGE}%"
        imagePullPolicy: IfNotPresent
