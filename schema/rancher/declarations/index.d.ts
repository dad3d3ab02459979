// Written by `codegen import`.
import * as pulumi from "@pulumi/pulumi";
import * as inputs from "./types/input";

export declare class AppV2 extends pulumi.CustomResource {
    readonly clusterName: string;
    readonly deploymentValues: string;
    constructor(name: string, args: AppV2Args);
}
export interface AppV2Args {
    annotations?: { [key: string]: string };
    chartName: string;
    chartVersion?: string;
    cleanupOnFail?: boolean;
    clusterId: string;
    disableHooks?: boolean;
    disableOpenApiValidation?: boolean;
    forceUpgrade?: boolean;
    labels?: { [key: string]: string };
    name?: string;
    namespace: string;
    projectId?: string;
    repoName: string;
    skipSchemaValidation?: boolean;
    systemDefaultRegistry?: string;
    values?: string;
    wait?: boolean;
}

export declare class AuthConfigActiveDirectory extends pulumi.CustomResource {
    readonly name: string;
    readonly type: string;
    constructor(name: string, args: AuthConfigActiveDirectoryArgs);
}
export interface AuthConfigActiveDirectoryArgs {
    accessMode?: string;
    allowedPrincipalIds?: string[];
    annotations?: { [key: string]: string };
    /** @secret */
    certificate?: string;
    connectionTimeout?: number;
    defaultLoginDomain?: string;
    enabled?: boolean;
    groupDnAttribute?: string;
    groupMemberMappingAttribute?: string;
    groupMemberUserAttribute?: string;
    groupNameAttribute?: string;
    groupObjectClass?: string;
    groupSearchAttribute?: string;
    groupSearchBase?: string;
    groupSearchFilter?: string;
    labels?: { [key: string]: string };
    nestedGroupMembershipEnabled?: boolean;
    port?: number;
    servers: string[];
    /** @secret */
    serviceAccountPassword: string;
    /** @secret */
    serviceAccountUsername: string;
    startTls?: boolean;
    /** @secret */
    testPassword: string;
    testUsername: string;
    tls?: boolean;
    userDisabledBitMask?: number;
    userEnabledAttribute?: string;
    userLoginAttribute?: string;
    userNameAttribute?: string;
    userObjectClass?: string;
    userSearchAttribute?: string;
    userSearchBase: string;
    userSearchFilter?: string;
}

export declare class AuthConfigAdfs extends pulumi.CustomResource {
    readonly name: string;
    readonly type: string;
    constructor(name: string, args: AuthConfigAdfsArgs);
}
export interface AuthConfigAdfsArgs {
    accessMode?: string;
    allowedPrincipalIds?: string[];
    annotations?: { [key: string]: string };
    displayNameField: string;
    enabled?: boolean;
    groupsField: string;
    /** @secret */
    idpMetadataContent: string;
    labels?: { [key: string]: string };
    rancherApiHost: string;
    /** @secret */
    spCert: string;
    /** @secret */
    spKey: string;
    uidField: string;
    userNameField: string;
}

export declare class AuthConfigAzureAd extends pulumi.CustomResource {
    readonly name: string;
    readonly type: string;
    constructor(name: string, args: AuthConfigAzureAdArgs);
}
export interface AuthConfigAzureAdArgs {
    accessMode?: string;
    allowedPrincipalIds?: string[];
    annotations?: { [key: string]: string };
    /** @secret */
    applicationId: string;
    /** @secret */
    applicationSecret: string;
    authEndpoint: string;
    enabled?: boolean;
    endpoint?: string;
    graphEndpoint: string;
    groupMembershipFilter?: string;
    labels?: { [key: string]: string };
    rancherUrl: string;
    tenantId: string;
    tokenEndpoint: string;
}

export declare class AuthConfigCognito extends pulumi.CustomResource {
    readonly name: string;
    readonly type: string;
    constructor(name: string, args: AuthConfigCognitoArgs);
}
export interface AuthConfigCognitoArgs {
    accessMode?: string;
    allowedPrincipalIds?: string[];
    annotations?: { [key: string]: string };
    authEndpoint?: string;
    /** @secret */
    certificate?: string;
    /** @secret */
    clientId: string;
    /** @secret */
    clientSecret: string;
    emailClaim?: string;
    enabled?: boolean;
    endSessionEndpoint?: string;
    groupSearchEnabled?: boolean;
    groupsField?: string;
    issuer: string;
    jwksUrl?: string;
    labels?: { [key: string]: string };
    logoutAllEnabled?: boolean;
    logoutAllForced?: boolean;
    nameClaim?: string;
    pkceMethod?: string;
    /** @secret */
    privateKey?: string;
    rancherUrl: string;
    scopes?: string;
    tokenEndpoint?: string;
    userinfoEndpoint?: string;
}

export declare class AuthConfigFreeIpa extends pulumi.CustomResource {
    readonly name: string;
    readonly type: string;
    constructor(name: string, args: AuthConfigFreeIpaArgs);
}
export interface AuthConfigFreeIpaArgs {
    accessMode?: string;
    allowedPrincipalIds?: string[];
    annotations?: { [key: string]: string };
    /** @secret */
    certificate?: string;
    connectionTimeout?: number;
    enabled?: boolean;
    groupDnAttribute?: string;
    groupMemberMappingAttribute?: string;
    groupMemberUserAttribute?: string;
    groupNameAttribute?: string;
    groupObjectClass?: string;
    groupSearchAttribute?: string;
    groupSearchBase?: string;
    groupSearchFilter?: string;
    labels?: { [key: string]: string };
    nestedGroupMembershipEnabled?: boolean;
    port?: number;
    servers: string[];
    /** @secret */
    serviceAccountDistinguishedName: string;
    /** @secret */
    serviceAccountPassword: string;
    startTls?: boolean;
    /** @secret */
    testPassword: string;
    testUsername: string;
    tls?: boolean;
    userDisabledBitMask?: number;
    userEnabledAttribute?: string;
    userLoginAttribute?: string;
    userMemberAttribute?: string;
    userNameAttribute?: string;
    userObjectClass?: string;
    userSearchAttribute?: string;
    userSearchBase: string;
    userSearchFilter?: string;
}

