#!/bin/sh
# usage: bootstrap.sh FOLDER check SHA256 NAMED [INTERPRETER...]   exits 3 where Python has to be installed
#        bootstrap.sh FOLDER install SHA256 NAMED ARCHIVE
# NAMED is the host's ansible_python_interpreter, or empty.
set -eu
folder=$1 verb=$2 checksum=$3 named=$4
shift 4

fail() { echo "$*" >&2; exit 1; }
is_usable() { "$1" -c 'import sys, ssl, zlib; sys.exit(sys.version_info < (3, 9))' </dev/null; }

if [ "$verb" = check ]; then
    if [ -d "$folder" ]; then
        [ "$(cat "$folder/.sha256")" = "$checksum" ] && command -v "${named:-sh}" >/dev/null && exit 0
    else
        for interpreter in ${named:+"$named"} "$@"; do
            is_usable "$interpreter" 2>/dev/null && exit 0
        done
    fi
    exit 3
fi

found=$(sha256sum <"$1" | cut -d' ' -f1)
[ "$found" = "$checksum" ] || fail "its checksum is $found, and k3s_python_checksum is $checksum."
umask 022
draft=$folder.new
trap 'rm -rf "$draft"' EXIT
rm -rf "$draft"
mkdir -p "$draft"
tar -x -o -f "$1" -C "$draft"
top=
for candidate in "$draft" "$draft"/* "$draft"/*/install; do
    [ -x "$candidate/bin/python3" ] && top=$candidate && break
done
[ -n "$top" ] || fail "it holds no bin/python3."
is_usable "$top/bin/python3" || fail "its Python does not run on this $(uname -m) host, or is older than 3.9."
echo "$checksum" >"$top/.sha256"
chmod 755 "$top"
rm -rf "$folder"
mv "$top" "$folder"
case $named in /*)
    [ -e "$named" ] || { mkdir -p "${named%/*}" && ln -sf "$folder/bin/python3" "$named"; } ;;
esac
