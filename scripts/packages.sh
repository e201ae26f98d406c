# shellcheck shell=bash disable=SC2034
# What each job needs, and how to install it. Sourced by ./dev. The names are those of Debian 12
# and 13 and Ubuntu 24.04; where they differ, either side of a | will do.

build_tools=(
  g++ cmake ninja-build ccache mold pkg-config ca-certificates tzdata
  flatbuffers-compiler protobuf-compiler protobuf-compiler-grpc libcli11-dev nlohmann-json3-dev
)
libraries=(
  libabsl-dev libavro-dev libbenchmark-dev 'libboost1.81-dev|libboost1.83-dev' libcurl4-openssl-dev
  libflatbuffers-dev libfmt-dev libgmock-dev libgrpc++-dev libgtest-dev libpq-dev libpqxx-dev
  libprotobuf-dev libpugixml-dev libqpid-proton11-dev librocksdb-dev libsimdjson-dev libsnappy-dev
  libspdlog-dev libssl-dev libsystemd-dev libtomlplusplus-dev libzstd-dev prometheus-cpp-dev zlib1g-dev
)
demo_packages=(mosquitto-clients postgresql python3 curl)
test_packages=("${demo_packages[@]}" mosquitto 'chromium|chromium-browser' collectd-core groff-base
  'libcurl3-gnutls|libcurl3t64-gnutls' libfaketime libyajl2 openssl pgbouncer python3-venv systemd
  logrotate tinyproxy-bin)
# For syslog-ng, which is only unpacked.
test_packages+=('libglib2.0-0|libglib2.0-0t64' 'libivykis0|libivykis0t64' libjson-c5 libnet1
  libwrap0)
lint_packages=(clang-format-19 flake8 mypy shellcheck)

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

