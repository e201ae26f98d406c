"""Runs the packages on systems other than the one that built them. All run by default.

  empty     the bundle in a root that has nothing else but /proc, /dev and its resolver's address
  debian12  the .deb under systemd: an upgrade from the last release with a backlog, removal,
            and a serial port
  debian13  the same
  redhat    the .rpm, where the CA bundle is at Red Hat's path alone
  image     the OCI image, as its own user
  arm64     that archive in an empty root, under qemu-user
  helm      the chart, against a real kube-apiserver

Each but the last reads a hub, a queue and a broker over TLS and by host name, with a charset and a
time zone, through an outage and a kill.
"""
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

from boxes import DEBIAN_BUNDLE, BootedBox, Box, run
from chart import prove_chart
from from_afar import expect_a_command_from_afar_to_run
from harness import ROOT, Failure, wait_for
from serial_port import expect_the_service_to_open_serial_ports
from services import SOURCES, Services, expect

BUILD = ROOT / "build"
MACHINE = os.uname().machine
CONFIG = "etc/forebay/forebay.toml"
# An odd place, since the folder must run wherever it is unpacked.
UNPACKED = "/opt/a b:c"
# Release 0.2.0 takes a token without TLS on an open address, and later ones do not.
ONLY_FOR_THE_LAST_RELEASE = """\
[sources.web]
type = "http"
listen = "0.0.0.0:8080"
token = "0123456789abcdef"
table = "main.ingest.web"
"""


def newest(pattern):
    return max(BUILD.glob(f"package/{pattern}"), key=os.path.getmtime)


def empty_box(services, root):
    """Its mounts end with each command."""
    for folder in ("proc", "dev"):
        (root / folder).mkdir()
    enter = ("unshare", "--mount", "sh", "-ec", 'mount --rbind /dev "$0/dev"; '
             'mount -t proc proc "$0/proc"; exec env -i /usr/sbin/chroot "$0" "$@"', root)
    box = Box(services, root, enter, (f"{UNPACKED}/bin/forebay",))
    services.configure_box(box)
    return box


def expect_no_trust(services, box, words):
    findings = box.forebay("check", "--json", check=False).stdout.splitlines()
    box.start()
    for part in ("lakebase", *(f"source {source}" for source in SOURCES)):
        wait_for(f"{part} to say: {words}", lambda: any(
            part in line and words in line for line in box.messages().splitlines()))
    expect(any("workspace" in line and words in line for line in findings),
           f"check does not say {words} of the workspace: {findings}")
    box.kill()


def prove_empty(services, root):
    shutil.copytree(BUILD / "release/bundle", root / UNPACKED[1:])
    box = empty_box(services, root)
    expect_no_trust(services, box, "no CA bundle")
    box.write(DEBIAN_BUNDLE, (BUILD / "release/image" / DEBIAN_BUNDLE).read_text())
    expect_no_trust(services, box, "ca_file")
    box.trust()
    services.do_main_job(box)
    expect_a_command_from_afar_to_run(services, box, CONFIG)


def prove_arm64(services, root):
    (root / UNPACKED[1:]).mkdir(parents=True)
    run("tar", "-xf", newest("*-aarch64.tar.gz"), "-C", root / UNPACKED[1:], "--strip-components=1")
    # The launcher starts a second program, so the kernel must know whom to give it to.
    handlers = Path("/proc/sys/fs/binfmt_misc")
    run("mount", "-t", "binfmt_misc", "none", handlers)
    handler = handlers / "forebay-arm64"
    rule = Path("/usr/lib/binfmt.d/qemu-aarch64.conf").read_text().strip()
    (handlers / "register").write_text(rule.replace("qemu-aarch64:", f"{handler.name}:", 1))
    try:
        box = empty_box(services, root)
        box.trust()
        services.do_main_job(box)
    finally:
        handler.write_text("-1")


