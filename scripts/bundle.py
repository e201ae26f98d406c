"""Makes a folder that runs on any Linux: the programs, with all that they load from the system.

Usage: bundle.py BUILD_FOLDER. It leaves `bundle` in that folder, and `image`, which is the root of
the container image. The libraries come from this machine's Debian packages, and the image's shell
from BUILD_FOLDER/dash.
"""
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent.parent / "deploy/package"
PROGRAMS = ["forebay", "forebay-emulator"]
# The host's name-service modules ask for these, and its own would not fit the bundled C library.
REST_OF_GLIBC = ["libanl.so.1", "libdl.so.2", "libnss_compat.so.2", "libpthread.so.0",
                 "libresolv.so.2", "librt.so.1", "libutil.so.1"]
# A header of each library that is compiled in.
COMPILED_IN = ["CLI/CLI.hpp", "boost/version.hpp", "flatbuffers/flatbuffers.h", "nlohmann/json.hpp"]
IMAGE_USER = "forebay:x:10001:10001::/var/lib/forebay:/bin/sh\n"


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def setting(build: Path, name: str) -> str:
    """The value of a variable in CMake's cache."""
    return str(re.findall(f"^{name}:\\w+=(.*)$", (build / "CMakeCache.txt").read_text(), re.M)[0])


def triplet(build: Path) -> str:
    """Such as x86_64-linux-gnu."""
    return Path(setting(build, "PROTON")).parent.name


class Bundle:
    """A folder that is being filled, and the system's files that went into it."""

    def __init__(self, build: Path) -> None:
        self.system = Path("/usr/lib") / triplet(build)
        self.root = build / "bundle"
        self.lib = self.root / "lib/forebay"
        self.taken = [Path("/usr/include") / header for header in COMPILED_IN]

    def take(self, file: Path, name: str) -> None:
        (self.lib / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, self.lib / name)
        self.taken.append(file.resolve())

    def take_libraries(self, names: list[str]) -> None:
        """Takes those that it lacks, and what they need in turn."""
        for name in names:
            if not name.startswith("ld-linux") and not (self.lib / name).exists():
                self.take(self.system / name, name)
                self.take_libraries(needed_by(self.lib / name))

    def take_what_is_loaded_by_path(self) -> None:
        self.take(next(self.system.glob("ld-linux*")), "ld.so")
        self.take_libraries(REST_OF_GLIBC)
        shutil.copytree(self.system / "gconv", self.lib / "gconv",
                        ignore=shutil.ignore_patterns("*.cache"))
        self.take(self.system / "sasl2/libanonymous.so", "sasl2/libanonymous.so")
        self.take_libraries(needed_by(self.lib / "sasl2/libanonymous.so"))
        shutil.copytree("/usr/share/zoneinfo", self.lib / "zoneinfo",
                        ignore=shutil.ignore_patterns("posix", "right", "localtime", "*.*"))
        self.taken.append(Path("/usr/share/zoneinfo/Europe/Berlin"))


def needed_by(file: Path) -> list[str]:
    return re.findall(r"\(NEEDED\).*\[(.*)\]", output_of("readelf", "--dynamic", file))


def licence_of(source: str) -> str:
    lines = (PACKAGE / "licences.txt").read_text().splitlines()
    for name, licence in (line.split(None, 1) for line in lines if not line.startswith("#")):
        if re.fullmatch(re.escape(name) + r"[-.\d]*", source):
            return licence
    sys.exit(f"Add the licence of {source} to {PACKAGE / 'licences.txt'}")


def list_libraries(files: list[Path], docs: Path, build: Path) -> None:
    """Writes libraries.txt, and copies each library's own terms beside it."""
    # Debian 12 still records some files under /lib or /bin.
    patterns = ["*" + str(file).removeprefix("/usr") for file in files]
    owners = {line.split(": ")[0].split(",")[0]
              for line in output_of("dpkg-query", "--search", *patterns).splitlines()
              if not line.startswith(("diversion", "local diversion"))}
    described = output_of("dpkg-query", "--show", "--showformat",
                          "${source:Package} ${source:Version} ${Package}\\n", *sorted(owners))
    terms = docs / "licences"
    shutil.copytree("/usr/share/common-licenses", terms / "common-licenses", dirs_exist_ok=True)
    rows = set()
    for source, version, package in map(str.split, described.splitlines()):
        shutil.copy(f"/usr/share/doc/{package}/copyright", terms / source)
        rows.add(f"{source:18}{version:30}{licence_of(source)}\n")
    if (library := Path(setting(build, "OPEN62541"))).suffix == ".a":  # ./dev built Debian's source
        built = library.parent.parent
        shutil.copy(built / "copyright", terms / "open62541")
        rows.add(f"{'open62541':18}{(built / 'version').read_text().strip():30}"
                 f"{licence_of('open62541')}\n")
    (docs / "libraries.txt").write_text(
        "The libraries that come with Forebay, as Debian built them.\n"
        "In each package, share/doc/forebay/licences has their terms.\n"
        "`apt-get source NAME=VERSION` on Debian gives the source of each.\n\n"
        + "".join(sorted(rows)))


def make_bundle(build: Path, launcher: Path) -> Bundle:
    bundle = Bundle(build)
    staged = build / "staged"
    subprocess.run(["cmake", "--install", build, "--prefix", "/usr", "--strip"], check=True,
                   stdout=subprocess.DEVNULL, env={**os.environ, "DESTDIR": str(staged)})
    (staged / "usr").rename(bundle.root)
    bundle.lib.mkdir()
    for name in PROGRAMS:
        (bundle.root / "bin" / name).rename(bundle.lib / name)
        shutil.copy(launcher, bundle.root / "bin" / name)
        bundle.take_libraries(needed_by(bundle.lib / name))
    bundle.take_what_is_loaded_by_path()
    shutil.copy(PACKAGE / "after-install", bundle.lib)
    list_libraries(bundle.taken, bundle.root / "share/doc/forebay", build)
    return bundle


def make_image_root(bundle: Bundle, launcher: Path, build: Path) -> None:
    """The image has no host, so it also gets a user, a CA bundle, and a shell to send signals."""
    root = build / "image"
    shutil.copytree(bundle.root, root / "usr")
    shutil.copy(next((build / "dash").glob("**/bin/dash")), root / "usr/lib/forebay/sh")
    shutil.copy(launcher, root / "usr/bin/sh")
    (root / "bin").symlink_to("usr/bin")
    for folder in ("etc/ssl/certs", "etc/forebay", "var/lib/forebay"):
        (root / folder).mkdir(parents=True)
    (root / "etc/passwd").write_text("root:x:0:0::/:/bin/sh\n" + IMAGE_USER)
    (root / "etc/group").write_text("root:x:0:\nforebay:x:10001:\n")
    # Not this machine's own bundle, to which someone may have added an authority.
    authorities = sorted(Path("/usr/share/ca-certificates/mozilla").glob("*.crt"))
    (root / "etc/ssl/certs/ca-certificates.crt").write_text(
        "".join(file.read_text() for file in authorities))
    list_libraries([*bundle.taken, Path("/bin/dash"), authorities[0]],
                   root / "usr/share/doc/forebay", build)


def main(build: Path) -> None:
    os.umask(0o022)
    for old in ("staged", "bundle", "image"):
        shutil.rmtree(build / old, ignore_errors=True)
    launcher = build / "bin/forebay-launcher"
    output_of(setting(build, "CMAKE_STRIP"), launcher)
    make_image_root(make_bundle(build, launcher), launcher, build)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
