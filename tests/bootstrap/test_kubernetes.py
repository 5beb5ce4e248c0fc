import shlex
import sys

import pytest
import typer
import yaml
from kubernetes_validate import ValidationError, validate

from peer.transport.addresses import Endpoint
from peer.transport.server import SCRAPERS
from tests.support.paths import ROOT
from tipoff import Command, Product
from tipoff.cli import build

KUBERNETES = "1.33"
FOLDER = ROOT / "deploy" / "kubernetes"
RESOURCES = [
    it for path in sorted(FOLDER.glob("*.yaml")) for it in yaml.safe_load_all(path.read_text())
]
PODS = {
    it["metadata"]["name"]: it["spec"]["template"] for it in RESOURCES if "template" in it["spec"]
}


def test_every_manifest_fits_the_schema_and_a_misspelt_field_would_not():
    for resource in RESOURCES:
        validate(resource, KUBERNETES, strict=True)
    with pytest.raises(ValidationError):
        validate(RESOURCES[0] | {"specs": {}}, KUBERNETES, strict=True)


def test_every_selector_finds_its_pods_and_none_runs_as_root():
    for resource in RESOURCES:
        selector = resource["spec"].get("selector") or resource["spec"]["podSelector"]
        pod = PODS[resource["metadata"]["name"]]
        assert selector.get("matchLabels", selector) == pod["metadata"]["labels"]
        assert pod["spec"]["securityContext"]["runAsNonRoot"]


@pytest.mark.parametrize("name", ["tipoff-tracker", "tipoff-peer"])
def test_the_command_line_parses_and_listens_where_the_probes_look(name):
    (container,) = PODS[name]["spec"]["containers"]
    word, *options = container["args"]
    command = typer.main.get_command(build()).commands[word]
    listen = Endpoint.parse(command.make_context(word, options).params["listen"])
    assert container["ports"] == [{"name": "http", "containerPort": listen.port}]
    for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
        assert container[probe]["httpGet"] == {"path": "/healthz", "port": "http"}
    variables = {it["name"] for it in container["env"] if it["name"].startswith("TIPOFF_")}
    known = {parameter.envvar for parameter in command.params} | {SCRAPERS}
    assert all(name in known or f"$({name})" in str(container["env"]) for name in variables)


async def test_the_documented_probe_needs_only_the_python_of_the_image(
    swarm, tmp_path, monkeypatch
):
    page = (FOLDER.parents[1] / "docs" / "deploy.md").read_text().replace("\\\n", "")
    (line,) = (each for each in page.splitlines() if "-- tipoff search" in each)
    (tmp_path / "python").symlink_to(sys.executable)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("no_proxy", "*")
    probe = Command(shlex.split(line)[-1])
    await swarm.start_tracker()
    for path, good in (("/healthz?a=1&b=2", True), ("/missing", False)):
        assert (await probe(Product({"id": "m", "url": swarm.endpoint.url + path}))).good == good
