// Written by `codegen import`.
import * as pulumi from "@pulumi/pulumi";
import * as inputs from "./input";

export interface CloudCredentialAmazonec2CredentialConfig {
    /** @secret */
    accessKey: string;
    defaultRegion?: string;
    /** @secret */
    secretKey: string;
}

export interface CloudCredentialAzureCredentialConfig {
    /** @secret */
    clientId: string;
    /** @secret */
    clientSecret: string;
    environment?: string;
    /** @secret */
    subscriptionId: string;
    tenantId?: string;
}

export interface CloudCredentialDigitaloceanCredentialConfig {
    /** @secret */
    accessToken: string;
}

export interface CloudCredentialGoogleCredentialConfig {
    /** @secret */
    authEncodedJson: string;
}

export interface CloudCredentialHarvesterCredentialConfig {
    clusterId?: string;
    clusterType: string;
    /** @secret */
    kubeconfigContent: string;
}

export interface CloudCredentialLinodeCredentialConfig {
    /** @secret */
    token: string;
}

export interface CloudCredentialNutanixCredentialConfig {
    endpoint: string;
    /** @secret */
    password: string;
    port?: string;
    username: string;
}

export interface CloudCredentialOpenstackCredentialConfig {
    /** @secret */
    password: string;
}

export interface CloudCredentialS3CredentialConfig {
    /** @secret */
    accessKey: string;
    defaultBucket?: string;
    defaultEndpoint?: string;
    /** @secret */
    defaultEndpointCa?: string;
    defaultFolder?: string;
    defaultRegion?: string;
    defaultSkipSslVerify?: boolean;
    /** @secret */
    secretKey: string;
}

export interface CloudCredentialVsphereCredentialConfig {
    /** @secret */
    password: string;
    username: string;
    vcenter: string;
    vcenterPort?: string;
}

export interface ClusterAgentEnvVar {
    name: string;
    value: string;
}

export interface ClusterAksConfigV2 {
    authBaseUrl?: string;
    authorizedIpRanges?: string[];
    baseUrl?: string;
    cloudCredentialId: string;
    dnsPrefix?: string;
    httpApplicationRouting?: boolean;
    imported?: boolean;
    kubernetesVersion?: string;
    linuxAdminUsername?: string;
    linuxSshPublicKey?: string;
    loadBalancerSku?: string;
    logAnalyticsWorkspaceGroup?: string;
    logAnalyticsWorkspaceName?: string;
    monitoring?: boolean;
    name?: string;
    networkDnsServiceIp?: string;
    networkDockerBridgeCidr?: string;
    networkPlugin?: string;
    networkPodCidr?: string;
    networkPolicy?: string;
    networkServiceCidr?: string;
    nodePools?: inputs.ClusterAksConfigV2NodePool[];
    nodeResourceGroup?: string;
    outboundType?: string;
    privateCluster?: boolean;
    resourceGroup: string;
    resourceLocation: string;
    subnet?: string;
    tags?: { [key: string]: string };
    virtualNetwork?: string;
    virtualNetworkResourceGroup?: string;
}

export interface ClusterAksConfigV2NodePool {
    availabilityZones?: string[];
    count?: number;
    enableAutoScaling?: boolean;
    labels?: { [key: string]: string };
    maxCount?: number;
    maxPods?: number;
    maxSurge?: string;
    minCount?: number;
    mode?: string;
    name: string;
    orchestratorVersion?: string;
    osDiskSizeGb?: number;
    osDiskType?: string;
    osType?: string;
    taints?: string[];
    vmSize?: string;
}

export interface ClusterClusterAgentDeploymentCustomization {
    appendTolerations?: inputs.ClusterClusterAgentDeploymentCustomizationAppendToleration[];
    overrideAffinity?: string;
    overrideResourceRequirements?: inputs.ClusterClusterAgentDeploymentCustomizationOverrideResourceRequirement[];
    schedulingCustomizations?: inputs.ClusterClusterAgentDeploymentCustomizationSchedulingCustomization[];
}

export interface ClusterClusterAgentDeploymentCustomizationAppendToleration {
    effect?: string;
    key: string;
    operator?: string;
    seconds?: number;
    value?: string;
}

export interface ClusterClusterAgentDeploymentCustomizationOverrideResourceRequirement {
    cpuLimit?: string;
    cpuRequest?: string;
    memoryLimit?: string;
    memoryRequest?: string;
}

export interface ClusterClusterAgentDeploymentCustomizationSchedulingCustomization {
    podDisruptionBudgets?: inputs.ClusterClusterAgentDeploymentCustomizationSchedulingCustomizationPodDisruptionBudget[];
    priorityClasses?: inputs.ClusterClusterAgentDeploymentCustomizationSchedulingCustomizationPriorityClass[];
}

export interface ClusterClusterAgentDeploymentCustomizationSchedulingCustomizationPodDisruptionBudget {
    maxUnavailable?: string;
    minAvailable?: string;
}

export interface ClusterClusterAgentDeploymentCustomizationSchedulingCustomizationPriorityClass {
    preemptionPolicy?: string;
    value: number;
}

export interface ClusterClusterAuthEndpoint {
    caCerts?: string;
    enabled?: boolean;
    fqdn?: string;
}

export interface ClusterClusterRegistrationToken {
    annotations?: { [key: string]: string };
    clusterId?: string;
    command?: string;
    id?: string;
    insecureCommand?: string;
    insecureNodeCommand?: string;
    insecureWindowsNodeCommand?: string;
    labels?: { [key: string]: string };
    manifestUrl?: string;
    name?: string;
    nodeCommand?: string;
    /** @secret */
    token?: string;
    windowsNodeCommand?: string;
}

export interface ClusterEksConfigV2 {
    cloudCredentialId: string;
    imported?: boolean;
    ipFamily?: string;
    kmsKey?: string;
    kubernetesVersion?: string;
    loggingTypes?: string[];
    name?: string;
    nodeGroups?: inputs.ClusterEksConfigV2NodeGroup[];
    privateAccess?: boolean;
    publicAccess?: boolean;
    publicAccessSources?: string[];
    region?: string;
    secretsEncryption?: boolean;
    securityGroups?: string[];
    serviceRole?: string;
    subnets?: string[];
    tags?: { [key: string]: string };
}

export interface ClusterEksConfigV2NodeGroup {
    desiredSize?: number;
    diskSize?: number;
    ec2SshKey?: string;
    gpu?: boolean;
    imageId?: string;
    instanceType?: string;
    labels?: { [key: string]: string };
    launchTemplates?: inputs.ClusterEksConfigV2NodeGroupLaunchTemplate[];
    maxSize?: number;
    minSize?: number;
    name: string;
    nodeRole?: string;
    requestSpotInstances?: boolean;
    resourceTags?: { [key: string]: string };
    spotInstanceTypes?: string[];
    subnets?: string[];
    tags?: { [key: string]: string };
    userData?: string;
    version?: string;
}

export interface ClusterEksConfigV2NodeGroupLaunchTemplate {
    id: string;
    name: string;
    version: number;
}

export interface ClusterFleetAgentDeploymentCustomization {
    appendTolerations?: inputs.ClusterFleetAgentDeploymentCustomizationAppendToleration[];
    overrideAffinity?: string;
    overrideResourceRequirements?: inputs.ClusterFleetAgentDeploymentCustomizationOverrideResourceRequirement[];
    schedulingCustomizations?: inputs.ClusterFleetAgentDeploymentCustomizationSchedulingCustomization[];
}

export interface ClusterFleetAgentDeploymentCustomizationAppendToleration {
    effect?: string;
    key: string;
    operator?: string;
    seconds?: number;
    value?: string;
}

