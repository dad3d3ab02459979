# Sourced by compare-terraform and compare-rancherctl. Parses their arguments, and enters an initialized work directory.
set -euo pipefail
[[ $# == [45] ]] || { echo "usage: $0 PROGRAM TOFU PLUGINS CONFIG [ROUNDS]" >&2; exit 2; }
program=$(realpath "$1") tofu=$(realpath "$2") plugins=$(realpath "$3") config=$(realpath "$4") rounds=${5:-3}
work_directory=$(mktemp -d)
trap 'rm -rf "$work_directory"' EXIT
cd "$work_directory"
cp "$config" main.tf
"$tofu" init -plugin-dir="$plugins" >/dev/null

# Prints the tool, the step, the seconds that the command took, and the load average when it started.
time_step() {
  local TIMEFORMAT
  TIMEFORMAT="$1	$2	%R	load $(cut -d ' ' -f 1 /proc/loadavg)"
  shift 2
  time "$@" >log 2>&1 || { cat log >&2; exit 1; }
  # Lets the server's controllers finish, so that a step's time does not include the previous step's work.
  sleep 5
}
