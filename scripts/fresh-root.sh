#!/usr/bin/env bash
# Runs a command on a minimal Debian, in a copy of this tree. See usage() below.
set -euo pipefail
script=$(readlink -f "$0")
tree=$(dirname "$(dirname "$script")")
user_id=1000

usage() {
  cat >&2 <<END
Usage: $0 [OPTION...] RELEASE COMMAND [ARGUMENT...]
Makes a minimal root of Debian RELEASE (11, 12, 13 or a code name), and runs COMMAND in it, in a copy of this tree.
  --user       run COMMAND as an ordinary user, who may use sudo
  --keep DIR   keep the root in DIR, and use the one that is there
  --bind DIR   share this machine's DIR with the root, at the same path
END
  exit 2
}

# The mirror that this machine gets its own release from. Where that is not Debian's, debootstrap's default serves.
mirror() {
  local ID VERSION_CODENAME
  eval "$(grep -E '^(ID|VERSION_CODENAME)=' /etc/os-release)"
  [[ $ID == debian ]] || return 0
  # shellcheck disable=SC2016  # apt expands it.
  apt-get indextargets --no-release-info --format '$(REPO_URI)' "Release: $VERSION_CODENAME" 'Component: main' | sed -n 1p
}

make_root() {
  local url
  url=$(mirror)
  "$tree/scripts/install-packages.sh" debootstrap
  echo "Making a minimal Debian $release in $root" >&2
  debootstrap --variant=minbase "$release" "$root" ${url:+"$url"} >/dev/null ||
    { tail "$root/debootstrap/debootstrap.log" >&2 && exit 1; }
  printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$root/usr/sbin/policy-rc.d"  # Packages start no services.
  echo force-unsafe-io >"$root/etc/dpkg/dpkg.cfg.d/throwaway"
  apt-config dump | { grep -iE '^Acquire::https?::Proxy' || true; } >"$root/etc/apt/apt.conf.d/proxy"
  for path in /etc/hosts /etc/resolv.conf /etc/ssl/certs/ca-certificates.crt /usr/local/share/ca-certificates; do
    [[ ! -e $path ]] || cp --recursive --dereference --parents --remove-destination "$path" "$root"
  done
  useradd --root "$root" --uid "$user_id" --create-home tester
  touch "$root/.complete"
}

# All but what .gitignore names: a tree that was unpacked from an archive has no git to ask. The copy has the tree's own
# path, so that a compiler's cache can serve both. In a root that was kept, its builds stay.
copy_tree() {
  mkdir -p "$root$tree"
  find "$root$tree" -mindepth 1 -maxdepth 1 ! -name 'build*' -exec rm -rf --one-file-system {} +
  tar -C "$tree" --anchored --exclude='./build*' --exclude=./.git --no-anchored --exclude=node_modules -c . |
    tar -C "$root$tree" -x --no-same-owner
  if $as_user; then chown -R "$user_id:$user_id" "$root$tree"; fi
}

# Runs as the first process of new mount and PID namespaces, so no mount and no process outlasts it.
# chroot would not do: the kernel gives no user namespace to a process under it, and some tests make one.
enter_root() {
  mount --bind "$root" "$root"
  mount -t proc proc "$root/proc"
  for path in /dev /sys "${binds[@]}"; do
    mkdir -p "$root$path"
    mount --rbind "$path" "$root$path"
  done
  cd "$root"
  pivot_root . .
  export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
  hash -r
  umount --lazy .
  cd "$tree"

  local as=() home=/root
  if $as_user; then
    scripts/install-packages.sh sudo
    echo 'tester ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/tester
    chmod o+x /root  # The tree may lie there.
    as=(setpriv --reuid=tester --regid=tester --init-groups) home=/home/tester
  fi
  mapfile -t proxies < <(env | grep -iE '^(https?|no)_proxy=')
  # Not by exec: the first process has to reap orphans, and the shell does.
  "${as[@]}" env -i PATH="$PATH" HOME="$home" TERM="${TERM:-dumb}" "${proxies[@]}" "$@"
}

((EUID == 0)) || exec sudo "$script" "$@"
arguments=("$@")
as_user=false root='' binds=()
while [[ ${1:-} == -* ]]; do
  case $1 in
    --user) as_user=true ;;
    --keep) root=$(realpath -m "${2:?--keep needs a directory}") && shift ;;
    --bind) binds+=("$(realpath -e "${2:?--bind needs a directory}")") && shift ;;
    *) usage ;;
  esac
  shift
done
(($# >= 2)) || usage
case $1 in
  11) release=bullseye ;;
  12) release=bookworm ;;
  13) release=trixie ;;
  *) release=$1 ;;
esac
shift

if (($$ != 1)); then
  if [[ -z $root ]]; then
    root=$(mktemp -d "${TMPDIR:-/var/tmp}/fresh-root.XXXXXX")
    trap 'rm -rf --one-file-system "$root"' EXIT
    chmod 755 "$root"
  fi
  status=0
  unshare --mount --pid --kill-child --mount-proc "$script" --keep "$root" "${arguments[@]}" || status=$?
  exit "$status"
fi
if [[ ! -e $root/.complete ]]; then
  [[ -z $(ls -A "$root" 2>/dev/null) ]] || { echo "$root is neither empty nor a root that this script made" >&2 && exit 1; }
  make_root
elif ! grep -qx "VERSION_CODENAME=$release" "$root/usr/lib/os-release"; then
  echo "$root holds another release than $release" >&2 && exit 1
fi
copy_tree
enter_root "$@"
