"""Measures what it costs a gateway on a metered link to look for news."""
import re
import time
from contextlib import closing

from flows import TRUST
from harness import TABLE, Site, free_port, wait_for
from packets import Sniffer
from reducing import SECONDS_IN_A_MONTH

LOOKS = 20


def report() -> None:
    with closing(Site()) as site:
        site.start("--tls")
        key = str(site.folder / "fleet.key")
        workspace = site.settings["DATABRICKS_WORKSPACE_URL"]
        site.forebay("init", "--yes", "--allowance", "50MB", "--type", "mqtt", "--table", TABLE,
                     "--listen", f"127.0.0.1:{free_port()}", "--workspace-url", workspace,
                     "--zerobus-endpoint", site.settings["ZEROBUS_ENDPOINT"],
                     "--heartbeat-table", "main.ops.gateways", "--groups", "pumps",
                     "--control-folder", "/Volumes/main/ops/forebay",
                     "--control-key", site.forebay("fleet", "keygen", key).strip())
        text = site.config.read_text().replace("9464", str(free_port()))
        interval = int(re.findall(r"control_poll_seconds = (\d+)", text)[0])
        text = text.replace(f"control_poll_seconds = {interval}", "control_poll_seconds = 3")
        # Under the budget, the relay would not look this often.
        text = text.replace("data_budget =", "# data_budget =")
        site.config.write_text(text.replace("[databricks]\n", "[databricks]\n" + TRUST))
        site.forebay("sql", "--apply")
        sources = site.folder / "sources.toml"
        sources.write_text(text[text.index("[sources."):])
        for audience in ("--all", "--group=pumps"):
            site.forebay("fleet", "push", str(sources), "--key", key, audience)
        # Hours apart, each look needs a token of its own.
        site.emulator("workspace", {"token_lifetime_s": 2})
        site.start_relay()
        wait_for("the push", lambda: "is applied" in (site.folder / "relay.log").read_text())
        time.sleep(10)
        before = site.emulator()["workspace"]["tokens"]
        sniffer = Sniffer({int(workspace.rsplit(":", 1)[1])})
        time.sleep(3 * LOOKS)
        carried = sniffer.bytes
        each = carried / (site.emulator()["workspace"]["tokens"] - before)
        print(f"Looking for news every {interval} s: {each:.0f} bytes of packets for each look, "
              f"and {each * SECONDS_IN_A_MONTH / interval / 1e6:.2f} MB a month", flush=True)
