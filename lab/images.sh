# Builds a profile's images directly in its registry's storage directory. Source this file after common.sh.
# Layers are uncompressed, and are hard-linked between profiles.

BASE_ROOT=$CACHE_DIR/roots/base
IMAGE_FILES=$SOURCE_DIR/image-files

# Stores standard input as a blob, and prints its digest.
store_blob() {
  local file digest
  file=$(mktemp -p "$CACHE_DIR/layers")
  digest=$(tee "$file" | openssl dgst -sha256 -r | cut -d' ' -f1)
  mv "$file" "$CACHE_DIR/layers/$digest"
  echo "$digest"
}

# create_layer DIRECTORY [TAR_OPTION...]: prints the digest of a layer, which depends only on the files' contents and modes.
create_layer() {
  tar c --sort=name --mtime=@0 --numeric-owner --hard-dereference -C "$1" "${@:2}" . | store_blob
}

# stage_layer FUNCTION [ARGUMENT]: prints the digest of the files that FUNCTION writes to its working directory.
stage_layer() {
  local directory
  directory=$(mktemp -d -p "$CACHE_DIR")
  chmod 755 "$directory"
  (cd "$directory" && "$@")
  create_layer "$directory"
  rm -rf "$directory"
}

# cache_layer KEY COMMAND...: runs COMMAND, which prints a digest, only the first time for each KEY.
cache_layer() {
  local file=$CACHE_DIR/layers/$1.digest
  [[ -s $file ]] || "${@:2}" >"$file"
  cat "$file"
}

# copy_programs ROOT PATH...: copies executables from ROOT to usr/local/bin, with the libraries that they load.
copy_programs() {
  local root=$1 program library
  for program in "${@:2}"; do
    install -D -t usr/local/bin "$root$program"
    for library in $(chroot "$root" ldd "$program" | grep -o '/[^ ]*'); do
      install -D "$root$(chroot "$root" readlink -f "$library")" ".$library"
    done
  done
}

stage_busybox() {
  local applet
  install -D -t bin "$BASE_ROOT/usr/bin/busybox"
  for applet in $(bin/busybox --list | grep -vx busybox); do ln -s busybox "bin/$applet"; done
  install -d -m 1777 tmp
  install -d etc root run usr/bin var/log
  ln -s /bin/busybox usr/bin/env
  ln -s /run var/run
  printf 'root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n' >etc/passwd
  printf 'root:x:0:\nnogroup:x:65534:\n' >etc/group
}

# Like the real image, this has BusyBox, plus bash as /bin/sh, GNU tar, the ACL tools, etcdctl and nginx.
stage_tools() {
  stage_busybox
  copy_programs "$BASE_ROOT" /usr/bin/{bash,find,tar,setfacl,getfacl,ncat,etcdctl} /usr/sbin/nginx
  mv usr/local/bin/{find,gnu-find}
  ln -sf /usr/local/bin/bash bin/sh
  ln -sf /usr/local/bin/bash bin/bash
  install -D -t usr/lib/nginx "$BASE_ROOT/usr/lib/nginx/modules/ngx_stream_module.so"
  install -d opt/rke-tools/bin
  install -t opt/rke-tools "$IMAGE_FILES"/{entrypoint.sh,rke-etcd-backup}
  install -t usr/local/bin "$IMAGE_FILES"/{nginx-proxy,nc,find}
  [[ -z ${LAB_TOOLS_OVERLAY:-} ]] || cp -a "$LAB_TOOLS_OVERLAY/." .
}

# Like the real image from 3.5.7 on, this has no shell. $1 is the root that has the programs.
stage_etcd() {
  copy_programs "$CACHE_DIR/roots/$1" /usr/bin/{etcd,etcdctl}
  install -d -m 1777 tmp
}

stage_coredns() {
  install -t . "$CACHE_DIR/conda/coredns/bin/coredns"
  install -D -t lib/x86_64-linux-gnu "$BASE_ROOT"/usr/lib/x86_64-linux-gnu/lib{c.so.6,dl.so.2,pthread.so.0}
  install -D -t lib64 "$BASE_ROOT/usr/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2"
}

stage_kubernetes() {
  local programs=$CACHE_DIR/conda/kubernetes-$1/bin
  install -D -t usr/local/bin "$programs"/{kube-apiserver,kube-controller-manager,kube-scheduler,kubectl}
  install -D -t opt/kubernetes "$programs"/{kubelet,kube-proxy}
  cut -d. -f2 <<<"$1" >opt/kubernetes/minor-version
}

