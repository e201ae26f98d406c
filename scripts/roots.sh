# shellcheck shell=bash
# Debian systems in folders under build/roots, for what must not touch this machine's packages.
# Sourced by ./dev.

# need_root NAME SUITE [PACKAGES, with commas]
need_root() {
  local root=build/roots/$1
  [[ -f $root/ready ]] && return
  need_packages debootstrap debian-archive-keyring
  echo "Making $root"
  as_root rm -rf "$root"
  mkdir -p build/roots/downloads
  as_root debootstrap --variant=minbase --cache-dir="$PWD/build/roots/downloads" \
    --include="ca-certificates${3:+,$3}" "$2" "$root" >"$root.log" || { tail "$root.log" && false; }
  as_root touch "$root/ready"
}

# in_root NAME COMMAND...: runs it with the project at /source. Its mounts end with it.
in_root() {
  # shellcheck disable=SC2016
  as_root unshare --mount --pid --fork bash -ec '
    mkdir -p "$0/source"
    mount --bind . "$0/source"
    mount --rbind /dev "$0/dev"
    mount -t proc proc "$0/proc"
    cp /etc/resolv.conf "$0/etc/"
    exec chroot "$0" env -i -C /source PATH=/usr/sbin:/usr/bin HOME=/root "$@"' "build/roots/$1" "${@:2}"
}

# For `./dev prove`: a system with systemd, and with all that the last release's package needs
# waiting in apt's cache. Debian 13 takes those libraries from 12, as a box that was upgraded has.
need_gateway_root() {
  local name=$1 suite=$2
  need_root "$name" "$suite" systemd,systemd-sysv,dbus
  # shellcheck disable=SC2016
  in_root "$name" sh -ec '
    [ -f /fetched ] && exit
    [ "$0" = bookworm ] || sed "s/$0/bookworm/" /etc/apt/sources.list >/etc/apt/sources.list.d/12.list
    apt-get update -qq
    apt-get install -y -qq --no-install-recommends --download-only ./build/last-release/build/package/*.deb
    touch /fetched' "$suite"
}

# The packages of release 0.2.0, built as that release built them.
need_last_release() {
  compgen -G 'build/last-release/build/package/*.deb' >/dev/null && return
  mkdir -p build/last-release
  git archive c3331fb | tar -x -C build/last-release
  build/last-release/dev package
}
