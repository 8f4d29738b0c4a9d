#!/bin/sh
# Mounts Longhorn's data disk, and formats it first if it is blank.
# Usage: longhorn-disk.sh FOLDER DEVICE...   The first device that exists is taken; each may be a pattern.
set -eu
folder=$1
shift
mountpoint --quiet "$folder" && exit

first_device() {
    # Unquoted, so that patterns expand.
    # shellcheck disable=SC2048
    for candidate in $*; do
        if [ -b "$candidate" ]; then echo "$candidate" && return; fi
    done
    return 1
}

waited=0
until device=$(first_device "$@"); do
    [ $((waited += 1)) -le 60 ] || { echo "No disk has appeared at $*." >&2 && exit 1; }
    sleep 1
done

mkdir -p "$folder"
if [ -n "$(ls -A "$folder")" ]; then
    echo "$folder has data, which $device would hide. Evict this node's replicas and empty the folder first." >&2
    exit 1
fi
# wipefs only lists here: file systems, partition tables, RAID and LVM members alike.
signatures=$(wipefs --no-act "$device")
[ -n "$signatures" ] || mkfs.ext4 -q -L longhorn "$device"
mount "$device" "$folder"