export interface ClusterFleetAgentDeploymentCustomizationOverrideResourceRequirement {
    cpuLimit?: string;
    cpuRequest?: string;
    memoryLimit?: string;
    memoryRequest?: string;
}

export interface ClusterFleetAgentDeploymentCustomizationSchedulingCustomization {
    podDisruptionBudgets?: inputs.ClusterFleetAgentDeploymentCustomizationSchedulingCustomizationPodDisruptionBudget[];
    priorityClasses?: inputs.ClusterFleetAgentDeploymentCustomizationSchedulingCustomizationPriorityClass[];
}

export interface ClusterFleetAgentDeploymentCustomizationSchedulingCustomizationPodDisruptionBudget {
    maxUnavailable?: string;
    minAvailable?: string;
}

export interface ClusterFleetAgentDeploymentCustomizationSchedulingCustomizationPriorityClass {
    preemptionPolicy?: string;
    value: number;
}

export interface ClusterGkeConfigV2 {
    clusterAddons?: inputs.ClusterGkeConfigV2ClusterAddons;
    clusterIpv4CidrBlock?: string;
    description?: string;
    enableKubernetesAlpha?: boolean;
    /** @secret */
    googleCredentialSecret: string;
    imported?: boolean;
    ipAllocationPolicy?: inputs.ClusterGkeConfigV2IpAllocationPolicy;
    kubernetesVersion?: string;
    labels?: { [key: string]: string };
    locations?: string[];
    loggingService?: string;
    maintenanceWindow?: string;
    masterAuthorizedNetworksConfig?: inputs.ClusterGkeConfigV2MasterAuthorizedNetworksConfig;
    monitoringService?: string;
    name: string;
    network?: string;
    networkPolicyEnabled?: boolean;
    nodePools?: inputs.ClusterGkeConfigV2NodePool[];
    privateClusterConfig?: inputs.ClusterGkeConfigV2PrivateClusterConfig;
    projectId: string;
    region?: string;
    subnetwork?: string;
    zone?: string;
}

export interface ClusterGkeConfigV2ClusterAddons {
    horizontalPodAutoscaling?: boolean;
    httpLoadBalancing?: boolean;
    networkPolicyConfig?: boolean;
}

export interface ClusterGkeConfigV2IpAllocationPolicy {
    clusterIpv4CidrBlock?: string;
    clusterSecondaryRangeName?: string;
    createSubnetwork?: boolean;
    nodeIpv4CidrBlock?: string;
    servicesIpv4CidrBlock?: string;
    servicesSecondaryRangeName?: string;
    subnetworkName?: string;
    useIpAliases?: boolean;
}

export interface ClusterGkeConfigV2MasterAuthorizedNetworksConfig {
    cidrBlocks: inputs.ClusterGkeConfigV2MasterAuthorizedNetworksConfigCidrBlock[];
    enabled?: boolean;
}

export interface ClusterGkeConfigV2MasterAuthorizedNetworksConfigCidrBlock {
    cidrBlock: string;
    displayName?: string;
}

export interface ClusterGkeConfigV2NodePool {
    autoscaling?: inputs.ClusterGkeConfigV2NodePoolAutoscaling;
    config?: inputs.ClusterGkeConfigV2NodePoolConfig;
    initialNodeCount: number;
    management?: inputs.ClusterGkeConfigV2NodePoolManagement;
    maxPodsConstraint?: number;
    name: string;
    version: string;
}

export interface ClusterGkeConfigV2NodePoolAutoscaling {
    enabled?: boolean;
    maxNodeCount?: number;
    minNodeCount?: number;
}

export interface ClusterGkeConfigV2NodePoolConfig {
    diskSizeGb?: number;
    diskType?: string;
    imageType?: string;
    labels?: { [key: string]: string };
    localSsdCount?: number;
    machineType?: string;
    oauthScopes?: string[];
    preemptible?: boolean;
    serviceAccount?: string;
    tags?: string[];
    taints?: inputs.ClusterGkeConfigV2NodePoolConfigTaint[];
}

export interface ClusterGkeConfigV2NodePoolConfigTaint {
    effect: string;
    key: string;
    value: string;
}

export interface ClusterGkeConfigV2NodePoolManagement {
    autoRepair?: boolean;
    autoUpgrade?: boolean;
}

export interface ClusterGkeConfigV2PrivateClusterConfig {
    enablePrivateEndpoint?: boolean;
    enablePrivateNodes?: boolean;
    masterIpv4CidrBlock: string;
}

export interface ClusterImportedConfig {
    privateRegistryUrl?: string;
}

export interface ClusterK3sConfig {
    upgradeStrategy?: inputs.ClusterK3sConfigUpgradeStrategy;
    version?: string;
}

export interface ClusterK3sConfigUpgradeStrategy {
    drainServerNodes?: boolean;
    drainWorkerNodes?: boolean;
    serverConcurrency?: number;
    workerConcurrency?: number;
}

export interface ClusterOkeConfig {
    clusterType?: string;
    compartmentId: string;
    controlPlaneSubnetName?: string;
    customBootVolumeSize?: number;
    description?: string;
    enableKubernetesDashboard?: boolean;
    enablePrivateControlPlane?: boolean;
    enablePrivateNodes?: boolean;
    evictionGraceDuration?: string;
    fingerprint?: string;
    flexMemoryInGbs?: number;
    flexOcpus?: number;
    forceDeleteAfterGraceDuration?: boolean;
    imageVerificationKmsKeyId?: string;
    kmsKeyId?: string;
    kubernetesVersion: string;
    limitNodeCount?: number;
    loadBalancerSubnetName1?: string;
    loadBalancerSubnetName2?: string;
    nodeImage: string;
    nodePoolDnsDomainName?: string;
    nodePoolSubnetName?: string;
    nodePublicKeyContents?: string;
    nodeShape: string;
    nodeUserDataContents?: string;
    podCidr?: string;
    podNetwork?: string;
    podSubnetName?: string;
    /** @secret */
    privateKeyContents?: string;
    /** @secret */
    privateKeyPassphrase?: string;
    quantityOfNodeSubnets?: number;
    quantityPerSubnet?: number;
    region: string;
    serviceCidr?: string;
    serviceDnsDomainName?: string;
    skipVcnDelete?: boolean;
    tenancyId: string;
    userOcid?: string;
    vcnCompartmentId?: string;
    vcnName?: string;
    workerNodeIngressCidr?: string;
}

export interface ClusterRke2Config {
    upgradeStrategy?: inputs.ClusterRke2ConfigUpgradeStrategy;
    version?: string;
}

export interface ClusterRke2ConfigUpgradeStrategy {
    drainServerNodes?: boolean;
    drainWorkerNodes?: boolean;
    serverConcurrency?: number;
    workerConcurrency?: number;
}

export interface ClusterSyncNode {
    annotations?: { [key: string]: string };
    capacity?: { [key: string]: string };
    clusterId?: string;
    externalIpAddress?: string;
    hostname?: string;
    id?: string;
    ipAddress?: string;
    labels?: { [key: string]: string };
    name?: string;
    providerId?: string;
    requestedHostname?: string;
    roles?: string[];
    systemInfo?: { [key: string]: string };
}

export interface ClusterV2AgentEnvVar {
    name: string;
    value: string;
}