stage_wrappers() { install -D -t usr/local/bin "$IMAGE_FILES"/{kubelet,kube-proxy}; }

write_link() {
  mkdir -p "$1"
  printf 'sha256:%s' "$2" >"$1/link"
}

format_descriptor() {
  printf '{"mediaType":"application/vnd.oci.image.%s","digest":"sha256:%s","size":%s}' "$1" "$2" "$(stat -c %s "$CACHE_DIR/layers/$2")"
}

# publish_image NAME:TAG CONFIG_JSON LAYER...: adds an image to the registry, and prints its name and digest.
# The label gives each tag its own image ID, as real releases have.
publish_image() {
  local name=$1 layers=("${@:3}") storage=$PROFILE_DIR/registry/docker/registry/v2 config manifest digest diff_ids= descriptors=
  local repository=$storage/repositories/${name%:*}
  for digest in "${layers[@]}"; do
    diff_ids+=,\"sha256:$digest\"
    descriptors+=,$(format_descriptor layer.v1.tar "$digest")
  done
  config=$(store_blob <<JSON
{"architecture": "amd64", "os": "linux", "rootfs": {"type": "layers", "diff_ids": [${diff_ids#,}]}, "config": {${2:+$2,}
 "Env": ["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"], "Labels": {"org.opencontainers.image.version": "${name#*:}"}}}
JSON
  )
  manifest=$(store_blob <<JSON
{"schemaVersion": 2, "mediaType": "application/vnd.oci.image.manifest.v1+json",
 "config": $(format_descriptor config.v1+json "$config"), "layers": [${descriptors#,}]}
JSON
  )
  for digest in "${layers[@]}" "$config" "$manifest"; do
    mkdir -p "$storage/blobs/sha256/${digest::2}/$digest"
    ln -f "$CACHE_DIR/layers/$digest" "$storage/blobs/sha256/${digest::2}/$digest/data"
    write_link "$repository/_layers/sha256/$digest" "$digest"
  done
  write_link "$repository/_manifests/revisions/sha256/$manifest" "$manifest"
  write_link "$repository/_manifests/tags/${name#*:}/current" "$manifest"
  echo "$name $manifest"
}

# Publishes the images that the metadata names for the profile's versions. Prints those that hosts have preloaded.
publish_images() {
  local base busybox tools coredns wrappers etcd_root etcd_layer kubernetes_layer version hyperkube etcd pause dns image
  local tools_config='"Volumes": {"/opt/rke-tools": {}}, "Cmd": ["/bin/bash"]'
  base=$(cache_layer base create_layer "$BASE_ROOT" --exclude='./usr/bin/etcd*' --exclude='./dev/*')
  busybox=$(stage_layer stage_busybox)
  tools=$(stage_layer stage_tools)
  coredns=$(cache_layer coredns stage_layer stage_coredns)
  wrappers=$(stage_layer stage_wrappers)
  for version in "${KUBERNETES_VERSIONS[@]}"; do
    read -r hyperkube etcd pause dns image < <(jq -r --arg version "${version%=*}" \
      '.K8sVersionRKESystemImages[$version] // empty | [.kubernetes, .etcd, .podInfraContainer, .coredns, .alpine] | @tsv' "$METADATA") ||
      fail "$METADATA does not have version ${version%=*}"
    [[ $etcd == *:v3.4.* ]] && etcd_root=bookworm || etcd_root=base
    etcd_layer=$(cache_layer "etcd-$etcd_root" stage_layer stage_etcd "$etcd_root")
    kubernetes_layer=$(cache_layer "kubernetes-${version#*=}" stage_layer stage_kubernetes "${version#*=}")
    publish_image "$hyperkube" '' "$base" "$kubernetes_layer" "$wrappers"
    publish_image "$etcd" '' "$etcd_layer"
    publish_image "$image" "$tools_config" "$tools"
    publish_image "$pause" '"Entrypoint": ["/bin/sh", "-c", "trap exit TERM; sleep 2147483647 & wait"]' "$busybox" >/dev/null
    publish_image "$dns" '"Entrypoint": ["/coredns"]' "$coredns" >/dev/null
  done
  publish_image lab/busybox:1 '"Cmd": ["/bin/sh"]' "$busybox" >/dev/null
  # Helper containers use the tools image of the default version or a newer one, whatever the cluster's version.
  for image in $(jq -r '[.K8sVersionRKESystemImages[].alpine | select(test("v0.1.1[0-9]{2}$"))] | unique[]' "$METADATA"); do
    publish_image "$image" "$tools_config" "$tools"
  done
}
