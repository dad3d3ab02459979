kind: Project
cluster: local
name: billing
---
kind: Namespace
cluster: local
project: billing
name: billing-jobs
---
# A Kubernetes manifest needs only the key `cluster`.
apiVersion: v1
kind: ConfigMap
cluster: local
metadata: {namespace: billing-jobs, name: schedule}
data:
  invoices: "0 3 * * *"
---
kind: ProjectRoleTemplateBinding
cluster: local
project: billing
user: ann
roleTemplate: Log reader