export declare class AuthConfigGenericOidc extends pulumi.CustomResource {
    readonly name: string;
    readonly type: string;
    constructor(name: string, args: AuthConfigGenericOidcArgs);
}
export interface AuthConfigGenericOidcArgs {
    accessMode?: string;
    allowedPrincipalIds?: string[];
    annotations?: { [key: string]: string };
    authEndpoint?: string;
    /** @secret */
    certificate?: string;
    /** @secret */
    clientId: string;
    /** @secret */
    clientSecret: string;
    emailClaim?: string;
    enabled?: boolean;
    endSessionEndpoint?: string;
    groupSearchEnabled?: boolean;
    groupsField?: string;
    issuer: string;
    jwksUrl?: string;
    labels?: { [key: string]: string };
    logoutAllEnabled?: boolean;
    logoutAllForced?: boolean;
    nameClaim?: string;
    pkceMethod?: string;
    /** @secret */
    privateKey?: string;
    rancherUrl: string;
    scopes?: string;
    tokenEndpoint?: string;
    userinfoEndpoint?: string;
}

export declare class AuthConfigGithub extends pulumi.CustomResource {
    readonly name: string;
    readonly type: string;
    constructor(name: string, args: AuthConfigGithubArgs);
}
export interface AuthConfigGithubArgs {
    accessMode?: string;
    allowedPrincipalIds?: string[];
    annotations?: { [key: string]: string };
    /** @secret */
    clientId: string;
    /** @secret */
    clientSecret: string;
    enabled?: boolean;
    hostname?: string;
    labels?: { [key: string]: string };
    tls?: boolean;
}

export declare class AuthConfigGithubapp extends pulumi.CustomResource {
    readonly name: string;
    readonly type: string;
    constructor(name: string, args: AuthConfigGithubappArgs);
}
export interface AuthConfigGithubappArgs {
    accessMode?: string;
    allowedPrincipalIds?: string[];
    annotations?: { [key: string]: string };
    appId: string;
    /** @secret */
    clientId: string;
    /** @secret */
    clientSecret: string;
    enabled?: boolean;
    hostname?: string;
    installationId?: string;
    labels?: { [key: string]: string };
    privateKey: string;
    tls?: boolean;
}

export declare class AuthConfigKeycloak extends pulumi.CustomResource {
    readonly name: string;
    readonly type: string;
    constructor(name: string, args: AuthConfigKeycloakArgs);
}
export interface AuthConfigKeycloakArgs {
    accessMode?: string;
    allowedPrincipalIds?: string[];
    annotations?: { [key: string]: string };
    displayNameField: string;
    enabled?: boolean;
    entityId?: string;
    groupsField: string;
    /** @secret */
    idpMetadataContent: string;
    labels?: { [key: string]: string };
    rancherApiHost: string;
    /** @secret */
    spCert: string;
    /** @secret */
    spKey: string;
    uidField: string;
    userNameField: string;
}

export declare class AuthConfigKeycloakOidc extends pulumi.CustomResource {
    readonly name: string;
    readonly type: string;
    constructor(name: string, args: AuthConfigKeycloakOidcArgs);
}
export interface AuthConfigKeycloakOidcArgs {
    accessMode?: string;
    allowedPrincipalIds?: string[];
    annotations?: { [key: string]: string };
    authEndpoint?: string;
    /** @secret */
    certificate?: string;
    /** @secret */
    clientId: string;
    /** @secret */
    clientSecret: string;
    emailClaim?: string;
    enabled?: boolean;
    endSessionEndpoint?: string;
    groupSearchEnabled?: boolean;
    groupsField?: string;
    issuer: string;
    jwksUrl?: string;
    labels?: { [key: string]: string };
    logoutAllEnabled?: boolean;
    logoutAllForced?: boolean;
    nameClaim?: string;
    pkceMethod?: string;
    /** @secret */
    privateKey?: string;
    rancherUrl: string;
    scopes?: string;
    tokenEndpoint?: string;
    userinfoEndpoint?: string;
}

export declare class AuthConfigOkta extends pulumi.CustomResource {
    readonly name: string;
    readonly type: string;
    constructor(name: string, args: AuthConfigOktaArgs);
}
export interface AuthConfigOktaArgs {
    accessMode?: string;
    allowedPrincipalIds?: string[];
    annotations?: { [key: string]: string };
    displayNameField: string;
    enabled?: boolean;
    groupsField: string;
    /** @secret */
    idpMetadataContent: string;
    labels?: { [key: string]: string };
    rancherApiHost: string;
    /** @secret */
    spCert: string;
    /** @secret */
    spKey: string;
    uidField: string;
    userNameField: string;
}

