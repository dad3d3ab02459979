// Written by `codegen import`.
import * as pulumi from "@pulumi/pulumi";
import * as inputs from "./input";

export interface VmwareAdminClusterAddonNode {
    autoResizeConfig?: inputs.VmwareAdminClusterAddonNodeAutoResizeConfig;
}

export interface VmwareAdminClusterAddonNodeAutoResizeConfig {
    enabled: boolean;
}

export interface VmwareAdminClusterAntiAffinityGroups {
    aagConfigDisabled: boolean;
}

export interface VmwareAdminClusterAuthorization {
    viewerUsers?: inputs.VmwareAdminClusterAuthorizationViewerUser[];
}

export interface VmwareAdminClusterAuthorizationViewerUser {
    username: string;
}

export interface VmwareAdminClusterAutoRepairConfig {
    enabled: boolean;
}

export interface VmwareAdminClusterControlPlaneNode {
    cpus?: number;
    memory?: number;
    replicas?: number;
}

export interface VmwareAdminClusterFleet {
    membership?: string;
}

export interface VmwareAdminClusterLoadBalancer {
    f5Config?: inputs.VmwareAdminClusterLoadBalancerF5Config;
    manualLbConfig?: inputs.VmwareAdminClusterLoadBalancerManualLbConfig;
    metalLbConfig?: inputs.VmwareAdminClusterLoadBalancerMetalLbConfig;
    vipConfig: inputs.VmwareAdminClusterLoadBalancerVipConfig;
}

export interface VmwareAdminClusterLoadBalancerF5Config {
    address?: string;
    partition?: string;
    snatPool?: string;
}

export interface VmwareAdminClusterLoadBalancerManualLbConfig {
    addonsNodePort?: number;
    controlPlaneNodePort?: number;
    ingressHttpNodePort?: number;
    ingressHttpsNodePort?: number;
    konnectivityServerNodePort?: number;
}

export interface VmwareAdminClusterLoadBalancerMetalLbConfig {
    enabled?: boolean;
}

export interface VmwareAdminClusterLoadBalancerVipConfig {
    addonsVip?: string;
    controlPlaneVip: string;
}

export interface VmwareAdminClusterNetworkConfig {
    dhcpIpConfig?: inputs.VmwareAdminClusterNetworkConfigDhcpIpConfig;
    haControlPlaneConfig?: inputs.VmwareAdminClusterNetworkConfigHaControlPlaneConfig;
    hostConfig?: inputs.VmwareAdminClusterNetworkConfigHostConfig;
    podAddressCidrBlocks: string[];
    serviceAddressCidrBlocks: string[];
    staticIpConfig?: inputs.VmwareAdminClusterNetworkConfigStaticIpConfig;
    vcenterNetwork?: string;
}

export interface VmwareAdminClusterNetworkConfigDhcpIpConfig {
    enabled: boolean;
}

export interface VmwareAdminClusterNetworkConfigHaControlPlaneConfig {
    controlPlaneIpBlock?: inputs.VmwareAdminClusterNetworkConfigHaControlPlaneConfigControlPlaneIpBlock;
}

export interface VmwareAdminClusterNetworkConfigHaControlPlaneConfigControlPlaneIpBlock {
    gateway: string;
    ips: inputs.VmwareAdminClusterNetworkConfigHaControlPlaneConfigControlPlaneIpBlockIp[];
    netmask: string;
}

export interface VmwareAdminClusterNetworkConfigHaControlPlaneConfigControlPlaneIpBlockIp {
    hostname?: string;
    ip: string;
}

export interface VmwareAdminClusterNetworkConfigHostConfig {
    dnsSearchDomains?: string[];
    dnsServers?: string[];
    ntpServers?: string[];
}

export interface VmwareAdminClusterNetworkConfigStaticIpConfig {
    ipBlocks?: inputs.VmwareAdminClusterNetworkConfigStaticIpConfigIpBlock[];
}

export interface VmwareAdminClusterNetworkConfigStaticIpConfigIpBlock {
    gateway: string;
    ips: inputs.VmwareAdminClusterNetworkConfigStaticIpConfigIpBlockIp[];
    netmask: string;
}

export interface VmwareAdminClusterNetworkConfigStaticIpConfigIpBlockIp {
    hostname?: string;
    ip: string;
}

export interface VmwareAdminClusterPlatformConfig {
    bundles?: inputs.VmwareAdminClusterPlatformConfigBundle[];
    platformVersion?: string;
    requiredPlatformVersion?: string;
    statuses?: inputs.VmwareAdminClusterPlatformConfigStatus[];
}

export interface VmwareAdminClusterPlatformConfigBundle {
    statuses?: inputs.VmwareAdminClusterPlatformConfigBundleStatus[];
    version?: string;
}

export interface VmwareAdminClusterPlatformConfigBundleStatus {
    conditions?: inputs.VmwareAdminClusterPlatformConfigBundleStatusCondition[];
    errorMessage?: string;
}

export interface VmwareAdminClusterPlatformConfigBundleStatusCondition {
    lastTransitionTime?: string;
    message?: string;
    reason?: string;
    state?: string;
    type?: string;
}

export interface VmwareAdminClusterPlatformConfigStatus {
    conditions?: inputs.VmwareAdminClusterPlatformConfigStatusCondition[];
    errorMessage?: string;
}

export interface VmwareAdminClusterPlatformConfigStatusCondition {
    lastTransitionTime?: string;
    message?: string;
    reason?: string;
    state?: string;
    type?: string;
}

export interface VmwareAdminClusterPrivateRegistryConfig {
    address?: string;
    caCert?: string;
}

export interface VmwareAdminClusterProxy {
    noProxy?: string;
    url: string;
}

export interface VmwareAdminClusterStatus {
    conditions?: inputs.VmwareAdminClusterStatusCondition[];
    errorMessage?: string;
}

export interface VmwareAdminClusterStatusCondition {
    lastTransitionTime?: string;
    message?: string;
    reason?: string;
    state?: string;
    type?: string;
}

export interface VmwareAdminClusterVcenter {
    address?: string;
    caCertData?: string;
    cluster?: string;
    dataDisk?: string;
    datacenter?: string;
    datastore?: string;
    folder?: string;
    resourcePool?: string;
    storagePolicyName?: string;
}
