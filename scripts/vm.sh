#!/usr/bin/env bash
# Runs a command in an emulated machine with one of Debian's kernels. See usage() below.
set -euo pipefail
tree=$(dirname "$(dirname "$(readlink -f "$0")")")

usage() {
  cat >&2 <<END
Usage: $0 [OPTION...] ARCH COMMAND [ARGUMENT...]
Boots Debian 12 for ARCH (arm64 or amd64) under qemu, runs COMMAND in this tree, and ends with its status.
The tree is shared, at the same path. All else that COMMAND writes is lost, and there is no network.
  --user               run COMMAND as an ordinary user, who cannot write to the tree
  --sysctl NAME=VALUE  set it first, as in kernel.yama.ptrace_scope=1
  --kernel RELEASE[:FLAVOUR]  boot another release's kernel: bullseye, or trixie:arm64-16k for pages of 16 KiB
  --cpu MODEL          qemu's model. On arm64, the default has SVE and signs return addresses
  --cpus COUNT         the default is 2
END
  exit 2
}

# A disk with the root. Packages were only unpacked, so this does the little that their scripts would have.
make_disk() {
  printf '%s\n' root:x:0:0::/root:/bin/bash tester:x:1000:1000::/tmp:/bin/bash nobody:x:65534:65534::/:/bin/false >"$root/etc/passwd"
  printf '%s\n' root:x:0: tester:x:1000: nogroup:x:65534: >"$root/etc/group"
  echo '127.0.0.1 localhost' >"$root/etc/hosts"
  ln -sf mawk "$root/usr/bin/awk"
  ln -sfr "$root"/usr/lib/jvm/java-17-*/bin/java "$root/usr/bin/java"
  mke2fs -q -F -t ext4 -O ^has_journal -d "$root" "$root.part" 8G >/dev/null
  mv "$root.part" "$root.disk"
}

# Prints a module's path after those of the modules that it needs. One that is built in has none.
with_dependencies() {
  local file needed
  file=$(grep -m1 -E "/${1//[-_]/[-_]}\.ko" <<<"$modules") || return 0
  for needed in $(xzcat -f "$file" | tr '\0' '\n' | sed -n 's/^depends=//p' | tr , ' '); do with_dependencies "$needed"; done
  echo "$file"
}

make_initrd() {
  local modules file turn name
  modules=$(find "$kernel_root/usr/lib/modules" -name '*.ko*')
  mkdir -p "$work/initrd/modules"
  for name in virtio_pci virtio_blk crc32c_generic ext4 9pnet_virtio 9p; do with_dependencies "$name"; done |
    awk '!seen[$0]++ { print NR + 100, $0 }' | while read -r turn file; do xzcat -f "$file" >"$work/initrd/modules/$turn.ko"; done
  cp "$root/bin/busybox" "$work/initrd"
  install /dev/stdin "$work/initrd/init" <<END
#!/busybox sh
for module in /modules/*; do /busybox insmod \$module; done
/busybox mkdir -p /dev /root
/busybox mount -t devtmpfs dev /dev
/busybox mount -t ext4 /dev/vda /root
/busybox cp /start /root
exec /busybox switch_root /root /start
END
  local as=()
  if $as_user; then as=(setpriv --reuid=tester --regid=tester --init-groups); fi
  install /dev/stdin "$work/initrd/start" <<END
#!/bin/bash
export PATH=/usr/sbin:/usr/bin HOME=/tmp
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t cgroup2 cgroup /sys/fs/cgroup
mount -t devtmpfs dev /dev
mkdir -p /dev/pts /dev/shm ${tree@Q}
mount -t devpts -o ptmxmode=666 pts /dev/pts
mount -t tmpfs shm /dev/shm
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin; ln -s fd/1 /dev/stdout; ln -s fd/2 /dev/stderr
mount -t 9p -o trans=virtio,cache=loose,msize=512000 tree ${tree@Q}
ip link set lo up
stty -onlcr
for setting in ${settings[*]@Q}; do sysctl -qw "\$setting"; done
cd ${tree@Q} && ${as[*]} ${*@Q} </dev/null
echo "$last_words \$?"
sync
busybox reboot -f
END
  (cd "$work/initrd" && find . | cpio --quiet -o -H newc) >"$work/initrd.cpio"
}

((EUID == 0)) || exec sudo "$0" "$@"
as_user=false settings=() kernel='' cpu='' cpus=2 last_words='The command ended with status'
while [[ ${1:-} == -* ]]; do
  case $1 in
    --user) as_user=true ;;
    --sysctl) settings+=("${2:?--sysctl needs NAME=VALUE}") && shift ;;
    --kernel) kernel=${2:?--kernel needs a release} && shift ;;
    --cpu) cpu=${2:?--cpu needs a model} && shift ;;
    --cpus) cpus=${2:?--cpus needs a count} && shift ;;
    *) usage ;;
  esac
  shift
done
(($# >= 2)) || usage
arch=$1
shift
case $arch in
  # The standard algorithm for signatures is slow to emulate.
  arm64) package=qemu-system-arm console=ttyAMA0 qemu=(qemu-system-aarch64 -M virt -cpu "${cpu:-max,pauth-impdef=on,sve512=on}") ;;
  amd64) package=qemu-system-x86 console=ttyS0 qemu=(qemu-system-x86_64 -M q35 -cpu "${cpu:-max}") ;;
  *) usage ;;
esac

"$tree/scripts/install-packages.sh" "$package" cpio e2fsprogs xz-utils
root=$("$tree/scripts/foreign-root.sh" "$arch" bookworm)
kernel_root=$root
if [[ -n $kernel ]]; then
  [[ $kernel == *:* ]] || kernel+=:$arch
  kernel_root=$("$tree/scripts/foreign-root.sh" "$arch" "${kernel%:*}" "linux-image-${kernel#*:}")
fi
[[ -e $root.disk ]] || make_disk
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
make_initrd "$@"

"${qemu[@]}" -accel tcg -smp "$cpus" -m 3G -nodefaults -display none -no-reboot -serial stdio \
  -kernel "$kernel_root"/boot/vmlinuz-* -initrd "$work/initrd.cpio" \
  -append "console=$console quiet loglevel=1 panic=-1 cryptomgr.notests mitigations=off init_on_alloc=0" \
  -drive "file=$root.disk,format=raw,if=virtio,snapshot=on" \
  -virtfs "local,path=$tree,mount_tag=tree,security_model=none,multidevs=remap" </dev/null | tee "$work/console"
status=$(sed -n "s/.*$last_words \([0-9]*\).*/\1/p" "$work/console" | tail -1)
exit "${status:-1}"