export declare class AuthConfigOpenLdap extends pulumi.CustomResource {
    readonly name: string;
    readonly type: string;
    constructor(name: string, args: AuthConfigOpenLdapArgs);
}
export interface AuthConfigOpenLdapArgs {
    accessMode?: string;
    allowedPrincipalIds?: string[];
    annotations?: { [key: string]: string };
    /** @secret */
    certificate?: string;
    connectionTimeout?: number;
    enabled?: boolean;
    groupDnAttribute?: string;
    groupMemberMappingAttribute?: string;
    groupMemberUserAttribute?: string;
    groupNameAttribute?: string;
    groupObjectClass?: string;
    groupSearchAttribute?: string;
    groupSearchBase?: string;
    groupSearchFilter?: string;
    labels?: { [key: string]: string };
    nestedGroupMembershipEnabled?: boolean;
    port?: number;
    servers: string[];
    /** @secret */
    serviceAccountDistinguishedName: string;
    /** @secret */
    serviceAccountPassword: string;
    startTls?: boolean;
    /** @secret */
    testPassword: string;
    testUsername: string;
    tls?: boolean;
    userDisabledBitMask?: number;
    userEnabledAttribute?: string;
    userLoginAttribute?: string;
    userMemberAttribute?: string;
    userNameAttribute?: string;
    userObjectClass?: string;
    userSearchAttribute?: string;
    userSearchBase: string;
    userSearchFilter?: string;
}

export declare class AuthConfigPing extends pulumi.CustomResource {
    readonly name: string;
    readonly type: string;
    constructor(name: string, args: AuthConfigPingArgs);
}
export interface AuthConfigPingArgs {
    accessMode?: string;
    allowedPrincipalIds?: string[];
    annotations?: { [key: string]: string };
    displayNameField: string;
    enabled?: boolean;
    entityIdField?: string;
    groupsField: string;
    /** @secret */
    idpMetadataContent: string;
    labels?: { [key: string]: string };
    rancherApiHost: string;
    /** @secret */
    spCert: string;
    /** @secret */
    spKey: string;
    uidField: string;
    userNameField: string;
}

export declare class Bootstrap extends pulumi.CustomResource {
    /** @secret */
    readonly currentPassword: string;
    /** @secret */
    readonly tempToken: string;
    readonly tempTokenId: string;
    /** @secret */
    readonly token: string;
    readonly tokenId: string;
    readonly url: string;
    readonly user: string;
    constructor(name: string, args: BootstrapArgs);
}
export interface BootstrapArgs {
    /** @secret */
    initialPassword?: string;
    /** @secret */
    password?: string;
    tokenTtl?: number;
    tokenUpdate?: boolean;
    uiDefaultLanding?: string;
}

export declare class CatalogV2 extends pulumi.CustomResource {
    readonly resourceVersion: string;
    constructor(name: string, args: CatalogV2Args);
}
export interface CatalogV2Args {
    annotations?: { [key: string]: string };
    caBundle?: string;
    clusterId: string;
    enabled?: boolean;
    exponentialBackoffMaxRetries?: number;
    exponentialBackoffMaxWait?: number;
    exponentialBackoffMinWait?: number;
    gitBranch?: string;
    gitRepo?: string;
    insecure?: boolean;
    insecurePlainHttp?: boolean;
    labels?: { [key: string]: string };
    name?: string;
    refreshInterval?: number;
    secretName?: string;
    secretNamespace?: string;
    serviceAccount?: string;
    serviceAccountNamespace?: string;
    url?: string;
}

export declare class Certificate extends pulumi.CustomResource {
    constructor(name: string, args: CertificateArgs);
}
export interface CertificateArgs {
    annotations?: { [key: string]: string };
    certs: string;
    description?: string;
    /** @secret */
    key: string;
    labels?: { [key: string]: string };
    name?: string;
    namespaceId?: string;
    projectId: string;
}

export declare class CloudCredential extends pulumi.CustomResource {
    readonly driver: string;
    constructor(name: string, args: CloudCredentialArgs);
}
export interface CloudCredentialArgs {
    amazonec2CredentialConfig?: inputs.CloudCredentialAmazonec2CredentialConfig;
    annotations?: { [key: string]: string };
    azureCredentialConfig?: inputs.CloudCredentialAzureCredentialConfig;
    description?: string;
    digitaloceanCredentialConfig?: inputs.CloudCredentialDigitaloceanCredentialConfig;
    googleCredentialConfig?: inputs.CloudCredentialGoogleCredentialConfig;
    harvesterCredentialConfig?: inputs.CloudCredentialHarvesterCredentialConfig;
    labels?: { [key: string]: string };
    linodeCredentialConfig?: inputs.CloudCredentialLinodeCredentialConfig;
    name?: string;
    nutanixCredentialConfig?: inputs.CloudCredentialNutanixCredentialConfig;
    openstackCredentialConfig?: inputs.CloudCredentialOpenstackCredentialConfig;
    s3CredentialConfig?: inputs.CloudCredentialS3CredentialConfig;
    vsphereCredentialConfig?: inputs.CloudCredentialVsphereCredentialConfig;
}

