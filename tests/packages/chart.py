"""Installs the Helm chart into a real API server. No node runs its pods."""
import json

from boxes import run
from harness import ROOT, free_port, wait_for
from services import expect

TOOLS = ROOT / "build/tools"
CHART = ROOT / "deploy/helm/forebay"
TOKEN = "a-token-for-this-run"
# Pods that are not locked down then draw a warning.
ADMISSION = {
    "apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration",
    "plugins": [{"name": "PodSecurity", "configuration": {
        "apiVersion": "pod-security.admission.config.k8s.io/v1", "kind": "PodSecurityConfiguration",
        "defaults": {"enforce": "restricted", "warn": "restricted"}}}]}


def start_api_server(services, folder):
    """Returns the path of a kubeconfig for it."""
    store = f"http://127.0.0.1:{free_port()}"
    services.spawn("etcd", str(TOOLS / "kubernetes/bin/etcd"), f"--data-dir={folder}/etcd",
                   f"--listen-client-urls={store}", f"--advertise-client-urls={store}",
                   f"--listen-peer-urls=http://127.0.0.1:{free_port()}")
    (folder / "tokens.csv").write_text(f"{TOKEN},admin,1,system:masters\n")
    (folder / "admission.json").write_text(json.dumps(ADMISSION))
    key, port = services.folder / "key.pem", free_port()
    server = services.spawn(
        "apiserver", str(TOOLS / "kubernetes/bin/kube-apiserver"), f"--etcd-servers={store}",
        "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", f"--secure-port={port}",
        "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/24",
        f"--tls-cert-file={services.certificate}", f"--tls-private-key-file={key}",
        f"--token-auth-file={folder}/tokens.csv", "--authorization-mode=RBAC",
        f"--admission-control-config-file={folder}/admission.json",
        "--service-account-issuer=https://cluster.test",
        f"--service-account-key-file={services.certificate}",
        f"--service-account-signing-key-file={key}")
    wait_for("the API server", lambda: expect(server.poll() is None, "the API server ended") or run(
        "curl", "--fail", "--cacert", services.certificate, "--oauth2-bearer", TOKEN,
        f"https://127.0.0.1:{port}/api/v1/namespaces/default", check=False).returncode == 0)
    config = folder / "kubeconfig"
    config.touch(0o600)
    config.write_text(json.dumps({
        "apiVersion": "v1", "kind": "Config", "current-context": "here",
        "clusters": [{"name": "here", "cluster": {
            "server": f"https://127.0.0.1:{port}",
            "certificate-authority": str(services.certificate)}}],
        "users": [{"name": "admin", "user": {"token": TOKEN}}],
        "contexts": [{"name": "here", "context": {"cluster": "here", "user": "admin"}}]}))
    return config


def prove_chart(services, folder):
    helm = ("env", f"HOME={folder}", TOOLS / "helm/bin/helm", "--kubeconfig",
            start_api_server(services, folder))
    release = ("forebay", CHART, "-f", CHART / "example-values.yaml")
    with_http = ("--set", "httpPorts.web=8443,tlsSecretName=pair,replicas=1",
                 "--set", "config=certificate_file")
    for step in (("install", *release), ("upgrade", *release, *with_http)):
        done = run(*helm, *step)
        expect("STATUS: deployed" in done.stdout and not done.stderr, done.stdout + done.stderr)
    refused = run(*helm, "upgrade", *release, "--set", "resources.limits.memory=much", check=False)
    expect(refused.returncode != 0, "the API server does not judge the chart")
    run(*helm, "uninstall", "forebay")