export interface ClusterV2ClusterAgentDeploymentCustomization {
    appendTolerations?: inputs.ClusterV2ClusterAgentDeploymentCustomizationAppendToleration[];
    overrideAffinity?: string;
    overrideResourceRequirements?: inputs.ClusterV2ClusterAgentDeploymentCustomizationOverrideResourceRequirement[];
    schedulingCustomizations?: inputs.ClusterV2ClusterAgentDeploymentCustomizationSchedulingCustomization[];
}

export interface ClusterV2ClusterAgentDeploymentCustomizationAppendToleration {
    effect?: string;
    key: string;
    operator?: string;
    seconds?: number;
    value?: string;
}

export interface ClusterV2ClusterAgentDeploymentCustomizationOverrideResourceRequirement {
    cpuLimit?: string;
    cpuRequest?: string;
    memoryLimit?: string;
    memoryRequest?: string;
}

export interface ClusterV2ClusterAgentDeploymentCustomizationSchedulingCustomization {
    podDisruptionBudgets?: inputs.ClusterV2ClusterAgentDeploymentCustomizationSchedulingCustomizationPodDisruptionBudget[];
    priorityClasses?: inputs.ClusterV2ClusterAgentDeploymentCustomizationSchedulingCustomizationPriorityClass[];
}

export interface ClusterV2ClusterAgentDeploymentCustomizationSchedulingCustomizationPodDisruptionBudget {
    maxUnavailable?: string;
    minAvailable?: string;
}

export interface ClusterV2ClusterAgentDeploymentCustomizationSchedulingCustomizationPriorityClass {
    preemptionPolicy?: string;
    value: number;
}

export interface ClusterV2ClusterRegistrationToken {
    annotations?: { [key: string]: string };
    clusterId?: string;
    command?: string;
    id?: string;
    insecureCommand?: string;
    insecureNodeCommand?: string;
    insecureWindowsNodeCommand?: string;
    labels?: { [key: string]: string };
    manifestUrl?: string;
    name?: string;
    nodeCommand?: string;
    /** @secret */
    token?: string;
    windowsNodeCommand?: string;
}

export interface ClusterV2FleetAgentDeploymentCustomization {
    appendTolerations?: inputs.ClusterV2FleetAgentDeploymentCustomizationAppendToleration[];
    overrideAffinity?: string;
    overrideResourceRequirements?: inputs.ClusterV2FleetAgentDeploymentCustomizationOverrideResourceRequirement[];
    schedulingCustomizations?: inputs.ClusterV2FleetAgentDeploymentCustomizationSchedulingCustomization[];
}

export interface ClusterV2FleetAgentDeploymentCustomizationAppendToleration {
    effect?: string;
    key: string;
    operator?: string;
    seconds?: number;
    value?: string;
}

export interface ClusterV2FleetAgentDeploymentCustomizationOverrideResourceRequirement {
    cpuLimit?: string;
    cpuRequest?: string;
    memoryLimit?: string;
    memoryRequest?: string;
}

export interface ClusterV2FleetAgentDeploymentCustomizationSchedulingCustomization {
    podDisruptionBudgets?: inputs.ClusterV2FleetAgentDeploymentCustomizationSchedulingCustomizationPodDisruptionBudget[];
    priorityClasses?: inputs.ClusterV2FleetAgentDeploymentCustomizationSchedulingCustomizationPriorityClass[];
}

export interface ClusterV2FleetAgentDeploymentCustomizationSchedulingCustomizationPodDisruptionBudget {
    maxUnavailable?: string;
    minAvailable?: string;
}

export interface ClusterV2FleetAgentDeploymentCustomizationSchedulingCustomizationPriorityClass {
    preemptionPolicy?: string;
    value: number;
}

export interface ClusterV2LocalAuthEndpoint {
    caCerts?: string;
    enabled?: boolean;
    fqdn?: string;
}

export interface ClusterV2RkeConfig {
    additionalManifest?: string;
    chartValues?: string;
    dataDirectories?: inputs.ClusterV2RkeConfigDataDirectory[];
    etcd?: inputs.ClusterV2RkeConfigEtcd;
    etcdSnapshotCreate?: inputs.ClusterV2RkeConfigEtcdSnapshotCreate;
    etcdSnapshotRestore?: inputs.ClusterV2RkeConfigEtcdSnapshotRestore;
    /** @deprecated */
    localAuthEndpoint?: inputs.ClusterV2RkeConfigLocalAuthEndpoint;
    machineGlobalConfig?: string;
    machinePoolDefaults?: inputs.ClusterV2RkeConfigMachinePoolDefault[];
    machinePools?: inputs.ClusterV2RkeConfigMachinePool[];
    machineSelectorConfigs?: inputs.ClusterV2RkeConfigMachineSelectorConfig[];
    machineSelectorFiles?: inputs.ClusterV2RkeConfigMachineSelectorFile[];
    networking?: inputs.ClusterV2RkeConfigNetworking;
    registries?: inputs.ClusterV2RkeConfigRegistries;
    rotateCertificates?: inputs.ClusterV2RkeConfigRotateCertificates;
    upgradeStrategy?: inputs.ClusterV2RkeConfigUpgradeStrategy;
}

export interface ClusterV2RkeConfigDataDirectory {
    k8sDistro?: string;
    provisioning?: string;
    systemAgent?: string;
}

export interface ClusterV2RkeConfigEtcd {
    disableSnapshots?: boolean;
    s3Config?: inputs.ClusterV2RkeConfigEtcdS3Config;
    snapshotRetention?: number;
    snapshotScheduleCron?: string;
}

export interface ClusterV2RkeConfigEtcdS3Config {
    bucket: string;
    cloudCredentialName?: string;
    endpoint: string;
    endpointCa?: string;
    folder?: string;
    region?: string;
    retention?: number;
    skipSslVerify?: boolean;
}

export interface ClusterV2RkeConfigEtcdSnapshotCreate {
    generation: number;
}

export interface ClusterV2RkeConfigEtcdSnapshotRestore {
    generation: number;
    name: string;
    restoreRkeConfig?: string;
}

export interface ClusterV2RkeConfigLocalAuthEndpoint {
    caCerts?: string;
    enabled?: boolean;
    fqdn?: string;
}

export interface ClusterV2RkeConfigMachinePool {
    annotations?: { [key: string]: string };
    cloudCredentialSecretName?: string;
    controlPlaneRole?: boolean;
    drainBeforeDelete?: boolean;
    etcdRole?: boolean;
    hostnameLengthLimit?: number;
    labels?: { [key: string]: string };
    machineConfig: inputs.ClusterV2RkeConfigMachinePoolMachineConfig;
    machineLabels?: { [key: string]: string };
    machineOs?: string;
    maxUnhealthy?: string;
    name: string;
    nodeDrainTimeout?: number;
    nodeStartupTimeoutSeconds?: number;
    paused?: boolean;
    quantity?: number;
    rollingUpdate?: inputs.ClusterV2RkeConfigMachinePoolRollingUpdate;
    taints?: inputs.ClusterV2RkeConfigMachinePoolTaint[];
    unhealthyNodeTimeoutSeconds?: number;
    unhealthyRange?: string;
    workerRole?: boolean;
}

export interface ClusterV2RkeConfigMachinePoolDefault {
    hostnameLengthLimit?: number;
}

export interface ClusterV2RkeConfigMachinePoolMachineConfig {
    apiVersion?: string;
    kind: string;
    name: string;
}

export interface ClusterV2RkeConfigMachinePoolRollingUpdate {
    maxSurge?: string;
    maxUnavailable?: string;
}

export interface ClusterV2RkeConfigMachinePoolTaint {
    effect?: string;
    key: string;
    value: string;
}

export interface ClusterV2RkeConfigMachineSelectorConfig {
    config?: string;
    machineLabelSelector?: inputs.ClusterV2RkeConfigMachineSelectorConfigMachineLabelSelector;
}