def prove_image(services, root):
    buildah = ("buildah", "--storage-driver=vfs", f"--root={root}/images", f"--runroot={root}/run")
    image = f"oci-archive:{newest(f'*-{MACHINE}.oci.tar')}"
    name = run(*buildah, "from", "--dns=127.0.0.1", image).stdout.strip()
    files = Path(run(*buildah, "mount", name).stdout.strip())
    # A volume starts as a copy of the image's folder.
    run("cp", "-a", files / "var/lib/forebay", root / "volume")
    enter = (*buildah, "run", "--isolation=chroot", f"--volume={root}/volume:/var/lib/forebay",
             name, "--")
    box = Box(services, files, enter, ("forebay",))
    expect((files / DEBIAN_BUNDLE).read_text().count("BEGIN CERT") > 100, "it has no CA bundle")
    services.configure_box(box)
    box.trust()
    services.do_main_job(box)
    expect({file.stat().st_uid for file in (root / "volume").iterdir()} == {10001},
           "it did not run as its own user")
    box.run("sh", "-c", "kill -0 $$")


def boot_copy(services, root, name):
    run("cp", "-a", f"{BUILD}/roots/{name}/.", root)
    return BootedBox(services, root)


def expect_the_last_config_to_outlive_a_typo(services, box):
    good = (box.root / CONFIG).read_text()
    box.write(CONFIG, good.replace("[wal]", "[wal"))
    box.cut_power()
    services.send()
    services.drain(box)
    expect("last config that ran" in box.forebay("status", check=False).stdout, "it does not warn")
    expect(box.forebay("run", check=False).returncode == 2, "by hand it must exit 2")
    box.write(CONFIG, good)
    box.run("systemctl", "reload", "forebay")
    wait_for("the warning to end",
             lambda: "last config" not in box.forebay("status", check=False).stdout)


def expect_a_refused_upgrade_to_be_held_back(services, box, upgrade, break_config):
    """`break_config` makes one that the new program refuses, and the service still starts on."""
    good = (box.root / CONFIG).read_text()
    box.write(CONFIG, break_config(good))
    services.build_backlog(box)
    before = box.service("MainPID")
    said = upgrade()
    expect("stays on the previous version" in said.stdout + said.stderr, f"it said: {said}")
    expect(box.service("MainPID") == before, "the service was restarted")
    box.cut_power()
    expect("forebay-previous" in box.running_program(), "the previous version did not start")
    box.write(CONFIG, good)
    box.run("systemctl", "restart", "forebay")
    expect(box.running_program() == "/usr/lib/forebay/ld.so", "the new version did not start")
    services.drain(box)


def expect_removal_to_keep_the_log(box, *remove):
    box.run(*remove)
    expect(box.service("MainPID") == "0", "the service still runs")
    left = [*box.root.glob("usr/*/forebay*"), *box.root.glob("var/lib/forebay-config")]
    expect(not left, f"it left {left}")
    expect((box.root / "var/lib/forebay/CURRENT").exists() and (box.root / CONFIG).exists(),
           "it removed the log or the config")


def prove_debian(services, root, name):
    box = boot_copy(services, root, name)
    apt = ("env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-y", "--no-install-recommends")
    shutil.copytree(BUILD / "last-release/build/package", root / "old")
    shutil.copy(newest("forebay_*_amd64.deb" if MACHINE == "x86_64" else "*_arm64.deb"),
                root / "new.deb")
    old = [f"/old/{file.name}" for file in (root / "old").iterdir()]

    def upgrade():
        said = box.run(*apt, "install", "--reinstall", "/new.deb")
        box.run(*apt, "autoremove")
        return said

    def install_last_release():
        box.run(*apt, "install", *old)
        services.configure_box(box)
        box.trust()
        # That release takes only this file's authorities on some hops, and only these on others.
        box.trust("usr/lib/ssl/cert.pem")
        box.start()

    install_last_release()
    good = (root / CONFIG).read_text()
    box.write(CONFIG, good + ONLY_FOR_THE_LAST_RELEASE)
    box.write("etc/systemd/system/forebay.service.d/override.conf",
              "[Service]\nExecStart=\nExecStart=/usr/bin/forebay run --stop-timeout 9\n")
    box.run("dpkg", "--unpack", "/new.deb")
    box.cut_power()
    expect("forebay-previous" in box.running_program(), "half an upgrade left it dark")
    box.run("dpkg", "--install", "/new.deb")
    box.run(*apt, "install", "--allow-downgrades", *old)
    expect(box.running_program() == "/usr/bin/forebay", "going back left it on another program")
    shutil.rmtree(root / "etc/systemd/system/forebay.service.d")
    box.write(CONFIG, good)
    box.run("systemctl", "daemon-reload")
    expect_a_refused_upgrade_to_be_held_back(services, box, upgrade,
                                             lambda good: good + ONLY_FOR_THE_LAST_RELEASE)
    expect_the_last_config_to_outlive_a_typo(services, box)
    services.build_backlog(box)
    before = box.service("MainPID")
    upgrade()
    expect(box.service("MainPID") not in ("0", before), "the upgrade did not restart it")
    expect(not (root / "usr/lib/forebay-previous").exists(), "it kept the previous version")
    services.drain(box)
    expect_removal_to_keep_the_log(box, *apt, "purge", "forebay")
    upgrade()
    services.do_main_job(box)
    expect_a_command_from_afar_to_run(services, box, CONFIG)
    expect_the_service_to_open_serial_ports(services, box, CONFIG)


