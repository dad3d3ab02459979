# One object of each kind that both server versions export. Each secret contains `hunter2`.
{kind: Setting, name: ui-pl, value: Example}
---
{kind: Feature, name: unsupported-storage-drivers, value: true}
---
{kind: User, username: ann, name: Ann, password: hunter2-password}
---
{kind: GlobalRole, name: Pod reader, inheritedClusterRoles: [Node reader], rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}
---
{kind: GlobalRoleBinding, user: ann, globalRole: Pod reader}
---
{kind: RoleTemplate, name: Node reader, context: cluster, roleTemplates: [nodes-view]}
---
{kind: PodSecurityAdmissionConfigurationTemplate, name: strict, configuration: {defaults: {enforce: restricted}}}
---
{kind: AuthConfigGithub, enabled: true, accessMode: unrestricted, clientId: hunter2-id, clientSecret: hunter2-secret}
---
{kind: NodeDriver, name: custom, url: "https://drivers.example.com/docker-machine-driver-custom"}
---
{kind: ClusterDriver, name: custom, url: "https://drivers.example.com/kontainer-engine-driver-custom"}
---
{kind: CloudCredential, name: aws, amazonec2credentialConfig: {accessKey: hunter2-id, secretKey: hunter2-key, defaultRegion: eu-north-1}}
---
{kind: Amazonec2MachineConfig, metadata: {name: a}, ami: ami-1, userdata: "#cloud-config\npassword: hunter2\n"}
---
{kind: AzureMachineConfig, metadata: {name: a}, size: large}
---
{kind: DigitaloceanMachineConfig, metadata: {name: a}, size: large}
---
{kind: GoogleMachineConfig, metadata: {name: a}, project: example}
---
{kind: HarvesterMachineConfig, metadata: {name: a}, vmNamespace: example}
---
{kind: LinodeMachineConfig, metadata: {name: a}, region: example}
---
{kind: NutanixMachineConfig, metadata: {name: a}, cluster: example}
---
{kind: OpenstackMachineConfig, metadata: {name: a}, region: example}
---
{kind: VsphereMachineConfig, metadata: {name: a}, cpuCount: 4}
---
{kind: SecretV2, cluster: local, metadata: {namespace: fleet-default, name: registry}, type: kubernetes.io/basic-auth, stringData: {password: hunter2}}
---
kind: ClusterV2
metadata: {name: pools}
spec:
  kubernetesVersion: v1.30.5+rke2r1
  cloudCredentialSecretName: aws
  agentEnvVars: [{name: HTTP_PROXY, value: "http://ann:hunter2@proxy:3128"}, {name: API_TOKEN, value: hunter2}, {name: TZ, value: UTC}]
  rkeConfig:
    machineGlobalConfig: {cni: calico}
    registries: {configs: {registry.example.com: {authConfigSecretName: registry}}}
    machinePools:
      - {name: all, quantity: 1, etcdRole: true, controlPlaneRole: true, machineConfigRef: {kind: Amazonec2Config, name: a}}
      - {name: idle, quantity: 0, workerRole: true, machineConfigRef: {kind: Amazonec2Config, name: a}}
---
{kind: ClusterV2, metadata: {name: custom}, spec: {kubernetesVersion: v1.30.5+rke2r1, rkeConfig: {}}}
---
{kind: Cluster, name: edge, description: "1.10", labels: {tier: gold}}
---
{kind: ClusterProxyConfigV2, cluster: edge, enabled: true}
---
{kind: ClusterRoleTemplateBinding, cluster: pools, groupPrincipalId: "github_team://1", roleTemplate: Node reader}
---
{kind: Project, cluster: edge, name: shop}
---
{kind: Project, cluster: local, name: shop, resourceQuota: {limit: {pods: 10}}, namespaceDefaultResourceQuota: {limit: {pods: 5}}}
---
{kind: ProjectRoleTemplateBinding, cluster: local, project: shop, user: ann, roleTemplate: read-only}
---
{kind: Namespace, cluster: local, project: shop, name: web}
---
{kind: ProjectSecret, cluster: local, project: shop, name: shared, stringData: {token: hunter2}}
---
{kind: Registry, cluster: local, project: shop, name: images, registries: {registry.example.com: {username: ann, password: hunter2}}}
---
{kind: Certificate, cluster: local, project: shop, name: tls, certs: "-----BEGIN CERTIFICATE-----", key: hunter2}
---
{kind: SecretV2, cluster: local, metadata: {namespace: web, name: login}, data: {binary: /wA=}, stringData: {line: "hunter2\n", quote: "it's hunter2", empty: ""}}
---
{kind: ConfigMapV2, cluster: local, metadata: {namespace: web, name: settings}, data: {mode: "on", db_password: hunter2}}
---
{kind: StorageClassV2, cluster: local, metadata: {name: fast}, provisioner: example.com/fast}
---
{kind: CatalogV2, cluster: local, metadata: {name: example}, spec: {url: "https://charts.example.com"}}
---
{kind: HelmRelease, cluster: local, namespace: web, name: hello, repository: example, chart: hello, values: {replicas: 2, adminPassword: hunter2}}
