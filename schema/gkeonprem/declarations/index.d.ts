// Written by `codegen import`.
import * as pulumi from "@pulumi/pulumi";
import * as inputs from "./types/input";

export declare class VmwareAdminCluster extends pulumi.CustomResource {
    readonly createTime: string;
    readonly effectiveAnnotations: { [key: string]: string };
    readonly endpoint: string;
    readonly etag: string;
    readonly fleets: inputs.VmwareAdminClusterFleet[];
    readonly localName: string;
    readonly reconciling: boolean;
    readonly state: string;
    readonly statuses: inputs.VmwareAdminClusterStatus[];
    readonly uid: string;
    readonly updateTime: string;
    constructor(name: string, args: VmwareAdminClusterArgs);
}
export interface VmwareAdminClusterArgs {
    addonNode?: inputs.VmwareAdminClusterAddonNode;
    annotations?: { [key: string]: string };
    antiAffinityGroups?: inputs.VmwareAdminClusterAntiAffinityGroups;
    authorization?: inputs.VmwareAdminClusterAuthorization;
    autoRepairConfig?: inputs.VmwareAdminClusterAutoRepairConfig;
    bootstrapClusterMembership?: string;
    controlPlaneNode?: inputs.VmwareAdminClusterControlPlaneNode;
    description?: string;
    enableAdvancedCluster?: boolean;
    imageType?: string;
    loadBalancer?: inputs.VmwareAdminClusterLoadBalancer;
    location: string;
    name?: string;
    networkConfig: inputs.VmwareAdminClusterNetworkConfig;
    onPremVersion?: string;
    platformConfig?: inputs.VmwareAdminClusterPlatformConfig;
    privateRegistryConfig?: inputs.VmwareAdminClusterPrivateRegistryConfig;
    project?: string;
    proxy?: inputs.VmwareAdminClusterProxy;
    vcenter?: inputs.VmwareAdminClusterVcenter;
}