export declare class Cluster extends pulumi.CustomResource {
    /** @secret */
    readonly caCert: string;
    readonly clusterRegistrationToken: inputs.ClusterClusterRegistrationToken;
    readonly defaultProjectId: string;
    /** @deprecated */
    readonly enableClusterIstio: boolean;
    readonly istioEnabled: boolean;
    /** @secret */
    readonly kubeConfig: string;
    readonly systemProjectId: string;
    constructor(name: string, args: ClusterArgs);
}
export interface ClusterArgs {
    agentEnvVars?: inputs.ClusterAgentEnvVar[];
    aksConfigV2?: inputs.ClusterAksConfigV2;
    annotations?: { [key: string]: string };
    clusterAgentDeploymentCustomizations?: inputs.ClusterClusterAgentDeploymentCustomization[];
    clusterAuthEndpoint?: inputs.ClusterClusterAuthEndpoint;
    defaultPodSecurityAdmissionConfigurationTemplateName?: string;
    description?: string;
    desiredAgentImage?: string;
    desiredAuthImage?: string;
    dockerRootDir?: string;
    driver?: string;
    eksConfigV2?: inputs.ClusterEksConfigV2;
    enableNetworkPolicy?: boolean;
    fleetAgentDeploymentCustomizations?: inputs.ClusterFleetAgentDeploymentCustomization[];
    fleetWorkspaceName?: string;
    gkeConfigV2?: inputs.ClusterGkeConfigV2;
    importedConfig?: inputs.ClusterImportedConfig;
    k3sConfig?: inputs.ClusterK3sConfig;
    labels?: { [key: string]: string };
    name?: string;
    okeConfig?: inputs.ClusterOkeConfig;
    rke2Config?: inputs.ClusterRke2Config;
    windowsPreferedCluster?: boolean;
}

export declare class ClusterDriver extends pulumi.CustomResource {
    constructor(name: string, args: ClusterDriverArgs);
}
export interface ClusterDriverArgs {
    active: boolean;
    actualUrl?: string;
    annotations?: { [key: string]: string };
    builtin: boolean;
    checksum?: string;
    labels?: { [key: string]: string };
    name?: string;
    uiUrl?: string;
    url: string;
    whitelistDomains?: string[];
}

export declare class ClusterProxyConfigV2 extends pulumi.CustomResource {
    constructor(name: string, args: ClusterProxyConfigV2Args);
}
export interface ClusterProxyConfigV2Args {
    annotations?: { [key: string]: string };
    clusterId: string;
    enabled: boolean;
    labels?: { [key: string]: string };
}

export declare class ClusterRoleTemplateBinding extends pulumi.CustomResource {
    constructor(name: string, args: ClusterRoleTemplateBindingArgs);
}
export interface ClusterRoleTemplateBindingArgs {
    annotations?: { [key: string]: string };
    clusterId: string;
    groupId?: string;
    groupPrincipalId?: string;
    labels?: { [key: string]: string };
    name?: string;
    roleTemplateId: string;
    userId?: string;
    userPrincipalId?: string;
}

export declare class ClusterSync extends pulumi.CustomResource {
    readonly defaultProjectId: string;
    /** @secret */
    readonly kubeConfig: string;
    readonly nodes: inputs.ClusterSyncNode[];
    readonly systemProjectId: string;
    constructor(name: string, args: ClusterSyncArgs);
}
export interface ClusterSyncArgs {
    clusterId: string;
    stateConfirm?: number;
    synced?: boolean;
    waitCatalogs?: boolean;
}

export declare class ClusterV2 extends pulumi.CustomResource {
    /** @secret */
    readonly clusterRegistrationToken: inputs.ClusterV2ClusterRegistrationToken;
    readonly clusterV1Id: string;
    /** @secret */
    readonly kubeConfig: string;
    readonly resourceVersion: string;
    constructor(name: string, args: ClusterV2Args);
}
export interface ClusterV2Args {
    agentEnvVars?: inputs.ClusterV2AgentEnvVar[];
    annotations?: { [key: string]: string };
    cloudCredentialSecretName?: string;
    clusterAgentDeploymentCustomizations?: inputs.ClusterV2ClusterAgentDeploymentCustomization[];
    defaultClusterRoleForProjectMembers?: string;
    defaultPodSecurityAdmissionConfigurationTemplateName?: string;
    enableNetworkPolicy?: boolean;
    fleetAgentDeploymentCustomizations?: inputs.ClusterV2FleetAgentDeploymentCustomization[];
    fleetNamespace?: string;
    kubernetesVersion: string;
    labels?: { [key: string]: string };
    localAuthEndpoint?: inputs.ClusterV2LocalAuthEndpoint;
    name?: string;
    rkeConfig?: inputs.ClusterV2RkeConfig;
}

export declare class ConfigMapV2 extends pulumi.CustomResource {
    readonly resourceVersion: string;
    constructor(name: string, args: ConfigMapV2Args);
}
export interface ConfigMapV2Args {
    annotations?: { [key: string]: string };
    clusterId: string;
    data: { [key: string]: string };
    immutable?: boolean;
    labels?: { [key: string]: string };
    name?: string;
    namespace?: string;
}

export declare class CustomUserToken extends pulumi.CustomResource {
    readonly accessKey: string;
    readonly enabled: boolean;
    readonly expired: boolean;
    readonly name: string;
    /** @secret */
    readonly secretKey: string;
    /** @secret */
    readonly tempToken: string;
    readonly tempTokenId: string;
    /** @secret */
    readonly token: string;
    readonly userId: string;
    constructor(name: string, args: CustomUserTokenArgs);
}
export interface CustomUserTokenArgs {
    annotations?: { [key: string]: string };
    clusterId?: string;
    description?: string;
    labels?: { [key: string]: string };
    /** @secret */
    password: string;
    renew?: boolean;
    ttl?: number;
    username: string;
}

export declare class Feature extends pulumi.CustomResource {
    constructor(name: string, args: FeatureArgs);
}
export interface FeatureArgs {
    annotations?: { [key: string]: string };
    labels?: { [key: string]: string };
    name?: string;
    value?: boolean;
}

