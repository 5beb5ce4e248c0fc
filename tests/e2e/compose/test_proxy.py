"""deploy/nginx.conf, under a real nginx."""

import shutil
import urllib.request
from contextlib import closing
from urllib.error import HTTPError

import pytest

from tests.e2e.compose.page import fixed_ports
from tests.support.paths import ROOT
from tests.support.processes import Running
from tests.support.waiting import wait_until

EXAMPLE = ROOT / "deploy" / "nginx.conf"
NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
SITE = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
    access_log off;
    client_body_temp_path .; proxy_temp_path .;
    fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server { listen 127.0.0.1:PORT; EXAMPLE }
}
"""


def status_of(url):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as reply:
            return reply.status
    except HTTPError as error:
        error.close()
        return error.code
    except OSError:
        return None


@pytest.mark.skipif(NGINX is None, reason="nginx is not installed")
@pytest.mark.slow
def test_members_join_and_trade_tips_through_the_proxy(processes, tmp_path):
    front, back = fixed_ports(2)
    example = EXAMPLE.read_text().replace(":7465", f":{back}")
    site = tmp_path / "site.conf"
    site.write_text(SITE.replace("PORT", str(front)).replace("EXAMPLE", f"\n{example}"))
    (tmp_path / "books.csv").write_text("id\n" + "".join(f"b{each}\n" for each in range(500)))
    url = f"http://127.0.0.1:{front}/tipoff"
    options = ("--public-url", url, "--trusted-proxy", "127.0.0.1", "--catalog", "books.csv")
    tracker = processes.tracker(*options, listen=f"127.0.0.1:{back}")

    with closing(Running([NGINX, "-e", "stderr", "-p", tmp_path, "-c", site], tmp_path / "nginx")):
        assert wait_until(lambda: status_of(f"{url}/healthz")) == 200
        assert status_of(f"{url}/metrics") == 200
        # Its advertised port is the proxy's, so it cannot be dialled and needs the WebSocket.
        hidden = processes.join("ann", tracker.invite, "--advertise", f"http://127.0.0.1:{front}")
        assert "relay" in hidden.stdout
        processes.run("rate", "b123", "good", "--home", "ann")
        assert "reachable at http://127.0.0.1" in processes.join("bob", processes.invite()).stdout
        assert processes.json("suggest", "--home", "bob")[0]["id"] == "b123"