need_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian, so install the likes of these yourself: $*" >&2
    return
  fi
  local package names missing=()
  for package in "$@"; do
    IFS='|' read -ra names <<<"$package"
    [[ $(dpkg-query -W -f='<${db:Status-Status}>' "${names[@]}" 2>/dev/null) == *'<installed>'* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  echo "Installing ${missing[*]}"
  as_root apt-get update -qq &&
    as_root env DEBIAN_FRONTEND=noninteractive \
      apt-get satisfy -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# 22 leaves system headers unchecked, and so takes a third of the time. Only Debian's security
# archive has it.
need_clang_tidy() {
  need_packages clang-tidy-22 2>/dev/null || need_packages clang-tidy-19
}

# Some of these take the place of the machine's own.
need_arm64_packages() {
  [[ $(dpkg --print-foreign-architectures) == *arm64* ]] || as_root dpkg --add-architecture arm64
  local foreign=("${libraries[@]//|/:arm64|}")
  need_packages "${build_tools[@]}" g++-aarch64-linux-gnu pkgconf:arm64 qemu-user-static \
    "${foreign[@]/%/:arm64}"
}

# Debian 12 has no open62541, so this builds Debian 13's source package into FOLDER, as a static
# library. apt checks the archive's signature, with package lists of its own.
# need_open62541 FOLDER [CMAKE ARGS]
need_open62541() {
  command -v apt-get >/dev/null || return 0
  [[ -f $1/version ]] && return
  [[ -n $(apt-cache pkgnames debootstrap) ]] || as_root apt-get update -qq
  if [[ -n $(apt-cache pkgnames libopen62541-1.4-dev) ]]; then
    need_packages libopen62541-1.4-dev
    return
  fi
  need_packages dpkg-dev debian-archive-keyring python3
  echo "Building open62541"
  local work=$PWD/$1/work mirror
  # shellcheck disable=SC2016
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
  rm -rf "$work"
  mkdir -p "$work/lists/partial" "$work/none"
  echo "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >"$work/sources.list"
  local apt=(apt-get -qq -o "Dir::Etc::SourceList=$work/sources.list" -o "Dir::Etc::SourceParts=$work/none"
    -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o APT::Sandbox::User="$(id -un)")
  (cd "$work" && "${apt[@]}" update && "${apt[@]}" source open62541 >/dev/null)
  cmake -S "$work"/open62541-*/ -B "$work/build" -G Ninja --log-level=ERROR -Wno-dev "${@:2}" \
    -DCMAKE_INSTALL_PREFIX="$PWD/$1" -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_INTERPROCEDURAL_OPTIMIZATION=OFF -DCMAKE_POSITION_INDEPENDENT_CODE=ON \
    -DUA_ENABLE_ENCRYPTION=OPENSSL -DUA_NAMESPACE_ZERO=REDUCED -DUA_ENABLE_PUBSUB=OFF \
    -DUA_ENABLE_PUBSUB_INFORMATIONMODEL=OFF -DUA_FORCE_WERROR=OFF
  cmake --build "$work/build" --parallel "$(nproc)" --target install >"$work/build.log" ||
    { tail -n 30 "$work/build.log" && return 1; }
  cp "$work"/open62541-*/debian/copyright "$1/copyright"
  dpkg-parsechangelog -l "$work"/open62541-*/debian/changelog -S Version >"$1/version"
}

need_node_modules() {
  command -v npm >/dev/null || need_packages nodejs npm || return
  cmp -s package-lock.json node_modules/installed.json && return
  npm ci --ignore-scripts --no-audit --no-fund --loglevel=error &&
    cp package-lock.json node_modules/installed.json
}

# need_venv FOLDER REQUIREMENTS
need_venv() {
  cmp -s "$2" "$1/installed.txt" && return
  python3 -m venv "$1" &&
    "$1/bin/pip" install --quiet --disable-pip-version-check -r "$2" &&
    cp "$2" "$1/installed.txt"
}

# Delta's Python package does not contain its Java half.
need_spark() {
  need_packages "${demo_packages[@]}" python3-venv
  command -v mvn >/dev/null || need_packages default-jre-headless maven
  need_venv build/spark tests/conformance/spark_requirements.txt
  local version artifact
  version=$(sed -n 's/^delta-spark==//p' tests/conformance/spark_requirements.txt)
  for artifact in delta-spark_2.13 delta-storage; do
    [[ -f build/spark/jars/$artifact-$version.jar ]] ||
      mvn --quiet dependency:copy -Dartifact="io.delta:$artifact:$version" -DoutputDirectory=build/spark/jars
  done
}

# need_unpacked FOLDER PACKAGES: for packages whose installation would start a server, or take the
# place of the machine's own.
need_unpacked() {
  [[ -f build/tools/$1/unpacked ]] && return
  mkdir -p "build/tools/$1"
  (
    cd "build/tools/$1" || exit
    apt-get download -qq "${@:2}" 2>/dev/null || { as_root apt-get update -qq && apt-get download -qq "${@:2}"; } || exit
    for file in *.deb; do dpkg-deb -x "$file" . && rm "$file" || exit; done
    touch unpacked
  )
}

# need_conda FOLDER PACKAGES: for programs that Debian does not have.
need_conda() {
  [[ -d build/tools/$1/bin ]] ||
    micromamba create --yes --quiet --prefix "$PWD/build/tools/$1" --channel conda-forge "${@:2}" >/dev/null
}

need_helm() { need_conda helm kubernetes-helm; }

# Without a vendor's package its tests are skipped, or under CI fail; the rest still run.
need_test_tools() {
  need_packages "${test_packages[@]}"
  need_unpacked prometheus "$(apt-cache pkgnames promtool | grep -x promtool || echo prometheus)"
  need_unpacked syslog-ng syslog-ng-core syslog-ng-mod-http
  # Only Debian 12's syslog-ng needs it, and later systems do not have it.
  [[ -z $(apt-cache pkgnames libpcre3) ]] || need_packages libpcre3

  need_helm || echo "Could not install Helm." >&2
  need_node_modules || echo "Could not install the npm packages." >&2
  need_venv build/venv tests/conformance/requirements.txt || echo "Could not install the Zerobus SDK." >&2
}
