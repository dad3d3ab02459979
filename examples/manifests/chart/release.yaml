# A chart from a repository. `rancherctl mock` serves this one.
#
#     HELLO_API_TOKEN=example-token rancherctl apply -f examples/manifests/chart
kind: Set
name: hello
---
kind: CatalogV2
cluster: local
metadata: {name: example}
spec:
  url: https://charts.example.com
---
kind: Namespace
cluster: local
project: Default
name: hello
---
kind: HelmRelease
cluster: local
namespace: hello
name: hello
repository: example
chart: hello
version: 1.0.0
values:
  replicas: 2
  apiToken: {from_env: HELLO_API_TOKEN}