export interface ClusterV2RkeConfigMachineSelectorConfigMachineLabelSelector {
    matchExpressions?: inputs.ClusterV2RkeConfigMachineSelectorConfigMachineLabelSelectorMatchExpression[];
    matchLabels?: { [key: string]: string };
}

export interface ClusterV2RkeConfigMachineSelectorConfigMachineLabelSelectorMatchExpression {
    key?: string;
    operator?: string;
    values?: string[];
}

export interface ClusterV2RkeConfigMachineSelectorFile {
    fileSources?: inputs.ClusterV2RkeConfigMachineSelectorFileFileSource[];
    machineLabelSelector?: inputs.ClusterV2RkeConfigMachineSelectorFileMachineLabelSelector;
}

export interface ClusterV2RkeConfigMachineSelectorFileFileSource {
    configmap?: inputs.ClusterV2RkeConfigMachineSelectorFileFileSourceConfigmap;
    secret?: inputs.ClusterV2RkeConfigMachineSelectorFileFileSourceSecret;
}

export interface ClusterV2RkeConfigMachineSelectorFileFileSourceConfigmap {
    defaultPermissions?: string;
    items?: inputs.ClusterV2RkeConfigMachineSelectorFileFileSourceConfigmapItem[];
    name: string;
}

export interface ClusterV2RkeConfigMachineSelectorFileFileSourceConfigmapItem {
    dynamic?: boolean;
    hash?: string;
    key: string;
    path: string;
    permissions?: string;
}

export interface ClusterV2RkeConfigMachineSelectorFileFileSourceSecret {
    defaultPermissions?: string;
    items?: inputs.ClusterV2RkeConfigMachineSelectorFileFileSourceSecretItem[];
    name: string;
}

export interface ClusterV2RkeConfigMachineSelectorFileFileSourceSecretItem {
    dynamic?: boolean;
    hash?: string;
    key: string;
    path: string;
    permissions?: string;
}

export interface ClusterV2RkeConfigMachineSelectorFileMachineLabelSelector {
    matchExpressions?: inputs.ClusterV2RkeConfigMachineSelectorFileMachineLabelSelectorMatchExpression[];
    matchLabels?: { [key: string]: string };
}

export interface ClusterV2RkeConfigMachineSelectorFileMachineLabelSelectorMatchExpression {
    key?: string;
    operator?: string;
    values?: string[];
}

export interface ClusterV2RkeConfigNetworking {
    stackPreference?: string;
}

export interface ClusterV2RkeConfigRegistries {
    configs?: inputs.ClusterV2RkeConfigRegistriesConfig[];
    mirrors?: inputs.ClusterV2RkeConfigRegistriesMirror[];
}

export interface ClusterV2RkeConfigRegistriesConfig {
    authConfigSecretName?: string;
    caBundle?: string;
    hostname: string;
    insecure?: boolean;
    tlsSecretName?: string;
}

export interface ClusterV2RkeConfigRegistriesMirror {
    endpoints?: string[];
    hostname: string;
    rewrites?: { [key: string]: string };
}

export interface ClusterV2RkeConfigRotateCertificates {
    generation: number;
    services?: string[];
}

export interface ClusterV2RkeConfigUpgradeStrategy {
    controlPlaneConcurrency?: string;
    controlPlaneDrainOptions?: inputs.ClusterV2RkeConfigUpgradeStrategyControlPlaneDrainOptions;
    workerConcurrency?: string;
    workerDrainOptions?: inputs.ClusterV2RkeConfigUpgradeStrategyWorkerDrainOptions;
}

export interface ClusterV2RkeConfigUpgradeStrategyControlPlaneDrainOptions {
    deleteEmptyDirData?: boolean;
    disableEviction?: boolean;
    enabled?: boolean;
    force?: boolean;
    gracePeriod?: number;
    ignoreDaemonSets?: boolean;
    ignoreErrors?: boolean;
    skipWaitForDeleteTimeoutSeconds?: number;
    timeout?: number;
}

export interface ClusterV2RkeConfigUpgradeStrategyWorkerDrainOptions {
    deleteEmptyDirData?: boolean;
    disableEviction?: boolean;
    enabled?: boolean;
    force?: boolean;
    gracePeriod?: number;
    ignoreDaemonSets?: boolean;
    ignoreErrors?: boolean;
    skipWaitForDeleteTimeoutSeconds?: number;
    timeout?: number;
}

export interface GetClusterAksConfigV2 {
    authBaseUrl?: string;
    authorizedIpRanges?: string[];
    baseUrl?: string;
    cloudCredentialId?: string;
    dnsPrefix?: string;
    httpApplicationRouting?: boolean;
    imported?: boolean;
    kubernetesVersion?: string;
    linuxAdminUsername?: string;
    linuxSshPublicKey?: string;
    loadBalancerSku?: string;
    logAnalyticsWorkspaceGroup?: string;
    logAnalyticsWorkspaceName?: string;
    monitoring?: boolean;
    name?: string;
    networkDnsServiceIp?: string;
    networkDockerBridgeCidr?: string;
    networkPlugin?: string;
    networkPodCidr?: string;
    networkPolicy?: string;
    networkServiceCidr?: string;
    nodePools?: inputs.GetClusterAksConfigV2NodePool[];
    nodeResourceGroup?: string;
    outboundType?: string;
    privateCluster?: boolean;
    resourceGroup?: string;
    resourceLocation?: string;
    subnet?: string;
    tags?: { [key: string]: string };
    virtualNetwork?: string;
    virtualNetworkResourceGroup?: string;
}

export interface GetClusterAksConfigV2NodePool {
    availabilityZones?: string[];
    count?: number;
    enableAutoScaling?: boolean;
    labels?: { [key: string]: string };
    maxCount?: number;
    maxPods?: number;
    maxSurge?: string;
    minCount?: number;
    mode?: string;
    name?: string;
    orchestratorVersion?: string;
    osDiskSizeGb?: number;
    osDiskType?: string;
    osType?: string;
    taints?: string[];
    vmSize?: string;
}

export interface GetClusterClusterAuthEndpoint {
    caCerts?: string;
    enabled?: boolean;
    fqdn?: string;
}

export interface GetClusterClusterRegistrationToken {
    annotations?: { [key: string]: string };
    clusterId?: string;
    command?: string;
    id?: string;
    insecureCommand?: string;
    insecureNodeCommand?: string;
    insecureWindowsNodeCommand?: string;
    labels?: { [key: string]: string };
    manifestUrl?: string;
    name?: string;
    nodeCommand?: string;
    /** @secret */
    token?: string;
    windowsNodeCommand?: string;
}

export interface GetClusterEksConfigV2 {
    cloudCredentialId?: string;
    imported?: boolean;
    ipFamily?: string;
    kmsKey?: string;
    kubernetesVersion?: string;
    loggingTypes?: string[];
    name?: string;
    nodeGroups?: inputs.GetClusterEksConfigV2NodeGroup[];
    privateAccess?: boolean;
    publicAccess?: boolean;
    publicAccessSources?: string[];
    region?: string;
    secretsEncryption?: boolean;
    securityGroups?: string[];
    serviceRole?: string;
    subnets?: string[];
    tags?: { [key: string]: string };
}

