"""Model servers, hubs and downloads, with a proxy variable set."""

import hashlib
import os
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import httpx2
import pytest

from lore.base.proxies import proxy_for
from lore.base.remote_address import Address
from lore.learning.by_model import conversation_prompt
from lore.llm import questions
from lore.llm.http_apis import OpenAIApi
from lore.llm.questions import ProviderFailure
from tests.support.socks import HOST, SocksProxy

QUESTION = questions.build("Review.", {"entries": []}, conversation_prompt.ConversationAnswer)
SOCKS = ["socks5", "socks5h", "socks"]
FETCH = "from lore.llm import model_files; print(model_files.download('acme/small'))"


@pytest.fixture(autouse=True)
def no_proxy_variables(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture
def proxy(api, tmp_path, monkeypatch, own_server):
    server = SocksProxy(tmp_path, api.server_port)
    monkeypatch.setenv("SSL_CERT_FILE", str(server.certificate))
    yield server
    server.close()


def ask(url):
    return OpenAIApi("small", url, "", 120).ask(QUESTION)


@pytest.mark.parametrize("scheme", [*SOCKS, "socks4", "nonsense"])
def test_a_loopback_model_is_reached_directly_whatever_the_proxy(api, proxy, monkeypatch, scheme):
    monkeypatch.setenv("ALL_PROXY", f"{scheme}://{proxy.address}")

    assert "summary" in ask(api.url)
    assert proxy.asked == []


@pytest.mark.parametrize("scheme", SOCKS)
def test_a_model_elsewhere_is_reached_through_the_proxy(proxy, monkeypatch, scheme):
    monkeypatch.setenv("ALL_PROXY", f"{scheme}://{proxy.address}/")

    assert "summary" in ask(f"https://{HOST}")
    assert proxy.asked == [(HOST, 443)]


def test_a_variable_that_does_not_apply_does_no_harm(proxy, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", f"socks4://{proxy.address}")
    monkeypatch.setenv("HTTPS_PROXY", f"socks5://{proxy.address}")

    assert "summary" in ask(f"https://{HOST}")


@pytest.mark.parametrize("value", ["socks4://me:hunter2@127.0.0.1:1", "socks5://127.0.0.1:hunter2"])
def test_a_proxy_that_cannot_be_used_is_named_without_its_password(monkeypatch, value):
    monkeypatch.setenv("ALL_PROXY", value)

    with pytest.raises(ProviderFailure, match=r"ALL_PROXY.*socks5://") as raised:
        ask(f"https://{HOST}")

    assert (raised.value.kind, raised.value.sent) == ("setup", False)
    assert "hunter2" not in str(raised.value)


def test_a_proxy_that_does_not_speak_socks_is_named(home, talk, proxy):
    talk("Please look at the checkout page, and tell me why the totals are wrong.")
    proxy.greeting = b"HTTP/1.1 400 Bad Request\r\n\r\n"
    env = {"ALL_PROXY": f"socks5://{proxy.address}", "LORE_OPENAI_URL": f"https://{HOST}"}

    done = home.lore("review", env=env)

    assert "does not answer as a SOCKS5 proxy" in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("no_proxy", "url", "is_direct"),
    [
        ("", "https://a.test", False),
        ("b.test, *", "https://a.test", True),
        ("b.test, A.test", "https://api.a.test", True),
        ("a.test", "https://aa.test", False),
        (".a.test", "https://api.a.test", True),
        ("*.a.test", "https://api.a.test", True),
        ("https://a.test", "https://a.test", True),
        ("a.test:8443", "https://a.test:8443", True),
        ("a.test:8443", "https://a.test", False),
        ("192.0.2.0/24", "https://192.0.2.7", True),
        ("192.0.2.0/28", "https://192.0.2.70", False),
        ("[2001:db8::1]", "https://[2001:db8::1]:8443", True),
    ],
)
def test_no_proxy_exempts_what_it_names(monkeypatch, no_proxy, url, is_direct):
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", no_proxy)

    assert (proxy_for(httpx2.URL(url)) is None) == is_direct


def test_a_plain_request_never_shows_its_token_to_a_proxy():
    assert not Address("http", f"http://{HOST}").may_use_proxy


@pytest.mark.parametrize("scheme", SOCKS)
def test_sync_reaches_a_hub_on_loopback_directly_and_another_through_the_proxy(home, hub, proxy, scheme):
    proxy.target_port = urlsplit(hub.url).port
    env = {"ALL_PROXY": f"{scheme}://{proxy.address}", "SSL_CERT_FILE": str(proxy.certificate)}
    env |= {"LORE_SYNC_TOKEN": hub.token(), "LORE_SYNC_HMAC_KEY": "0123456789abcdef" * 4}

    home.json("sync", env=env | {"LORE_SYNC_URL": hub.url})
    assert proxy.asked == []
    home.json("sync", env=env | {"LORE_SYNC_URL": f"https://{HOST}"})
    assert set(proxy.asked) == {(HOST, 443)}


class _ModelHub(SimpleHTTPRequestHandler):
    def end_headers(self):
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header("ETag", hashlib.sha256(self.path.encode()).hexdigest())
        super().end_headers()


@pytest.fixture
def download(home, proxy, tmp_path):
    """Fetches a model from a stand-in for Hugging Face that is behind the proxy."""
    site = tmp_path / "site"
    files = site / "acme/small/resolve" / ("a" * 40)
    files.mkdir(parents=True)
    (files / "tokenizer.json").write_text("{}")
    (files / "model.onnx").write_text("graph")
    (site / "api/models/acme").mkdir(parents=True)
    siblings = '[{"rfilename": "tokenizer.json"}, {"rfilename": "model.onnx"}]'
    (site / "api/models/acme/small").write_text(f'{{"id": "acme/small", "sha": "{"a" * 40}", "siblings": {siblings}}}')

    def run(**variables):
        env = home.env | {"HF_ENDPOINT": f"https://{HOST}", "SSL_CERT_FILE": str(proxy.certificate)} | variables
        return subprocess.run([sys.executable, "-c", FETCH], env=env, capture_output=True, text=True)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_ModelHub, directory=site)) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        proxy.target_port = server.server_port
        yield run
        server.shutdown()


@pytest.mark.parametrize("scheme", ["socks5", "socks"])
def test_a_model_is_downloaded_through_the_proxy(download, proxy, scheme):
    done = download(ALL_PROXY=f"{scheme}://{proxy.address}")

    assert done.returncode == 0, done.stderr
    assert "model.onnx" in os.listdir(done.stdout.strip())
    assert set(proxy.asked) == {(HOST, 443)}


def test_a_download_that_cannot_start_says_why(download, proxy):
    unusable = download(ALL_PROXY=f"socks4://{proxy.address}")
    offline = download(ALL_PROXY=f"socks5://{proxy.address}", HF_HUB_OFFLINE="1")

    assert "ModelFailed: Cannot download acme/small: ALL_PROXY" in unusable.stderr
    assert "ModelFailed: Cannot download acme/small in offline mode" in offline.stderr
    assert proxy.asked == []