export declare class GlobalRole extends pulumi.CustomResource {
    readonly builtin: boolean;
    readonly uuid: string;
    constructor(name: string, args: GlobalRoleArgs);
}
export interface GlobalRoleArgs {
    annotations?: { [key: string]: string };
    description?: string;
    inheritedClusterRoles?: string[];
    inheritedNamespacedRules?: inputs.GlobalRoleInheritedNamespacedRule[];
    labels?: { [key: string]: string };
    name?: string;
    newUserDefault?: boolean;
    rules?: inputs.GlobalRoleRule[];
}

export declare class GlobalRoleBinding extends pulumi.CustomResource {
    constructor(name: string, args: GlobalRoleBindingArgs);
}
export interface GlobalRoleBindingArgs {
    annotations?: { [key: string]: string };
    globalRoleId: string;
    groupPrincipalId?: string;
    labels?: { [key: string]: string };
    name?: string;
    userId?: string;
    userPrincipalId?: string;
}

export declare class MachineConfigV2 extends pulumi.CustomResource {
    readonly kind: string;
    readonly name: string;
    readonly resourceVersion: string;
    constructor(name: string, args: MachineConfigV2Args);
}
export interface MachineConfigV2Args {
    amazonec2Config?: inputs.MachineConfigV2Amazonec2Config;
    annotations?: { [key: string]: string };
    azureConfig?: inputs.MachineConfigV2AzureConfig;
    digitaloceanConfig?: inputs.MachineConfigV2DigitaloceanConfig;
    fleetNamespace?: string;
    generateName: string;
    googleConfig?: inputs.MachineConfigV2GoogleConfig;
    harvesterConfig?: inputs.MachineConfigV2HarvesterConfig;
    labels?: { [key: string]: string };
    linodeConfig?: inputs.MachineConfigV2LinodeConfig;
    nutanixConfig?: inputs.MachineConfigV2NutanixConfig;
    openstackConfig?: inputs.MachineConfigV2OpenstackConfig;
    vsphereConfig?: inputs.MachineConfigV2VsphereConfig;
}

export declare class Namespace extends pulumi.CustomResource {
    constructor(name: string, args: NamespaceArgs);
}
export interface NamespaceArgs {
    annotations?: { [key: string]: string };
    containerResourceLimit?: inputs.NamespaceContainerResourceLimit;
    description?: string;
    labels?: { [key: string]: string };
    name?: string;
    projectId: string;
    resourceQuota?: inputs.NamespaceResourceQuota;
    waitForCluster?: boolean;
}

export declare class NodeDriver extends pulumi.CustomResource {
    constructor(name: string, args: NodeDriverArgs);
}
export interface NodeDriverArgs {
    active: boolean;
    annotations?: { [key: string]: string };
    builtin: boolean;
    checksum?: string;
    description?: string;
    externalId?: string;
    labels?: { [key: string]: string };
    name?: string;
    uiUrl?: string;
    url: string;
    whitelistDomains?: string[];
}

export declare class OidcClient extends pulumi.CustomResource {
    readonly clientId: string;
    readonly clientSecret: string;
    constructor(name: string, args: OidcClientArgs);
}
export interface OidcClientArgs {
    annotations?: { [key: string]: string };
    description?: string;
    labels?: { [key: string]: string };
    redirectUris: string[];
    refreshTokenExpirationSeconds?: number;
    tokenExpirationSeconds?: number;
}

export declare class PodSecurityAdmissionConfigurationTemplate extends pulumi.CustomResource {
    constructor(name: string, args: PodSecurityAdmissionConfigurationTemplateArgs);
}
export interface PodSecurityAdmissionConfigurationTemplateArgs {
    annotations?: { [key: string]: string };
    defaults: inputs.PodSecurityAdmissionConfigurationTemplateDefaults;
    description?: string;
    exemptions?: inputs.PodSecurityAdmissionConfigurationTemplateExemptions;
    labels?: { [key: string]: string };
    name?: string;
}

export declare class Project extends pulumi.CustomResource {
    constructor(name: string, args: ProjectArgs);
}
export interface ProjectArgs {
    annotations?: { [key: string]: string };
    clusterId: string;
    containerResourceLimit?: inputs.ProjectContainerResourceLimit;
    description?: string;
    labels?: { [key: string]: string };
    name?: string;
    resourceQuota?: inputs.ProjectResourceQuota;
    waitForCluster?: boolean;
}

export declare class ProjectRoleTemplateBinding extends pulumi.CustomResource {
    constructor(name: string, args: ProjectRoleTemplateBindingArgs);
}
export interface ProjectRoleTemplateBindingArgs {
    annotations?: { [key: string]: string };
    groupId?: string;
    groupPrincipalId?: string;
    labels?: { [key: string]: string };
    name?: string;
    projectId: string;
    roleTemplateId: string;
    userId?: string;
    userPrincipalId?: string;
}

export declare class Registry extends pulumi.CustomResource {
    constructor(name: string, args: RegistryArgs);
}
export interface RegistryArgs {
    annotations?: { [key: string]: string };
    description?: string;
    labels?: { [key: string]: string };
    name?: string;
    namespaceId?: string;
    projectId: string;
    registries: inputs.RegistryRegistry[];
}