def prove_redhat(services, root):
    box = boot_copy(services, root, "scratch")
    shutil.copy(newest(f"*.{MACHINE}.rpm"), root / "new.rpm")
    needs = box.run("rpm", "-qp", "--requires", "/new.rpm").stdout
    expect(".so" not in needs, f"it needs libraries: {needs}")
    for debians_own in ("etc/ssl", "usr/lib/ssl", "usr/share/zoneinfo"):
        shutil.rmtree(root / debians_own, ignore_errors=True)
    for helper in root.glob("usr/bin/deb-systemd-*"):
        helper.unlink()
    # The database of this rpm is empty, so it cannot know what the system has.
    rpm = ("rpm", "--nodeps")
    box.run(*rpm, "--install", "/new.rpm")
    expect(box.service("UnitFileState") == "enabled", "the service is not enabled")
    services.configure_box(box)
    box.trust("etc/pki/tls/certs/ca-bundle.crt")
    services.do_main_job(box)
    expect_a_refused_upgrade_to_be_held_back(
        services, box, lambda: box.run(*rpm, "--upgrade", "--replacepkgs", "/new.rpm"),
        lambda good: good + "unknown_key = 1\n")
    expect_removal_to_keep_the_log(box, *rpm, "--erase", "forebay")


PROOFS = {
    "empty": prove_empty,
    "debian12": lambda services, root: prove_debian(services, root, "debian12"),
    "debian13": lambda services, root: prove_debian(services, root, "debian13"),
    "redhat": prove_redhat,
    "image": prove_image,
    "arm64": prove_arm64,
    "helm": prove_chart,
}


def passes(name):
    began = time.monotonic()
    services = Services()
    root = Path(tempfile.mkdtemp(prefix="forebay-root-"))
    root.chmod(0o755)
    failure = None
    try:
        services.serve()
        PROOFS[name](services, root)
    except Failure as error:
        failure = error
        for log in services.folder.glob("*.log"):
            if log.stem in ("relay", "apiserver"):
                print(log.read_text()[-3000:])
    finally:
        services.close()
        run("rm", "-rf", "--one-file-system", root)
    print(f"{name}: " + (f"FAILED: {failure}" if failure else
                         f"passed in {time.monotonic() - began:.0f} s"), flush=True)
    return failure is None


def main(names):
    if unknown := set(names) - set(PROOFS):
        sys.exit(f"There is no proof {', '.join(unknown)}; there are: {', '.join(PROOFS)}")
    if len(run("ip", "-oneline", "link", "show", "up").stdout.splitlines()) > 0:
        sys.exit("Start this with ./dev prove, which gives it a network of its own.")
    run("ip", "link", "set", "lo", "up")
    os.umask(0o022)
    passed = sum(map(passes, names))
    print(f"{passed} passed, {len(names) - passed} failed")
    return 0 if passed == len(names) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
