# A user's manifest. after.yml is the same manifest after some edits.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {dropped: "yes"}, creationTimestamp: null}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      hostNetwork: true
      initContainers: [{name: dropped, image: init}, {name: kept, image: init}]
      containers:
      - name: web
        image: web:1
        args: [--first, --second]
        env: [{name: PASSWORD, value: plain}, {name: DROPPED, value: "1"}, {name: EMPTY, value: ""}]
        ports: [{name: https, containerPort: 443}]
        resources: {requests: {cpu: 0.5, memory: 1024Mi}}
        volumeMounts: [{name: data, mountPath: /old, readOnly: false}]
      volumes: [{name: data}]
status: {}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports: [{name: http, port: 80}, {name: metrics, port: 9000}]
---
apiVersion: v1
kind: Secret
metadata: {name: web}
stringData: {password: first}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec: {minAvailable: 1, selector: {matchLabels: {app: web, dropped: "yes"}}}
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
spec: {dropped: 1, nested: {dropped: 1, kept: 1}, containers: [{name: first}]}
