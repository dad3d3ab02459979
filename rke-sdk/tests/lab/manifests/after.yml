# before.yml, with each kind of edit that a three-way merge treats specially.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, creationTimestamp: null}
spec:
  replicas: 2
  strategy: {type: Recreate}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      initContainers: [{name: added, image: init}, {name: kept, image: init}]
      tolerations: [{operator: Exists, effect: ""}]
      containers:
      - name: web
        image: web:2
        args: [--second]
        env:
        - {name: EMPTY, value: ""}
        - {name: PASSWORD, valueFrom: {secretKeyRef: {name: web, key: password}}}
        ports: [{name: https, containerPort: 4443}]
        resources: {requests: {cpu: 0.25, memory: 2048Mi}}
        volumeMounts: [{name: data, mountPath: /new, readOnly: false}]
      volumes: [{name: data, configMap: {name: web, defaultMode: 0644}}]
status: {}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports: [{name: metrics, port: 9000}, {name: http, port: 8080}]
---
apiVersion: v1
kind: Secret
metadata: {name: web}
stringData: {password: second}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: aggregated}
aggregationRule: {clusterRoleSelectors: [{matchLabels: {aggregate: "true"}}]}
rules: []
---
apiVersion: test.k8s.io/v1
kind: Widget
metadata: {name: web}
spec: {nested: {kept: 2}, containers: [{name: second}]}
