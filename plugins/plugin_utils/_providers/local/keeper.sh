# shellcheck shell=sh
# Usage: keeper.sh NAME HOSTNAME [PORT,BRIDGE,MAC,MTU]...
# Boots a machine, and boots it again whenever it reboots. Runs in the machine's folder, in the machine's cgroup and in
# a mount namespace of its own, so that no mount shows on the host or outlives the machine.
set -eu
umask 022
name=$1 hostname=$2
shift 2

# On a hybrid host, show nspawn and the machine only the v2 tree.
[ -e /sys/fs/cgroup/cgroup.controllers ] || mount --bind /sys/fs/cgroup/unified /sys/fs/cgroup
cgroup=/sys/fs/cgroup$(sed -n 's|^0::\(.*\)/keeper$|\1|p' /proc/self/cgroup)
# shellcheck disable=SC2013  # one line of words
for controller in $(cat "$cgroup/cgroup.controllers"); do
  echo "+$controller" >"$cgroup/cgroup.subtree_control" || true
done

mount -t tmpfs tmpfs /run
mount -t overlay overlay -o lowerdir=image,upperdir=disk/changes,workdir=disk/work disk/root
# A container runtime cannot stack its overlays on ours, so its storage comes straight from the host's disk.
for volume in disk/volumes/*; do
  target=disk/root/$(basename "$volume" | tr - /)
  mkdir -p "$target"
  mount --bind "$volume" "$target"
done

# The links are made here, not by nspawn, to give each its bridge, MAC address and MTU before the first packet.
plug_in() {
  ip netns add machine
  index=0
  for nic; do
    IFS=, read -r port bridge mac mtu <<END
$nic
END
    ip link add "$port" mtu "$mtu" type veth peer name "eth$index" address "$mac" mtu "$mtu" netns machine
    ip link set "$port" master "$bridge" up
    index=$((index + 1))
  done
}

unplug() {
  for nic; do ip link delete "${nic%%,*}" 2>/dev/null || true; done
  ip netns delete machine
}

boot() (
  mkdir "$cgroup/machine"
  echo 0 >"$cgroup/machine/cgroup.procs"
  export SYSTEMD_NSPAWN_UNIFIED_HIERARCHY=1 SYSTEMD_NSPAWN_API_VFS_WRITABLE=network
  exec nsenter --net=/run/netns/machine systemd-nspawn --quiet --boot --directory=disk/root \
    --machine="$name" --hostname="$hostname" --register=no --keep-unit --settings=no \
    --console=read-only --resolv-conf=off --timezone=off --link-journal=no \
    --capability=CAP_NET_ADMIN,CAP_IPC_LOCK --system-call-filter='@keyring bpf'
)

REBOOT=133
status=$REBOOT
while [ $status = $REBOOT ]; do
  plug_in "$@"
  status=0
  boot || status=$?
  unplug "$@"
  find "$cgroup/machine" -depth -type d -delete
done
echo "systemd-nspawn ended with status $status"
