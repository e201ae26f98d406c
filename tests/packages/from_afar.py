"""A packaged relay runs a command from afar by starting its own launcher, inside its sandbox."""
import json
import subprocess

from harness import FOREBAY, wait_for
from services import expect

GATEWAY = """
[gateway]
heartbeat_table = "main.ops.gateways"
control_folder = "/Volumes/main/ops/forebay"
"""
OPERATOR = """[databricks]
workspace_url = "${DATABRICKS_WORKSPACE_URL}"
client_id = "${DATABRICKS_CLIENT_ID}"
ca_file = "certificate.pem"
"""


def expect_a_command_from_afar_to_run(services, box, config):
    """The box's relay must be running."""
    key = str(services.folder / "fleet.key")
    services.config.write_text(OPERATOR + GATEWAY)
    public_key = services.forebay("fleet", "keygen", key).strip()
    services.forebay("sql", "--fleet", "--apply")
    box.write(config, (box.root / config).read_text() + GATEWAY
              + f'control_keys = ["{public_key}"]\ncontrol_poll_seconds = 1\n')
    box.kill()
    box.start()
    subprocess.run([FOREBAY, "fleet", "run", "-c", services.config, "--key", key, "--all", "--",
                    "check"], env=services.environment(), check=True, capture_output=True)
    results = services.folder / "main.ops.gateways_results.jsonl"
    wait_for("the command's result", lambda: results.read_text().endswith("\n"))
    result = json.loads(results.read_text())
    expect(result["outcome"] == "succeeded" and "control folder" in result["output"], str(result))