export declare class RoleTemplate extends pulumi.CustomResource {
    readonly builtin: boolean;
    constructor(name: string, args: RoleTemplateArgs);
}
export interface RoleTemplateArgs {
    administrative?: boolean;
    annotations?: { [key: string]: string };
    context?: string;
    defaultRole?: boolean;
    description?: string;
    external?: boolean;
    externalRules?: inputs.RoleTemplateExternalRule[];
    hidden?: boolean;
    labels?: { [key: string]: string };
    locked?: boolean;
    name?: string;
    roleTemplateIds?: string[];
    rules?: inputs.RoleTemplateRule[];
}

export declare class Secret extends pulumi.CustomResource {
    constructor(name: string, args: SecretArgs);
}
export interface SecretArgs {
    annotations?: { [key: string]: string };
    /** @secret */
    data: { [key: string]: string };
    description?: string;
    labels?: { [key: string]: string };
    name?: string;
    namespaceId?: string;
    projectId: string;
}

export declare class SecretV2 extends pulumi.CustomResource {
    readonly resourceVersion: string;
    constructor(name: string, args: SecretV2Args);
}
export interface SecretV2Args {
    annotations?: { [key: string]: string };
    clusterId: string;
    /** @secret */
    data: { [key: string]: string };
    immutable?: boolean;
    labels?: { [key: string]: string };
    name?: string;
    namespace?: string;
    type?: string;
}

export declare class Setting extends pulumi.CustomResource {
    constructor(name: string, args: SettingArgs);
}
export interface SettingArgs {
    annotations?: { [key: string]: string };
    labels?: { [key: string]: string };
    name?: string;
    value: string;
}

export declare class StorageClassV2 extends pulumi.CustomResource {
    readonly resourceVersion: string;
    constructor(name: string, args: StorageClassV2Args);
}
export interface StorageClassV2Args {
    allowVolumeExpansion?: boolean;
    annotations?: { [key: string]: string };
    clusterId: string;
    k8sProvisioner: string;
    labels?: { [key: string]: string };
    mountOptions?: string[];
    name?: string;
    parameters?: { [key: string]: string };
    reclaimPolicy?: string;
    volumeBindingMode?: string;
}

export declare class Token extends pulumi.CustomResource {
    readonly accessKey: string;
    readonly enabled: boolean;
    readonly expired: boolean;
    readonly name: string;
    /** @secret */
    readonly secretKey: string;
    /** @secret */
    readonly token: string;
    readonly userId: string;
    constructor(name: string, args: TokenArgs);
}
export interface TokenArgs {
    annotations?: { [key: string]: string };
    clusterId?: string;
    description?: string;
    labels?: { [key: string]: string };
    renew?: boolean;
    ttl?: number;
}

export declare class User extends pulumi.CustomResource {
    readonly principalIds: string[];
    constructor(name: string, args: UserArgs);
}
export interface UserArgs {
    annotations?: { [key: string]: string };
    enabled?: boolean;
    labels?: { [key: string]: string };
    mustChangePassword?: boolean;
    name?: string;
    /** @secret */
    password: string;
    username: string;
}

export declare function getCatalogV2(args: GetCatalogV2Args): Promise<GetCatalogV2Result>;
export interface GetCatalogV2Args {
    clusterId: string;
    exponentialBackoffMaxRetries?: number;
    exponentialBackoffMaxWait?: number;
    exponentialBackoffMinWait?: number;
    insecurePlainHttp?: boolean;
    name: string;
}
export interface GetCatalogV2Result {
    readonly annotations: { [key: string]: string };
    readonly caBundle: string;
    readonly enabled: boolean;
    readonly gitBranch: string;
    readonly gitRepo: string;
    readonly id: string;
    readonly insecure: boolean;
    readonly labels: { [key: string]: string };
    readonly refreshInterval: number;
    readonly resourceVersion: string;
    readonly secretName: string;
    readonly secretNamespace: string;
    readonly serviceAccount: string;
    readonly serviceAccountNamespace: string;
    readonly url: string;
}

export declare function getCertificate(args: GetCertificateArgs): Promise<GetCertificateResult>;
export interface GetCertificateArgs {
    name: string;
    namespaceId?: string;
    projectId: string;
}
export interface GetCertificateResult {
    readonly annotations: { [key: string]: string };
    readonly certs: string;
    readonly description: string;
    readonly id: string;
    readonly labels: { [key: string]: string };
}

export declare function getCloudCredential(args: GetCloudCredentialArgs): Promise<GetCloudCredentialResult>;
export interface GetCloudCredentialArgs {
    name: string;
}
export interface GetCloudCredentialResult {
    readonly annotations: { [key: string]: string };
    readonly id: string;
    readonly labels: { [key: string]: string };
}

export declare function getCluster(args: GetClusterArgs): Promise<GetClusterResult>;
export interface GetClusterArgs {
    defaultPodSecurityAdmissionConfigurationTemplateName?: string;
    generateKubeConfig?: boolean;
    name: string;
}
export interface GetClusterResult {
    readonly agentEnvVars: string[];
    readonly aksConfigV2: inputs.GetClusterAksConfigV2;
    readonly annotations: { [key: string]: string };
    /** @secret */
    readonly caCert: string;
    readonly clusterAuthEndpoint: inputs.GetClusterClusterAuthEndpoint;
    readonly clusterRegistrationToken: inputs.GetClusterClusterRegistrationToken;
    readonly defaultProjectId: string;
    readonly description: string;
    readonly driver: string;
    readonly eksConfigV2: inputs.GetClusterEksConfigV2;
    readonly enableNetworkPolicy: boolean;
    readonly fleetWorkspaceName: string;
    readonly gkeConfigV2: inputs.GetClusterGkeConfigV2;
    readonly id: string;
    readonly importedConfigs: inputs.GetClusterImportedConfig[];
    readonly k3sConfig: inputs.GetClusterK3sConfig;
    readonly kubeConfig: string;
    readonly labels: { [key: string]: string };
    readonly okeConfig: inputs.GetClusterOkeConfig;
    readonly rke2Config: inputs.GetClusterRke2Config;
    readonly systemProjectId: string;
}