export interface GetClusterEksConfigV2NodeGroup {
    desiredSize?: number;
    diskSize?: number;
    ec2SshKey?: string;
    gpu?: boolean;
    imageId?: string;
    instanceType?: string;
    labels?: { [key: string]: string };
    launchTemplates?: inputs.GetClusterEksConfigV2NodeGroupLaunchTemplate[];
    maxSize?: number;
    minSize?: number;
    name?: string;
    nodeRole?: string;
    requestSpotInstances?: boolean;
    resourceTags?: { [key: string]: string };
    spotInstanceTypes?: string[];
    subnets?: string[];
    tags?: { [key: string]: string };
    userData?: string;
    version?: string;
}

export interface GetClusterEksConfigV2NodeGroupLaunchTemplate {
    id?: string;
    name?: string;
    version?: number;
}

export interface GetClusterGkeConfigV2 {
    clusterAddons?: inputs.GetClusterGkeConfigV2ClusterAddons;
    clusterIpv4CidrBlock?: string;
    description?: string;
    enableKubernetesAlpha?: boolean;
    /** @secret */
    googleCredentialSecret?: string;
    imported?: boolean;
    ipAllocationPolicy?: inputs.GetClusterGkeConfigV2IpAllocationPolicy;
    kubernetesVersion?: string;
    labels?: { [key: string]: string };
    locations?: string[];
    loggingService?: string;
    maintenanceWindow?: string;
    masterAuthorizedNetworksConfig?: inputs.GetClusterGkeConfigV2MasterAuthorizedNetworksConfig;
    monitoringService?: string;
    name?: string;
    network?: string;
    networkPolicyEnabled?: boolean;
    nodePools?: inputs.GetClusterGkeConfigV2NodePool[];
    privateClusterConfig?: inputs.GetClusterGkeConfigV2PrivateClusterConfig;
    projectId?: string;
    region?: string;
    subnetwork?: string;
    zone?: string;
}

export interface GetClusterGkeConfigV2ClusterAddons {
    horizontalPodAutoscaling?: boolean;
    httpLoadBalancing?: boolean;
    networkPolicyConfig?: boolean;
}

export interface GetClusterGkeConfigV2IpAllocationPolicy {
    clusterIpv4CidrBlock?: string;
    clusterSecondaryRangeName?: string;
    createSubnetwork?: boolean;
    nodeIpv4CidrBlock?: string;
    servicesIpv4CidrBlock?: string;
    servicesSecondaryRangeName?: string;
    subnetworkName?: string;
    useIpAliases?: boolean;
}

export interface GetClusterGkeConfigV2MasterAuthorizedNetworksConfig {
    cidrBlocks?: inputs.GetClusterGkeConfigV2MasterAuthorizedNetworksConfigCidrBlock[];
    enabled?: boolean;
}

export interface GetClusterGkeConfigV2MasterAuthorizedNetworksConfigCidrBlock {
    cidrBlock?: string;
    displayName?: string;
}

export interface GetClusterGkeConfigV2NodePool {
    autoscaling?: inputs.GetClusterGkeConfigV2NodePoolAutoscaling;
    config?: inputs.GetClusterGkeConfigV2NodePoolConfig;
    initialNodeCount?: number;
    management?: inputs.GetClusterGkeConfigV2NodePoolManagement;
    maxPodsConstraint?: number;
    name?: string;
    version?: string;
}

export interface GetClusterGkeConfigV2NodePoolAutoscaling {
    enabled?: boolean;
    maxNodeCount?: number;
    minNodeCount?: number;
}

export interface GetClusterGkeConfigV2NodePoolConfig {
    diskSizeGb?: number;
    diskType?: string;
    imageType?: string;
    labels?: { [key: string]: string };
    localSsdCount?: number;
    machineType?: string;
    oauthScopes?: string[];
    preemptible?: boolean;
    serviceAccount?: string;
    tags?: string[];
    taints?: inputs.GetClusterGkeConfigV2NodePoolConfigTaint[];
}

export interface GetClusterGkeConfigV2NodePoolConfigTaint {
    effect?: string;
    key?: string;
    value?: string;
}

export interface GetClusterGkeConfigV2NodePoolManagement {
    autoRepair?: boolean;
    autoUpgrade?: boolean;
}

export interface GetClusterGkeConfigV2PrivateClusterConfig {
    enablePrivateEndpoint?: boolean;
    enablePrivateNodes?: boolean;
    masterIpv4CidrBlock?: string;
}

export interface GetClusterImportedConfig {
    privateRegistryUrl?: string;
}

export interface GetClusterK3sConfig {
    upgradeStrategy?: inputs.GetClusterK3sConfigUpgradeStrategy;
    version?: string;
}

export interface GetClusterK3sConfigUpgradeStrategy {
    drainServerNodes?: boolean;
    drainWorkerNodes?: boolean;
    serverConcurrency?: number;
    workerConcurrency?: number;
}

export interface GetClusterOkeConfig {
    clusterType?: string;
    compartmentId?: string;
    controlPlaneSubnetName?: string;
    customBootVolumeSize?: number;
    description?: string;
    enableKubernetesDashboard?: boolean;
    enablePrivateControlPlane?: boolean;
    enablePrivateNodes?: boolean;
    evictionGraceDuration?: string;
    fingerprint?: string;
    flexMemoryInGbs?: number;
    flexOcpus?: number;
    forceDeleteAfterGraceDuration?: boolean;
    imageVerificationKmsKeyId?: string;
    kmsKeyId?: string;
    kubernetesVersion?: string;
    limitNodeCount?: number;
    loadBalancerSubnetName1?: string;
    loadBalancerSubnetName2?: string;
    nodeImage?: string;
    nodePoolDnsDomainName?: string;
    nodePoolSubnetName?: string;
    nodePublicKeyContents?: string;
    nodeShape?: string;
    nodeUserDataContents?: string;
    podCidr?: string;
    podNetwork?: string;
    podSubnetName?: string;
    /** @secret */
    privateKeyContents?: string;
    /** @secret */
    privateKeyPassphrase?: string;
    quantityOfNodeSubnets?: number;
    quantityPerSubnet?: number;
    region?: string;
    serviceCidr?: string;
    serviceDnsDomainName?: string;
    skipVcnDelete?: boolean;
    tenancyId?: string;
    userOcid?: string;
    vcnCompartmentId?: string;
    vcnName?: string;
    workerNodeIngressCidr?: string;
}

export interface GetClusterRke2Config {
    upgradeStrategy?: inputs.GetClusterRke2ConfigUpgradeStrategy;
    version?: string;
}

export interface GetClusterRke2ConfigUpgradeStrategy {
    drainServerNodes?: boolean;
    drainWorkerNodes?: boolean;
    serverConcurrency?: number;
    workerConcurrency?: number;
}

export interface GetClusterV2AgentEnvVar {
    name?: string;
    value?: string;
}

export interface GetClusterV2ClusterRegistrationToken {
    annotations?: { [key: string]: string };
    clusterId?: string;
    command?: string;
    id?: string;
    insecureCommand?: string;
    insecureNodeCommand?: string;
    insecureWindowsNodeCommand?: string;
    labels?: { [key: string]: string };
    manifestUrl?: string;
    name?: string;
    nodeCommand?: string;
    /** @secret */
    token?: string;
    windowsNodeCommand?: string;
}

