# Settings and functions that the lab's scripts share. Source this file.
set -euo pipefail
shopt -s inherit_errexit

SOURCE_DIR=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
LAB_DIR=$(realpath -m "${LAB_DIR:-${TMPDIR:-/tmp}/rke-lab}")
CACHE_DIR=$LAB_DIR/cache
METADATA=$CACHE_DIR/metadata.json
export LAB_DIR

fail() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# wait_until COMMAND...: polls until COMMAND succeeds, for at most TIMEOUT_SECONDS.
wait_until() {
  local timeout=${TIMEOUT_SECONDS:-120}
  local deadline=$((SECONDS + timeout))
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || fail "timed out after $timeout s waiting for: $*"
    sleep "${POLL_SECONDS:-0.1}"
  done
}

# run_concurrently FUNCTION ARGUMENT...: calls FUNCTION once per argument, and fails if any call fails.
run_concurrently() {
  local function=$1 argument pid pids=() status=0
  for argument in "${@:2}"; do
    "$function" "$argument" &
    pids+=($!)
  done
  for pid in "${pids[@]}"; do wait "$pid" || status=$?; done
  return "$status"
}

# Installs the Debian packages that are missing from this machine.
install_packages() {
  [[ $(dpkg-query -Wf '${db:Status-Status}\n' "$@" 2>/dev/null | grep -cx installed) != "$#" ]] || return 0
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@" >/dev/null
}

# install_conda_packages NAME SPEC...: installs conda-forge packages once, in $CACHE_DIR/conda/NAME.
install_conda_packages() {
  local prefix=$CACHE_DIR/conda/$1
  [[ ! -e $prefix/.complete ]] || return 0
  rm -rf "$prefix"
  micromamba create -y -q --no-deps -p "$prefix" -c conda-forge "${@:2}" >/dev/null
  touch "$prefix/.complete"
}

install_kubernetes() {
  install_conda_packages "kubernetes-$1" kubernetes-{server,node,client}="$1"
}

# Writes Rancher's Kubernetes metadata to $METADATA, from SHARED_DIR if it has a copy, or else by download.
install_metadata() {
  local archive=${SHARED_DIR:-$SOURCE_DIR/../../shared}/rke/metadata.json.xz
  mkdir -p "$CACHE_DIR"
  if [[ -e $archive ]]; then
    xz -dc "$archive" >"$METADATA.part"
  elif [[ -e $METADATA ]]; then
    return
  else
    curl -fsSL -o "$METADATA.part" "${RANCHER_METADATA_URL:-https://releases.rancher.com/kontainer-driver-metadata/release-v2.11/data.json}"
  fi
  mv "$METADATA.part" "$METADATA"
}

# Sets the variables of the profile named $1.
load_profile() {
  [[ -f $SOURCE_DIR/profiles/$1 ]] || fail "unknown profile '$1'; expected one of: $(ls "$SOURCE_DIR/profiles" | xargs)"
  source "$SOURCE_DIR/profiles/$1"
  PROFILE_DIR=$CACHE_DIR/profiles/$1
}
