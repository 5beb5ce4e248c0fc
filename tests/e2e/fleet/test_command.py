import asyncio
import tracemalloc

import pytest

from tests.e2e.fleet.held import Held
from tests.support.waiting import eventually
from tipoff import Command, Product, UsageError, Verdict
from tipoff.judges import Template


def row(url="u"):
    return {"id": "7", "title": "Seven", "url": url}


@pytest.mark.parametrize(
    "url", ["a b", "a; rm x", "$(id) `id`", "'\" --flag", "{id}", "*", "\\1", "é?x=1&y=2"]
)
def test_a_cell_is_part_of_one_argument_whatever_it_holds(url):
    template = Template("get {url} --to={URL} 'http://{id}/?a=1&b={url}'")
    assert template.objection(row(url)) is None
    assert template.fill(row(url)) == ["get", url, f"--to={url}", f"http://7/?a=1&b={url}"]


@pytest.mark.parametrize("url", ["-o/etc/passwd", "--help", " -x", "@file", "", "a\0", "a\nb"])
def test_a_cell_that_could_be_an_option_or_no_argument_is_refused(url):
    assert Template("get {url}").objection(row(url))


def test_a_dash_inside_an_argument_is_harmless():
    assert Template("get --to={url} x/{url}").objection(row("-5")) is None


@pytest.mark.parametrize("shell", ["sh -c", "env /bin/bash -euc", "python3 -c", "sh -c --"])
def test_a_cell_cannot_become_code_in_the_users_own_script(shell):
    inline = Template(f"{shell} 'get {{url}}'")
    assert inline.objection(row("http://a.invalid:80/b")) is None
    assert all(inline.objection(row(url)) for url in ("a; b", "a b", "$(b)", "-b"))
    assert Template(f"{shell} 'get \"$0\"' {{url}}").objection(row("a; b")) is None


@pytest.mark.parametrize(
    "command",
    [
        "bash -c -o pipefail 'echo {url}'",
        "bash -c -o pipefail {url}",
        "bash -eo pipefail -c ./check/{url}",
        "rbash -c 'echo {url}'",
        "rbash -c {url}",
        "flock f -c 'echo {url}'",
        "flock f --command {url}",
        "some-new-shell --run 'echo {url}'",
        "sh -c {url}",
        """python -c 'print("{url}")'""",
        """node -e 'fetch("{url}")'""",
        "cmd /c 'echo {url}'",
        "cmd.exe /d /C echo {url}",
        "powershell -c 'echo {url}'",
        "pwsh -NoProfile -Command curl -f {url}",
        "PowerShell.exe echo {url}",
    ],
)
def test_whatever_runs_a_script_gets_only_plain_words(command):
    template = Template(command)
    assert template.objection(row("http://a.invalid:80/b")) is None
    for url in ("x;touch marker", "x;id", "http://a/?b=1&id", "$(id)", '"+id+"', "x|id"):
        assert "code" in template.objection(row(url))


@pytest.mark.parametrize(
    ("command", "allowed"),
    [
        ("curl -fsS {url}", True),
        ("curl -c jar --proxy={url} {url}", True),
        ("wget -c {url}", True),
        ("""bash -c -o pipefail 'check "$0"' {url}""", True),
        ("pwsh -File check.ps1 {url}", True),
        ("sh -c {url}", False),
        ("cmd /c curl {url}", False),
    ],
)
def test_a_url_with_a_query_is_fine_as_an_argument_of_its_own(command, allowed):
    assert (Template(command).objection(row("http://a/b?c=1&d=%20")) is None) == allowed


async def test_a_probe_inherits_no_secret_of_tipoffs(monkeypatch, tmp_path):
    for name in ("TIPOFF_INVITE", "TIPOFF_STORE", "TIPOFF_STORE_PASSWORD"):
        monkeypatch.setenv(name, "SECRET")
    monkeypatch.setenv("MIRROR_TOKEN", "the probe's own")
    seen = tmp_path / "environment"
    await Command(["sh", "-c", 'env > "$0"', str(seen)])(Product(row()))
    assert "=SECRET" not in seen.read_text()
    assert "the probe's own" in seen.read_text()


@pytest.mark.parametrize(
    "command", ["{url}", "./{id} x", "get -{id}", "get --{id}=1", "get -v{id}", "", "get 'open"]
)
def test_a_command_that_leaves_the_program_or_an_option_open_is_refused(command):
    with pytest.raises(UsageError):
        Template(command)


def test_braces_that_are_not_placeholders_stay():
    template = Template("""get -w %{time_total} ${HOME} '{"a":{"b":1}}' x{3} {{url}} #{id}""")
    assert template.columns == ("id",)
    literal = ["%{time_total}", "${HOME}", '{"a":{"b":1}}', "x{3}", "{url}", "#7"]
    assert template.fill(row())[2:] == literal


async def test_a_program_that_cannot_start_is_an_error(tmp_path):
    with pytest.raises(UsageError, match="Cannot start"):
        Command("no-such-program {url}")
    (script := tmp_path / "script").write_text("#!/no/such/interpreter\n")
    script.chmod(0o755)
    with pytest.raises(UsageError, match="Cannot start"):
        await Command([str(script)])(Product(row()))


@pytest.mark.parametrize(
    ("script", "verdict"),
    [
        ("echo page; echo 0.25", Verdict(True, cost=0.25)),
        ("echo nan", Verdict(True)),
        ("echo -1", Verdict(True)),
        ("echo 1; exit 3", Verdict(False, detail="exit status 3")),
        ("echo refused >&2; kill $$", Verdict(False, detail="refused")),
    ],
)
async def test_the_exit_status_and_last_line_make_the_verdict(script, verdict, monkeypatch):
    monkeypatch.setattr("tipoff.judges.DRAIN_SECONDS", 120)
    assert await Command(["sh", "-c", script], measures=True)(Product(row())) == verdict


async def test_a_flood_of_output_takes_little_memory(monkeypatch):
    monkeypatch.setattr("tipoff.judges.DRAIN_SECONDS", 120)
    flood = "head -c 20000000 /dev/zero"
    command = Command(["sh", "-c", f"{flood}; {flood} >&2; echo; echo 5"], measures=True)
    tracemalloc.start()
    try:
        assert (await command(Product(row()))).cost == 5
        assert tracemalloc.get_traced_memory()[1] < 2_000_000
    finally:
        tracemalloc.stop()


async def test_cancelling_a_probe_ends_its_children(tmp_path):
    with Held(tmp_path) as held:
        probing = asyncio.create_task(Command(["sh", "-c", held.script])(Product(row())))
        await eventually(held.started)
        assert not held.released()
        probing.cancel()
        await eventually(held.released)
