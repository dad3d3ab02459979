kind: Project
cluster: local
name: shop
resourceQuota:
  limit: {pods: 100, limitsMemory: 64Gi}
namespaceDefaultResourceQuota:
  limit: {pods: 20, limitsMemory: 8Gi}
---
kind: Namespace
cluster: local
project: shop
name: shop-web
labels:
  pod-security.kubernetes.io/enforce: baseline
---
kind: SecretV2
cluster: local
metadata: {namespace: shop-web, name: database}
stringData:
  password: {from_env: SHOP_DATABASE_PASSWORD}
---
kind: ProjectRoleTemplateBinding
cluster: local
project: shop
user: ann
roleTemplate: project-member