export interface GetClusterV2RkeConfig {
    additionalManifest?: string;
    chartValues?: string;
    dataDirectories?: inputs.GetClusterV2RkeConfigDataDirectory[];
    etcd?: inputs.GetClusterV2RkeConfigEtcd;
    etcdSnapshotCreate?: inputs.GetClusterV2RkeConfigEtcdSnapshotCreate;
    etcdSnapshotRestore?: inputs.GetClusterV2RkeConfigEtcdSnapshotRestore;
    /** @deprecated */
    localAuthEndpoint?: inputs.GetClusterV2RkeConfigLocalAuthEndpoint;
    machineGlobalConfig?: string;
    machinePoolDefaults?: inputs.GetClusterV2RkeConfigMachinePoolDefault[];
    machinePools?: inputs.GetClusterV2RkeConfigMachinePool[];
    machineSelectorConfigs?: inputs.GetClusterV2RkeConfigMachineSelectorConfig[];
    machineSelectorFiles?: inputs.GetClusterV2RkeConfigMachineSelectorFile[];
    networking?: inputs.GetClusterV2RkeConfigNetworking;
    registries?: inputs.GetClusterV2RkeConfigRegistries;
    rotateCertificates?: inputs.GetClusterV2RkeConfigRotateCertificates;
    upgradeStrategy?: inputs.GetClusterV2RkeConfigUpgradeStrategy;
}

export interface GetClusterV2RkeConfigDataDirectory {
    k8sDistro?: string;
    provisioning?: string;
    systemAgent?: string;
}

export interface GetClusterV2RkeConfigEtcd {
    disableSnapshots?: boolean;
    s3Config?: inputs.GetClusterV2RkeConfigEtcdS3Config;
    snapshotRetention?: number;
    snapshotScheduleCron?: string;
}

export interface GetClusterV2RkeConfigEtcdS3Config {
    bucket?: string;
    cloudCredentialName?: string;
    endpoint?: string;
    endpointCa?: string;
    folder?: string;
    region?: string;
    retention?: number;
    skipSslVerify?: boolean;
}

export interface GetClusterV2RkeConfigEtcdSnapshotCreate {
    generation?: number;
}

export interface GetClusterV2RkeConfigEtcdSnapshotRestore {
    generation?: number;
    name?: string;
    restoreRkeConfig?: string;
}

export interface GetClusterV2RkeConfigLocalAuthEndpoint {
    caCerts?: string;
    enabled?: boolean;
    fqdn?: string;
}

export interface GetClusterV2RkeConfigMachinePool {
    annotations?: { [key: string]: string };
    cloudCredentialSecretName?: string;
    controlPlaneRole?: boolean;
    drainBeforeDelete?: boolean;
    etcdRole?: boolean;
    hostnameLengthLimit?: number;
    labels?: { [key: string]: string };
    machineConfig?: inputs.GetClusterV2RkeConfigMachinePoolMachineConfig;
    machineLabels?: { [key: string]: string };
    machineOs?: string;
    maxUnhealthy?: string;
    name?: string;
    nodeDrainTimeout?: number;
    nodeStartupTimeoutSeconds?: number;
    paused?: boolean;
    quantity?: number;
    rollingUpdate?: inputs.GetClusterV2RkeConfigMachinePoolRollingUpdate;
    taints?: inputs.GetClusterV2RkeConfigMachinePoolTaint[];
    unhealthyNodeTimeoutSeconds?: number;
    unhealthyRange?: string;
    workerRole?: boolean;
}

export interface GetClusterV2RkeConfigMachinePoolDefault {
    hostnameLengthLimit?: number;
}

export interface GetClusterV2RkeConfigMachinePoolMachineConfig {
    apiVersion?: string;
    kind?: string;
    name?: string;
}

export interface GetClusterV2RkeConfigMachinePoolRollingUpdate {
    maxSurge?: string;
    maxUnavailable?: string;
}

export interface GetClusterV2RkeConfigMachinePoolTaint {
    effect?: string;
    key?: string;
    value?: string;
}

export interface GetClusterV2RkeConfigMachineSelectorConfig {
    config?: string;
    machineLabelSelector?: inputs.GetClusterV2RkeConfigMachineSelectorConfigMachineLabelSelector;
}

export interface GetClusterV2RkeConfigMachineSelectorConfigMachineLabelSelector {
    matchExpressions?: inputs.GetClusterV2RkeConfigMachineSelectorConfigMachineLabelSelectorMatchExpression[];
    matchLabels?: { [key: string]: string };
}

export interface GetClusterV2RkeConfigMachineSelectorConfigMachineLabelSelectorMatchExpression {
    key?: string;
    operator?: string;
    values?: string[];
}

export interface GetClusterV2RkeConfigMachineSelectorFile {
    fileSources?: inputs.GetClusterV2RkeConfigMachineSelectorFileFileSource[];
    machineLabelSelector?: inputs.GetClusterV2RkeConfigMachineSelectorFileMachineLabelSelector;
}

export interface GetClusterV2RkeConfigMachineSelectorFileFileSource {
    configmap?: inputs.GetClusterV2RkeConfigMachineSelectorFileFileSourceConfigmap;
    secret?: inputs.GetClusterV2RkeConfigMachineSelectorFileFileSourceSecret;
}

export interface GetClusterV2RkeConfigMachineSelectorFileFileSourceConfigmap {
    defaultPermissions?: string;
    items?: inputs.GetClusterV2RkeConfigMachineSelectorFileFileSourceConfigmapItem[];
    name?: string;
}

export interface GetClusterV2RkeConfigMachineSelectorFileFileSourceConfigmapItem {
    dynamic?: boolean;
    hash?: string;
    key?: string;
    path?: string;
    permissions?: string;
}

export interface GetClusterV2RkeConfigMachineSelectorFileFileSourceSecret {
    defaultPermissions?: string;
    items?: inputs.GetClusterV2RkeConfigMachineSelectorFileFileSourceSecretItem[];
    name?: string;
}

export interface GetClusterV2RkeConfigMachineSelectorFileFileSourceSecretItem {
    dynamic?: boolean;
    hash?: string;
    key?: string;
    path?: string;
    permissions?: string;
}

export interface GetClusterV2RkeConfigMachineSelectorFileMachineLabelSelector {
    matchExpressions?: inputs.GetClusterV2RkeConfigMachineSelectorFileMachineLabelSelectorMatchExpression[];
    matchLabels?: { [key: string]: string };
}

export interface GetClusterV2RkeConfigMachineSelectorFileMachineLabelSelectorMatchExpression {
    key?: string;
    operator?: string;
    values?: string[];
}

export interface GetClusterV2RkeConfigNetworking {
    stackPreference?: string;
}

export interface GetClusterV2RkeConfigRegistries {
    configs?: inputs.GetClusterV2RkeConfigRegistriesConfig[];
    mirrors?: inputs.GetClusterV2RkeConfigRegistriesMirror[];
}

export interface GetClusterV2RkeConfigRegistriesConfig {
    authConfigSecretName?: string;
    caBundle?: string;
    hostname?: string;
    insecure?: boolean;
    tlsSecretName?: string;
}

export interface GetClusterV2RkeConfigRegistriesMirror {
    endpoints?: string[];
    hostname?: string;
    rewrites?: { [key: string]: string };
}

export interface GetClusterV2RkeConfigRotateCertificates {
    generation?: number;
    services?: string[];
}

export interface GetClusterV2RkeConfigUpgradeStrategy {
    controlPlaneConcurrency?: string;
    controlPlaneDrainOptions?: inputs.GetClusterV2RkeConfigUpgradeStrategyControlPlaneDrainOptions;
    workerConcurrency?: string;
    workerDrainOptions?: inputs.GetClusterV2RkeConfigUpgradeStrategyWorkerDrainOptions;
}

export interface GetClusterV2RkeConfigUpgradeStrategyControlPlaneDrainOptions {
    deleteEmptyDirData?: boolean;
    disableEviction?: boolean;
    enabled?: boolean;
    force?: boolean;
    gracePeriod?: number;
    ignoreDaemonSets?: boolean;
    ignoreErrors?: boolean;
    skipWaitForDeleteTimeoutSeconds?: number;
    timeout?: number;
}

