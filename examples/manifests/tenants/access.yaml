kind: User
username: ann
name: Ann
password: {from_env: ANN_PASSWORD}
---
kind: GlobalRoleBinding
user: ann
globalRole: user
---
kind: RoleTemplate
name: Log reader
context: project
roleTemplates: [read-only]
rules:
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
