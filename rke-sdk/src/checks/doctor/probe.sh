# Prints facts about the host whose root is mounted at /host, one on each line. It writes no file.
# $1 lists kernel modules, separated by spaces. The other arguments are directories of the host.

# Prints the deepest existing ancestor of the host's path $1, and fails if that is not $1 itself.
# An absolute symlink must be resolved below /host.
resolve_path() (
  IFS=/ path=
  set -f
  for name in $1; do
    next=$path/$name
    for _ in 1 2 3 4 5 6 7 8; do
      target=$(readlink "/host$next") || break
      case $target in /*) next=$target ;; *) next=${next%/*}/$target ;; esac
    done
    [ -e "/host$next" ] || break
    path=$next
  done
  echo "/host$path"
  [ "$path" = "$next" ]
)

index=$(resolve_path "/lib/modules/$(uname -r)")
for module in $1; do
  if [ -d "/sys/module/$module" ] || grep -qs "/$module\.ko" "$index/modules.builtin"; then status=loaded
  elif grep -qs "/$module\.ko[^ ]*:" "$index/modules.dep"; then status=available
  elif [ -e "$index/modules.dep" ]; then status=missing
  else continue
  fi
  echo "module $module $status"
done
shift

for directory; do
  path=$(resolve_path "$directory") || echo "absent $directory"
  echo "disk $(stat -c %d "$path") $(stat -f -c '%S %b %a %c %d' "$path") $directory"
done
for setting in net/ipv4/ip_forward net/bridge/bridge-nf-call-iptables; do
  [ ! -e "/proc/sys/$setting" ] || echo "sysctl $setting $(cat "/proc/sys/$setting")"
done
if [ -e /host/sys/fs/cgroup/cgroup.controllers ]; then
  echo "cgroup2 $(cat /host/sys/fs/cgroup/cgroup.controllers)"
else
  awk '$3 == "cgroup" && $2 ~ "^/host/sys/" { gsub(",", " ", $4); print "cgroup1", $4 }' /proc/mounts
fi
awk 'NR > 1 { print "swap", $1 }' /host/proc/swaps 2>/dev/null
cat /proc/net/tcp /proc/net/tcp6 2>/dev/null | awk '$4 == "0A" { sub(".*:", "", $2); print "listen", $2 }'
echo end
