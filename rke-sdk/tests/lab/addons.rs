//! Moving, repairing and removing add-ons in a running cluster.

use std::fs;

use crate::lab::{ALL_ROLES, Lab, VERSION_1_31, wait_until};

/// CoreDNS stays on. The metrics API would block the deletion of namespaces, since its image is not in the lab.
const BASE: &str = "monitoring: {provider: none}\nnetwork: {plugin: none}";
const NO_INGRESS: &str = "ingress: {provider: none}";
const INCLUDE: &str = "addons_include: [shop.yml]";
const SHOP: &str = "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: shop}, data: {color: red}}
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: carts.example.com}, spec: {
  group: example.com, scope: Namespaced, names: {kind: Cart, plural: carts},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}
";
/// kubectl reads a file that starts with a brace as JSON.
const FOREIGN: &str = "---
{apiVersion: v1, kind: Secret, metadata: {name: orders, namespace: shop}}
---
{apiVersion: example.com/v1, kind: Cart, metadata: {name: first, namespace: default}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: shop},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
";

fn assert_contains_all(output: &str, expected: &[&str]) {
    for part in expected {
        assert!(output.contains(part), "`{part}` is not in:\n{output}");
    }
}

fn count_snapshots(lab: &Lab) -> usize {
    lab.run_ssh(1, "ls /opt/rke/etcd-snapshots 2>/dev/null; true").matches("before-add-on-removal").count()
}

#[test]
#[ignore = "needs the lab"]
fn ci_addon_changes_lose_nothing_without_approval() {
    let lab = Lab::with_hosts(1);
    let configure = |settings: &[&str]| lab.write_config(&[ALL_ROLES], &[&[VERSION_1_31, BASE], settings].concat());
    let get_uid = || lab.run_kubectl("get -n shop secret orders -o jsonpath={.metadata.uid}").expect_success();
    fs::write(lab.get_path("shop.yml"), SHOP).unwrap();
    fs::write(lab.get_path("foreign.yml"), FOREIGN).unwrap();
    configure(&[&format!("addons: {SHOP:?}")]);
    lab.run_rke("up").expect_success();
    lab.run_kubectl("apply -f foreign.yml").expect_success();
    let uid = get_uid();

    // The manifest moves to `addons_include`.
    configure(&[INCLUDE]);
    lab.run_rke("up").expect_success();
    assert_eq!((get_uid(), count_snapshots(&lab)), (uid.clone(), 0));

    // An object is changed, and then deleted, in the cluster.
    for (command, change) in [
        (r#"patch -n shop configmap settings -p {"data":{"color":"blue"}}"#, "differs in data.color"),
        ("delete -n shop configmap settings", "was deleted"),
    ] {
        lab.run_kubectl(command).expect_success();
        assert_contains_all(&lab.run_rke("plan").expect_success(), &[&format!("ConfigMap shop/settings {change}")]);
        assert_contains_all(&lab.run_rke("status").text, &["repair add-on rke-user-includes-addons"]);
        lab.run_rke("up").expect_success();
        assert_eq!(lab.run_kubectl("get -n shop configmap settings -o jsonpath={.data.color}").expect_success(), "red");
    }

    // With the API down, a manual edit of a built-in add-on stays, and no add-on is removed.
    lab.run_kubectl(r#"patch -n kube-system configmap coredns -p {"data":{"Corefile":".:53{edited}"}}"#)
        .expect_success();
    lab.run_ssh(1, "docker rm -f kube-apiserver");
    configure(&[]);
    assert_contains_all(&lab.run_rke("up").text, &["rke-user-includes-addons is disabled"]);
    assert_contains_all(
        &lab.run_kubectl("get -n kube-system configmap coredns -o jsonpath={.data}").expect_success(),
        &["edited"],
    );

    // `addons_include` is now missing from the config.
    let error = lab.run_rke("up").expect_failure("--allow addon=rke-user-includes-addons");
    assert_contains_all(&error, &["Secret shop/orders", "Cart default/first", "--allow volume=shop/data"]);
    lab.run_rke("up --allow addon --allow crd --allow volume").expect_failure("--allow namespace=shop");
    assert_eq!(get_uid(), uid);

    // `provider: none` approves the add-on's removal, but not the deletion of a foreign object in its namespace.
    configure(&[INCLUDE, NO_INGRESS, "dns: {provider: kube-dns}"]);
    lab.run_kubectl("create -n ingress-nginx secret generic certificate").expect_success();
    lab.run_rke("up").expect_failure("and with it Secret ingress-nginx/certificate (namespace=ingress-nginx)");
    lab.run_kubectl("delete -n ingress-nginx secret certificate").expect_success();
    let plan = lab.run_rke("plan").expect_success();
    assert_contains_all(&plan, &["keep Service kube-system/kube-dns", "delete Deployment kube-system/coredns"]);
    configure(&[INCLUDE, NO_INGRESS, "dns: {provider: none}"]);
    lab.run_rke("up").expect_success();
    lab.run_kubectl("get -n ingress-nginx daemonset nginx-ingress-controller").expect_failure("not found");
    assert_eq!((get_uid(), count_snapshots(&lab)), (uid, 1));

    configure(&[NO_INGRESS, "dns: {provider: none}"]);
    lab.run_rke("up --allow addon --allow crd --allow volume=shop/data --allow namespace=shop").expect_success();
    assert_eq!(count_snapshots(&lab), 2);
    wait_until("the namespace is deleted", || lab.run_kubectl("get namespace shop").text.contains("not found"));
    assert_eq!(lab.run_rke("plan --detailed-exitcode").expect_success(), "No changes.");

    // An object whose kind only a later add-on defines does not block either add-on.
    let cart = "addons: '{apiVersion: example.com/v1, kind: Cart, metadata: {name: second}}'";
    configure(&[NO_INGRESS, "dns: {provider: none}", INCLUDE, cart]);
    lab.run_rke("up").expect_success();
    lab.run_kubectl("get -n kube-system carts.example.com second").expect_success();
    assert_eq!(lab.run_rke("plan --detailed-exitcode").expect_success(), "No changes.");
}
