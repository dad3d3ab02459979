#!/bin/sh
# Replaces the rke-tools entrypoint. The host's containerd listens on the cri-dockerd socket.
# The real entrypoint sleeps 10 s for cri-dockerd before it starts the kubelet, so this one does too.
[ "$1/${RKE_KUBELET_CRIDOCKERD:-}" != kubelet/true ] || sleep 10
exec "$@"
