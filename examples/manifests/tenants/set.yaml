# Two tenants on the cluster `local`:
#
#     export ANN_PASSWORD=example-password SHOP_DATABASE_PASSWORD=example-password
#     rancherctl apply -f examples/manifests/tenants
kind: Set
name: tenants
