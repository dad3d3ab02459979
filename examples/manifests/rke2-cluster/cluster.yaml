# An RKE2 cluster on EC2, with two machine pools and a private registry.
# With real keys and IDs, a real Rancher starts five machines, which cost money.
#
#     export EC2_ACCESS_KEY=... EC2_SECRET_KEY=... REGISTRY_PASSWORD=...
#     rancherctl apply -f examples/manifests/rke2-cluster
kind: Set
name: edge
---
kind: CloudCredential
name: edge
amazonec2credentialConfig:
  accessKey: {from_env: EC2_ACCESS_KEY}
  secretKey: {from_env: EC2_SECRET_KEY}
---
kind: Amazonec2MachineConfig
metadata: {name: edge}
ami: ami-example
instanceType: t3.large
region: eu-north-1
vpcId: vpc-example
subnetId: subnet-example
---
kind: SecretV2
cluster: local
metadata: {namespace: fleet-default, name: edge-registry}
type: kubernetes.io/basic-auth
stringData:
  username: edge
  password: {from_env: REGISTRY_PASSWORD}
---
kind: ClusterV2
metadata: {name: edge}
x-pool: &pool
  machineConfigRef: {kind: Amazonec2Config, name: edge}
  drainBeforeDelete: true
spec:
  kubernetesVersion: v1.30.5+rke2r1
  cloudCredentialSecretName: edge
  rkeConfig:
    machineGlobalConfig: {cni: calico}
    machinePools:
      - {<<: *pool, name: control-plane, quantity: 3, etcdRole: true, controlPlaneRole: true}
      - {<<: *pool, name: workers, quantity: 2, workerRole: true}
    registries:
      mirrors:
        docker.io: {endpoint: ["https://registry.example.com"]}
      configs:
        registry.example.com: {authConfigSecretName: edge-registry}
---
kind: ClusterProxyConfigV2
cluster: edge
enabled: true
