# shellcheck shell=sh
# Usage: enter-cgroup.sh CGROUP COMMAND...
# The command runs in a leaf, because a cgroup that holds processes cannot pass controllers down.
set -eu
mkdir -p "$1/keeper"
echo $$ >"$1/keeper/cgroup.procs"
shift
exec "$@"