export interface GetClusterV2RkeConfigUpgradeStrategyWorkerDrainOptions {
    deleteEmptyDirData?: boolean;
    disableEviction?: boolean;
    enabled?: boolean;
    force?: boolean;
    gracePeriod?: number;
    ignoreDaemonSets?: boolean;
    ignoreErrors?: boolean;
    skipWaitForDeleteTimeoutSeconds?: number;
    timeout?: number;
}

export interface GetGlobalRoleInheritedNamespacedRule {
    namespace?: string;
    rules?: inputs.GetGlobalRoleInheritedNamespacedRuleRule[];
}

export interface GetGlobalRoleInheritedNamespacedRuleRule {
    apiGroups?: string[];
    nonResourceUrls?: string[];
    resourceNames?: string[];
    resources?: string[];
    verbs?: string[];
}

export interface GetGlobalRoleRule {
    apiGroups?: string[];
    nonResourceUrls?: string[];
    resourceNames?: string[];
    resources?: string[];
    verbs?: string[];
}

export interface GetNamespaceContainerResourceLimit {
    limitsCpu?: string;
    limitsMemory?: string;
    requestsCpu?: string;
    requestsMemory?: string;
}

export interface GetNamespaceResourceQuota {
    limit?: inputs.GetNamespaceResourceQuotaLimit;
}

export interface GetNamespaceResourceQuotaLimit {
    configMaps?: string;
    limitsCpu?: string;
    limitsMemory?: string;
    persistentVolumeClaims?: string;
    pods?: string;
    replicationControllers?: string;
    requestsCpu?: string;
    requestsMemory?: string;
    requestsStorage?: string;
    secrets?: string;
    services?: string;
    servicesLoadBalancers?: string;
    servicesNodePorts?: string;
}

export interface GetPodSecurityAdmissionConfigurationTemplateDefaults {
    audit?: string;
    auditVersion?: string;
    enforce?: string;
    enforceVersion?: string;
    warn?: string;
    warnVersion?: string;
}

export interface GetPodSecurityAdmissionConfigurationTemplateExemptions {
    namespaces?: string[];
    runtimeClasses?: string[];
    usernames?: string[];
}

export interface GetProjectContainerResourceLimit {
    limitsCpu?: string;
    limitsMemory?: string;
    requestsCpu?: string;
    requestsMemory?: string;
}

export interface GetProjectResourceQuota {
    namespaceDefaultLimit?: inputs.GetProjectResourceQuotaNamespaceDefaultLimit;
    projectLimit?: inputs.GetProjectResourceQuotaProjectLimit;
}

export interface GetProjectResourceQuotaNamespaceDefaultLimit {
    configMaps?: string;
    extended?: { [key: string]: string };
    limitsCpu?: string;
    limitsMemory?: string;
    persistentVolumeClaims?: string;
    pods?: string;
    replicationControllers?: string;
    requestsCpu?: string;
    requestsMemory?: string;
    requestsStorage?: string;
    secrets?: string;
    services?: string;
    servicesLoadBalancers?: string;
    servicesNodePorts?: string;
}

export interface GetProjectResourceQuotaProjectLimit {
    configMaps?: string;
    extended?: { [key: string]: string };
    limitsCpu?: string;
    limitsMemory?: string;
    persistentVolumeClaims?: string;
    pods?: string;
    replicationControllers?: string;
    requestsCpu?: string;
    requestsMemory?: string;
    requestsStorage?: string;
    secrets?: string;
    services?: string;
    servicesLoadBalancers?: string;
    servicesNodePorts?: string;
}

export interface GetRegistryRegistry {
    address?: string;
    /** @secret */
    password?: string;
    username?: string;
}

export interface GetRoleTemplateExternalRule {
    apiGroups?: string[];
    nonResourceUrls?: string[];
    resourceNames?: string[];
    resources?: string[];
    verbs?: string[];
}

export interface GetRoleTemplateRule {
    apiGroups?: string[];
    nonResourceUrls?: string[];
    resourceNames?: string[];
    resources?: string[];
    verbs?: string[];
}

export interface GlobalRoleInheritedNamespacedRule {
    namespace: string;
    rules?: inputs.GlobalRoleInheritedNamespacedRuleRule[];
}

export interface GlobalRoleInheritedNamespacedRuleRule {
    apiGroups?: string[];
    nonResourceUrls?: string[];
    resourceNames?: string[];
    resources?: string[];
    verbs?: string[];
}

export interface GlobalRoleRule {
    apiGroups?: string[];
    nonResourceUrls?: string[];
    resourceNames?: string[];
    resources?: string[];
    verbs?: string[];
}

export interface MachineConfigV2Amazonec2Config {
    /** @secret */
    accessKey?: string;
    ami: string;
    blockDurationMinutes?: string;
    deviceName?: string;
    enablePrimaryIpv6?: boolean;
    encryptEbsVolume?: boolean;
    endpoint?: string;
    httpEndpoint?: string;
    httpProtocolIpv6?: string;
    httpTokens?: string;
    iamInstanceProfile?: string;
    insecureTransport?: boolean;
    instanceType?: string;
    ipv6AddressCount?: string;
    ipv6AddressOnly?: boolean;
    kmsKey?: string;
    monitoring?: boolean;
    openPorts?: string[];
    privateAddressOnly?: boolean;
    region: string;
    requestSpotInstance?: boolean;
    retries?: string;
    rootSize?: string;
    /** @secret */
    secretKey?: string;
    securityGroupReadonly?: boolean;
    securityGroups: string[];
    /** @secret */
    sessionToken?: string;
    spotPrice?: string;
    /** @secret */
    sshKeyContents?: string;
    sshUser?: string;
    subnetId: string;
    tags?: string;
    useEbsOptimizedInstance?: boolean;
    usePrivateAddress?: boolean;
    userdata?: string;
    volumeType?: string;
    vpcId: string;
    zone: string;
}

export interface MachineConfigV2AzureConfig {
    acceleratedNetworking?: boolean;
    availabilitySet?: string;
    availabilityZone?: string;
    /** @secret */
    clientId?: string;
    /** @secret */
    clientSecret?: string;
    customData?: string;
    diskSize?: string;
    dns?: string;
    dockerPort?: string;
    environment?: string;
    faultDomainCount?: string;
    image?: string;
    location?: string;
    managedDisks?: boolean;
    noPublicIp?: boolean;
    nsg?: string;
    openPorts?: string[];
    privateAddressOnly?: boolean;
    privateIpAddress?: string;
    resourceGroup?: string;
    size?: string;
    sshUser?: string;
    staticPublicIp?: boolean;
    storageType?: string;
    subnet?: string;
    subnetPrefix?: string;
    /** @secret */
    subscriptionId?: string;
    tags?: string;
    /** @secret */
    tenantId?: string;
    updateDomainCount?: string;
    usePrivateIp?: boolean;
    usePublicIpStandardSku?: boolean;
    vnet?: string;
}

export interface MachineConfigV2DigitaloceanConfig {
    /** @secret */
    accessToken?: string;
    backups?: boolean;
    image?: string;
    ipv6?: boolean;
    monitoring?: boolean;
    privateNetworking?: boolean;
    region?: string;
    size?: string;
    /** @secret */
    sshKeyContents?: string;
    /** @secret */
    sshKeyFingerprint?: string;
    sshPort?: string;
    sshUser?: string;
    tags?: string;
    userdata?: string;
}

