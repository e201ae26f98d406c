"""Packs what bundle.py has made as an archive, a .deb, an .rpm and an OCI image.

Usage: package.py BUILD_FOLDER. It leaves them in build/package, with their checksums.
"""
import os
import shutil
import sys
import tempfile
from pathlib import Path

from bundle import PACKAGE, output_of, setting, triplet

ROOT = Path(__file__).resolve().parent.parent
OUT = ROOT / "build/package"
# Debian and OCI agree on these names; the rest go by `uname -m`.
DEBIAN_NAMES = {"x86_64": "amd64", "aarch64": "arm64"}
DEBIAN_SCRIPTS = {"preinst": "before-install", "postinst": "after-install",
                  "prerm": "before-remove", "postrm": "after-remove"}
MOST_ARCHIVE_BYTES = 35_000_000


class Release:
    def __init__(self, build: Path, scratch: Path) -> None:
        self.build = build
        self.scratch = scratch
        self.version = setting(build, "CMAKE_PROJECT_VERSION")
        self.machine = triplet(build).split("-")[0]
        self.name = f"forebay-{self.version}-linux-{self.machine}"

    def archive(self) -> None:
        shutil.copytree(self.build / "bundle", self.scratch / self.name)
        file = OUT / f"{self.name}.tar.gz"
        output_of("tar", "--owner=0", "--group=0", "--numeric-owner", "--sort=name", "-czf", file,
                  "-C", self.scratch, self.name)
        if file.stat().st_size > MOST_ARCHIVE_BYTES:
            sys.exit(f"{file} is over {MOST_ARCHIVE_BYTES} bytes, which metered links pay for")
        shutil.copy(self.build / "bundle/share/doc/forebay/libraries.txt",
                    OUT / f"{self.name}.libraries.txt")

    def deb(self) -> None:
        tree = self.scratch / "deb"
        shutil.copytree(self.build / "bundle", tree / "usr")
        (tree / "DEBIAN").mkdir()
        (tree / "DEBIAN/control").write_text(
            (PACKAGE / "control").read_text().replace("@version", self.version)
            .replace("@architecture", DEBIAN_NAMES[self.machine])
            .replace("@kibibytes", output_of("du", "-sk", tree).split()[0]))
        for name, script in DEBIAN_SCRIPTS.items():
            shutil.copy(PACKAGE / script, tree / "DEBIAN" / name)
        # Older versions of dpkg do not read zstd.
        output_of("dpkg-deb", "--root-owner-group", "-Zxz", "--build", tree, OUT)

    def rpm(self) -> None:
        macros = {"_topdir": self.scratch / "rpm", "_dbpath": self.scratch / "rpm/db",
                  "_rpmdir": OUT, "_build_name_fmt": "%%{NVRA}.rpm", "scripts": PACKAGE,
                  "forebay_version": self.version, "bundle": self.build / "bundle"}
        output_of("rpmbuild", "--quiet", "-bb", "--target", f"{self.machine}-linux",
                  *(f"--define={name} {value}" for name, value in macros.items()),
                  PACKAGE / "forebay.spec")

    def image(self) -> None:
        """The Dockerfile builds it, with its stage `files` given ready-made."""
        buildah: list[str | Path] = ["buildah", "--storage-driver=vfs", "--root",
                                     self.scratch / "images", "--runroot", self.scratch / "run"]
        tag = f"forebay:{self.version}"
        output_of(*buildah, "build", "--quiet", "--isolation=chroot", "--pull-never",
                  "--platform", f"linux/{DEBIAN_NAMES[self.machine]}", "--tag", tag,
                  "--build-context", f"files={self.build / 'image'}",
                  "--file", ROOT / "Dockerfile", PACKAGE)
        file = OUT / f"{self.name}.oci.tar"
        file.unlink(missing_ok=True)
        output_of(*buildah, "push", "--quiet", tag, f"oci-archive:{file}:{tag}")
        # Without root, only buildah may delete what belongs to the image's users.
        output_of(*buildah, "rmi", "--all", "--force")


def main(build: Path) -> None:
    os.umask(0o022)
    OUT.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="forebay-package-") as scratch:
        release = Release(build, Path(scratch))
        release.archive()
        release.deb()
        release.rpm()
        release.image()
    os.chdir(OUT)
    files = sorted(OUT.glob(f"forebay[-_]{release.version}[-_]*"))
    (OUT / "SHA256SUMS").write_text(output_of("sha256sum", *(file.name for file in files)))
    for file in files:
        print(f"{file.stat().st_size / 1e6:5.1f} MB  {file.relative_to(ROOT)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