export declare function getClusterDriver(args: GetClusterDriverArgs): Promise<GetClusterDriverResult>;
export interface GetClusterDriverArgs {
    name: string;
    url?: string;
}
export interface GetClusterDriverResult {
    readonly active: boolean;
    readonly actualUrl: string;
    readonly annotations: { [key: string]: string };
    readonly builtin: boolean;
    readonly checksum: string;
    readonly id: string;
    readonly labels: { [key: string]: string };
    readonly uiUrl: string;
    readonly whitelistDomains: string[];
}

export declare function getClusterProxyConfigV2(args: GetClusterProxyConfigV2Args): Promise<GetClusterProxyConfigV2Result>;
export interface GetClusterProxyConfigV2Args {
}
export interface GetClusterProxyConfigV2Result {
    readonly clusterId: string;
    readonly enabled: boolean;
    readonly id: string;
}

export declare function getClusterRoleTemplateBinding(args: GetClusterRoleTemplateBindingArgs): Promise<GetClusterRoleTemplateBindingResult>;
export interface GetClusterRoleTemplateBindingArgs {
    clusterId: string;
    name: string;
    roleTemplateId?: string;
}
export interface GetClusterRoleTemplateBindingResult {
    readonly annotations: { [key: string]: string };
    readonly groupId: string;
    readonly groupPrincipalId: string;
    readonly id: string;
    readonly labels: { [key: string]: string };
    readonly userId: string;
    readonly userPrincipalId: string;
}

export declare function getClusterV2(args: GetClusterV2Args): Promise<GetClusterV2Result>;
export interface GetClusterV2Args {
    fleetNamespace?: string;
    generateKubeConfig?: boolean;
    name: string;
}
export interface GetClusterV2Result {
    readonly agentEnvVars: inputs.GetClusterV2AgentEnvVar[];
    readonly annotations: { [key: string]: string };
    readonly cloudCredentialSecretName: string;
    /** @secret */
    readonly clusterRegistrationToken: inputs.GetClusterV2ClusterRegistrationToken;
    readonly clusterV1Id: string;
    readonly defaultClusterRoleForProjectMembers: string;
    readonly defaultPodSecurityAdmissionConfigurationTemplateName: string;
    readonly enableNetworkPolicy: boolean;
    readonly id: string;
    /** @secret */
    readonly kubeConfig: string;
    readonly kubernetesVersion: string;
    readonly labels: { [key: string]: string };
    readonly resourceVersion: string;
    readonly rkeConfig: inputs.GetClusterV2RkeConfig;
}

export declare function getConfigMapV2(args: GetConfigMapV2Args): Promise<GetConfigMapV2Result>;
export interface GetConfigMapV2Args {
    clusterId: string;
    name: string;
    namespace?: string;
}
export interface GetConfigMapV2Result {
    readonly annotations: { [key: string]: string };
    readonly data: { [key: string]: string };
    readonly id: string;
    readonly immutable: boolean;
    readonly labels: { [key: string]: string };
    readonly resourceVersion: string;
}

export declare function getGlobalRole(args: GetGlobalRoleArgs): Promise<GetGlobalRoleResult>;
export interface GetGlobalRoleArgs {
    inheritedClusterRoles?: string[];
    name: string;
}
export interface GetGlobalRoleResult {
    readonly annotations: { [key: string]: string };
    readonly builtin: boolean;
    readonly description: string;
    readonly id: string;
    readonly inheritedNamespacedRules: inputs.GetGlobalRoleInheritedNamespacedRule[];
    readonly labels: { [key: string]: string };
    readonly newUserDefault: boolean;
    readonly rules: inputs.GetGlobalRoleRule[];
    readonly uuid: string;
}

export declare function getGlobalRoleBinding(args: GetGlobalRoleBindingArgs): Promise<GetGlobalRoleBindingResult>;
export interface GetGlobalRoleBindingArgs {
    globalRoleId?: string;
    name: string;
}
export interface GetGlobalRoleBindingResult {
    readonly annotations: { [key: string]: string };
    readonly groupPrincipalId: string;
    readonly id: string;
    readonly labels: { [key: string]: string };
    readonly userId: string;
    readonly userPrincipalId: string;
}

export declare function getNamespace(args: GetNamespaceArgs): Promise<GetNamespaceResult>;
export interface GetNamespaceArgs {
    name: string;
    projectId: string;
}
export interface GetNamespaceResult {
    readonly annotations: { [key: string]: string };
    readonly containerResourceLimit: inputs.GetNamespaceContainerResourceLimit;
    readonly description: string;
    readonly id: string;
    readonly labels: { [key: string]: string };
    readonly resourceQuota: inputs.GetNamespaceResourceQuota;
}

export declare function getNodeDriver(args: GetNodeDriverArgs): Promise<GetNodeDriverResult>;
export interface GetNodeDriverArgs {
    name: string;
    url?: string;
}
export interface GetNodeDriverResult {
    readonly active: boolean;
    readonly annotations: { [key: string]: string };
    readonly builtin: boolean;
    readonly checksum: string;
    readonly description: string;
    readonly externalId: string;
    readonly id: string;
    readonly labels: { [key: string]: string };
    readonly uiUrl: string;
    readonly whitelistDomains: string[];
}

