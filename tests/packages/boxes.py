"""Stand-ins for a gateway: a folder that is the root of a system, and a way to run things in it."""
import json
import os
import signal
import subprocess
from pathlib import Path

from harness import wait_for
from services import expect

DEBIAN_BUNDLE = "etc/ssl/certs/ca-certificates.crt"
BARE = {"PATH": "/usr/sbin:/usr/bin"}


def run(*command, check=True):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True,
                          env=BARE, timeout=600)
    expect(done.returncode == 0 or not check, f"{command}: {done.stdout[-2000:]}{done.stderr}")
    return done


def children(pid):
    return [int(child) for file in Path(f"/proc/{pid}/task").glob("*/children")
            for child in file.read_text().split()]


def relay_under(pid):
    """The process that has the relay's threads, among `pid` and its descendants."""
    threads = [file.read_text() for file in Path(f"/proc/{pid}/task").glob("*/comm")]
    return pid if "commit\n" in threads else next(filter(None, map(relay_under, children(pid))), 0)


class Box:
    """A system whose relay is started by hand. `enter` runs a command in it."""

    def __init__(self, services, root, enter, program=("/usr/bin/forebay",)):
        self.services = services
        self.root = root
        self.enter = enter
        self.program = program

    def write(self, name, text):
        file = self.root / name
        file.parent.mkdir(parents=True, exist_ok=True)
        if file.is_symlink():
            file.unlink()
        file.write_text(text)

    def trust(self, bundle=DEBIAN_BUNDLE):
        self.write(bundle, self.services.certificate.read_text())

    def run(self, *command, check=True):
        return run(*self.enter, *command, check=check)

    def forebay(self, *arguments, check=True):
        return self.run(*self.program, *arguments, check=check)

    def pending(self):
        lines = self.forebay("wal", "ls", "--json").stdout.splitlines()
        return sum(entry.get("pending_events", 0) for entry in map(json.loads, lines)
                   if entry["type"] == "lane")

    def messages(self):
        return (self.services.folder / "relay.log").read_text()

    def start(self):
        (self.services.folder / "relay.log").write_text("")
        self.services.spawn("relay", *map(str, self.enter), *self.program, "run")
        wait_for("the relay", lambda: "relay: running" in self.messages())

    def kill(self):
        process = self.services.processes.pop("relay")
        os.kill(relay_under(process.pid), signal.SIGKILL)
        process.wait(60)


class BootedBox(Box):
    """A system whose systemd runs, and has the relay as a service."""

    def __init__(self, services, root):
        super().__init__(services, root, ())
        self.boot()

    def boot(self):
        self.services.folder.joinpath("system.log").write_text("")
        container = self.services.spawn(
            "system", "/usr/bin/systemd-nspawn", "--directory", str(self.root), "--boot",
            "--register=no", "--keep-unit", "--resolv-conf=off", "--console=read-only",
            "--kill-signal=SIGKILL", "--link-journal=no", "--machine=gateway")

        def booted():
            expect(container.poll() is None,
                   (self.services.folder / "system.log").read_text())
            inits = [pid for pid in children(container.pid) if children(pid)]
            self.enter = ("nsenter", "--all", "--target", *map(str, inits[:1]))
            return inits and self.run("systemctl", "is-system-running", check=False).stdout in (
                "running\n", "degraded\n")
        wait_for("the boot", booted)

    def cut_power(self):
        os.kill(int(self.enter[-1]), signal.SIGKILL)
        self.services.processes.pop("system").wait(60)
        self.boot()

    def service(self, key):
        return self.run("systemctl", "show", "--value", "-p", key, "forebay").stdout.strip()

    def running_program(self):
        """The file that the service runs from."""
        wait_for("the service", lambda: self.service("SubState") == "running")
        return self.run("readlink", f"/proc/{self.service('MainPID')}/exe").stdout.strip()

    def messages(self):
        return self.run("journalctl", "--no-pager",
                        f"_SYSTEMD_INVOCATION_ID={self.service('InvocationID')}").stdout

    def start(self):
        self.run("systemctl", "start", "forebay")

    def kill(self):
        killed = self.service("MainPID")
        self.run("sh", "-c", f"kill -KILL {killed}")
        wait_for("systemd to restart it", lambda: self.service("MainPID") not in ("0", killed))