export interface MachineConfigV2GoogleConfig {
    address?: string;
    /** @secret */
    authEncodedJson?: string;
    diskSize: string;
    diskType: string;
    externalFirewallRulePrefix?: string;
    internalFirewallRulePrefix?: string;
    machineImage: string;
    machineType: string;
    network: string;
    openPorts?: string[];
    preemptable?: boolean;
    project: string;
    scopes?: string;
    subNetwork?: string;
    tags?: string;
    useExisting?: boolean;
    useInternalIp?: boolean;
    useInternalIpOnly?: boolean;
    userData?: string;
    username?: string;
    vmLabels?: string;
    zone: string;
}

export interface MachineConfigV2HarvesterConfig {
    cpuCount?: string;
    /** @deprecated */
    diskBus?: string;
    diskInfo?: string;
    /** @deprecated */
    diskSize?: string;
    /** @deprecated */
    imageName?: string;
    memorySize?: string;
    networkData?: string;
    networkInfo?: string;
    /** @deprecated */
    networkModel?: string;
    /** @deprecated */
    networkName?: string;
    reservedMemorySize?: string;
    /** @secret */
    sshPassword?: string;
    sshUser: string;
    userData?: string;
    vmAffinity?: string;
    vmNamespace: string;
}

export interface MachineConfigV2LinodeConfig {
    authorizedUsers?: string;
    createPrivateIp?: boolean;
    dockerPort?: string;
    image?: string;
    instanceType?: string;
    label?: string;
    region?: string;
    /** @secret */
    rootPass?: string;
    sshPort?: string;
    sshUser?: string;
    stackscript?: string;
    stackscriptData?: string;
    swapSize?: string;
    tags?: string;
    /** @secret */
    token?: string;
    uaPrefix?: string;
}

export interface MachineConfigV2NutanixConfig {
    bootType?: string;
    cloudInit?: string;
    cluster: string;
    diskSize?: string;
    endpoint?: string;
    insecure?: boolean;
    /** @secret */
    password?: string;
    port?: string;
    project?: string;
    storageContainer?: string;
    timeout?: string;
    username?: string;
    vmCategories?: string[];
    vmCores?: string;
    vmCpuPassthrough?: boolean;
    vmCpus?: string;
    vmGpus?: string[];
    vmImage: string;
    vmImageSize?: string;
    vmMem?: string;
    vmNetworks: string[];
    vmSerialPort?: boolean;
}

export interface MachineConfigV2OpenstackConfig {
    activeTimeout?: string;
    applicationCredentialId?: string;
    applicationCredentialName?: string;
    /** @secret */
    applicationCredentialSecret?: string;
    authUrl: string;
    availabilityZone: string;
    bootFromVolume?: boolean;
    cacert?: string;
    configDrive?: boolean;
    domainId?: string;
    domainName?: string;
    endpointType?: string;
    flavorId?: string;
    flavorName?: string;
    floatingIpPool?: string;
    imageId?: string;
    imageName?: string;
    insecure?: boolean;
    ipVersion?: string;
    keypairName?: string;
    netId?: string;
    netName?: string;
    novaNetwork?: boolean;
    /** @secret */
    password?: string;
    /** @secret */
    privateKeyFile?: string;
    region: string;
    secGroups?: string;
    serverGroupId?: string;
    serverGroupName?: string;
    sshPort?: string;
    sshUser?: string;
    tenantDomainId?: string;
    tenantDomainName?: string;
    tenantId?: string;
    tenantName?: string;
    userDataFile?: string;
    userDomainId?: string;
    userDomainName?: string;
    username?: string;
    volumeDevicePath?: string;
    volumeId?: string;
    volumeName?: string;
    volumeSize?: string;
    volumeType?: string;
}

export interface MachineConfigV2VsphereConfig {
    boot2dockerUrl?: string;
    cfgparams?: string[];
    cloneFrom?: string;
    cloudConfig?: string;
    cloudinit?: string;
    contentLibrary?: string;
    cpuCount?: string;
    creationType?: string;
    customAttributes?: string[];
    datacenter?: string;
    datastore?: string;
    datastoreCluster?: string;
    diskSize?: string;
    folder?: string;
    gracefulShutdownTimeout?: string;
    hostsystem?: string;
    memorySize?: string;
    networks?: string[];
    os?: string;
    /** @secret */
    password?: string;
    pool?: string;
    /** @secret */
    sshPassword?: string;
    sshPort?: string;
    sshUser?: string;
    sshUserGroup?: string;
    tags?: string[];
    username?: string;
    vappIpAllocationPolicy?: string;
    vappIpProtocol?: string;
    vappProperties?: string[];
    vappTransport?: string;
    vcenter?: string;
    vcenterPort?: string;
}

export interface NamespaceContainerResourceLimit {
    limitsCpu?: string;
    limitsMemory?: string;
    requestsCpu?: string;
    requestsMemory?: string;
}

export interface NamespaceResourceQuota {
    limit: inputs.NamespaceResourceQuotaLimit;
}

export interface NamespaceResourceQuotaLimit {
    configMaps?: string;
    limitsCpu?: string;
    limitsMemory?: string;
    persistentVolumeClaims?: string;
    pods?: string;
    replicationControllers?: string;
    requestsCpu?: string;
    requestsMemory?: string;
    requestsStorage?: string;
    secrets?: string;
    services?: string;
    servicesLoadBalancers?: string;
    servicesNodePorts?: string;
}

export interface PodSecurityAdmissionConfigurationTemplateDefaults {
    audit?: string;
    auditVersion?: string;
    enforce?: string;
    enforceVersion?: string;
    warn?: string;
    warnVersion?: string;
}

export interface PodSecurityAdmissionConfigurationTemplateExemptions {
    namespaces?: string[];
    runtimeClasses?: string[];
    usernames?: string[];
}

export interface ProjectContainerResourceLimit {
    limitsCpu?: string;
    limitsMemory?: string;
    requestsCpu?: string;
    requestsMemory?: string;
}

export interface ProjectResourceQuota {
    namespaceDefaultLimit: inputs.ProjectResourceQuotaNamespaceDefaultLimit;
    projectLimit: inputs.ProjectResourceQuotaProjectLimit;
}

export interface ProjectResourceQuotaNamespaceDefaultLimit {
    configMaps?: string;
    extended?: { [key: string]: string };
    limitsCpu?: string;
    limitsMemory?: string;
    persistentVolumeClaims?: string;
    pods?: string;
    replicationControllers?: string;
    requestsCpu?: string;
    requestsMemory?: string;
    requestsStorage?: string;
    secrets?: string;
    services?: string;
    servicesLoadBalancers?: string;
    servicesNodePorts?: string;
}

export interface ProjectResourceQuotaProjectLimit {
    configMaps?: string;
    extended?: { [key: string]: string };
    limitsCpu?: string;
    limitsMemory?: string;
    persistentVolumeClaims?: string;
    pods?: string;
    replicationControllers?: string;
    requestsCpu?: string;
    requestsMemory?: string;
    requestsStorage?: string;
    secrets?: string;
    services?: string;
    servicesLoadBalancers?: string;
    servicesNodePorts?: string;
}

export interface RegistryRegistry {
    address: string;
    /** @secret */
    password?: string;
    username?: string;
}

export interface RoleTemplateExternalRule {
    apiGroups?: string[];
    nonResourceUrls?: string[];
    resourceNames?: string[];
    resources?: string[];
    verbs?: string[];
}

export interface RoleTemplateRule {
    apiGroups?: string[];
    nonResourceUrls?: string[];
    resourceNames?: string[];
    resources?: string[];
    verbs?: string[];
}