export declare function getPodSecurityAdmissionConfigurationTemplate(args: GetPodSecurityAdmissionConfigurationTemplateArgs): Promise<GetPodSecurityAdmissionConfigurationTemplateResult>;
export interface GetPodSecurityAdmissionConfigurationTemplateArgs {
    annotations?: { [key: string]: string };
    labels?: { [key: string]: string };
    name: string;
}
export interface GetPodSecurityAdmissionConfigurationTemplateResult {
    readonly defaults: inputs.GetPodSecurityAdmissionConfigurationTemplateDefaults;
    readonly description: string;
    readonly exemptions: inputs.GetPodSecurityAdmissionConfigurationTemplateExemptions;
    readonly id: string;
}

export declare function getPrincipal(args: GetPrincipalArgs): Promise<GetPrincipalResult>;
export interface GetPrincipalArgs {
    exactMatch?: boolean;
    name: string;
    type?: string;
}
export interface GetPrincipalResult {
    readonly id: string;
}

export declare function getProject(args: GetProjectArgs): Promise<GetProjectResult>;
export interface GetProjectArgs {
    clusterId: string;
    name: string;
}
export interface GetProjectResult {
    readonly annotations: { [key: string]: string };
    readonly containerResourceLimit: inputs.GetProjectContainerResourceLimit;
    readonly description: string;
    readonly id: string;
    readonly labels: { [key: string]: string };
    readonly resourceQuota: inputs.GetProjectResourceQuota;
    readonly uuid: string;
}

export declare function getProjectRoleTemplateBinding(args: GetProjectRoleTemplateBindingArgs): Promise<GetProjectRoleTemplateBindingResult>;
export interface GetProjectRoleTemplateBindingArgs {
    name: string;
    projectId: string;
    roleTemplateId?: string;
}
export interface GetProjectRoleTemplateBindingResult {
    readonly annotations: { [key: string]: string };
    readonly groupId: string;
    readonly groupPrincipalId: string;
    readonly id: string;
    readonly labels: { [key: string]: string };
    readonly userId: string;
    readonly userPrincipalId: string;
}

export declare function getRegistry(args: GetRegistryArgs): Promise<GetRegistryResult>;
export interface GetRegistryArgs {
    name: string;
    namespaceId?: string;
    projectId: string;
}
export interface GetRegistryResult {
    readonly annotations: { [key: string]: string };
    readonly description: string;
    readonly id: string;
    readonly labels: { [key: string]: string };
    readonly registries: inputs.GetRegistryRegistry[];
}

export declare function getRoleTemplate(args: GetRoleTemplateArgs): Promise<GetRoleTemplateResult>;
export interface GetRoleTemplateArgs {
    context?: string;
    externalRules?: inputs.GetRoleTemplateExternalRule[];
    name: string;
}
export interface GetRoleTemplateResult {
    readonly administrative: boolean;
    readonly annotations: { [key: string]: string };
    readonly builtin: boolean;
    readonly defaultRole: boolean;
    readonly description: string;
    readonly external: boolean;
    readonly hidden: boolean;
    readonly id: string;
    readonly labels: { [key: string]: string };
    readonly locked: boolean;
    readonly roleTemplateIds: string[];
    readonly rules: inputs.GetRoleTemplateRule[];
}

export declare function getSecret(args: GetSecretArgs): Promise<GetSecretResult>;
export interface GetSecretArgs {
    name: string;
    namespaceId?: string;
    projectId: string;
}
export interface GetSecretResult {
    readonly annotations: { [key: string]: string };
    readonly data: { [key: string]: string };
    readonly description: string;
    readonly id: string;
    readonly labels: { [key: string]: string };
}

export declare function getSecretV2(args: GetSecretV2Args): Promise<GetSecretV2Result>;
export interface GetSecretV2Args {
    clusterId: string;
    name: string;
    namespace?: string;
}
export interface GetSecretV2Result {
    readonly annotations: { [key: string]: string };
    readonly data: { [key: string]: string };
    readonly id: string;
    readonly immutable: boolean;
    readonly labels: { [key: string]: string };
    readonly resourceVersion: string;
    readonly type: string;
}

export declare function getSetting(args: GetSettingArgs): Promise<GetSettingResult>;
export interface GetSettingArgs {
    name: string;
}
export interface GetSettingResult {
    readonly id: string;
    readonly value: string;
}

export declare function getStorageClassV2(args: GetStorageClassV2Args): Promise<GetStorageClassV2Result>;
export interface GetStorageClassV2Args {
    clusterId: string;
    name: string;
}
export interface GetStorageClassV2Result {
    readonly allowVolumeExpansion: boolean;
    readonly annotations: { [key: string]: string };
    readonly id: string;
    readonly k8sProvisioner: string;
    readonly labels: { [key: string]: string };
    readonly mountOptions: string[];
    readonly parameters: { [key: string]: string };
    readonly reclaimPolicy: string;
    readonly resourceVersion: string;
    readonly volumeBindingMode: string;
}

export declare function getUser(args: GetUserArgs): Promise<GetUserResult>;
export interface GetUserArgs {
    isExternal?: boolean;
    name?: string;
    username?: string;
}
export interface GetUserResult {
    readonly annotations: { [key: string]: string };
    readonly enabled: boolean;
    readonly id: string;
    readonly labels: { [key: string]: string };
    readonly mustChangePassword: boolean;
    readonly principalIds: string[];
}
