"""`lore serve` on loopback, a client for each way in, and a real browser."""

from contextlib import contextmanager

import anyio
import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp.types import ElicitResult

from tests.support.homes import PROGRAMS, terminal
from tests.support.servers import launch, wait_for


class Served:
    """Started at a terminal, so that it prints the link with a review token."""

    def __init__(self, home, *arguments, cwd=None, afresh=False):
        self.home, self.log = home, home.path / "serve.log"
        command = [PROGRAMS / "lore", *(arguments or ["serve", "--rate", 10_000]), "--port", 0]
        with terminal() as stdin:
            self.process, answer = launch(
                command, self.log, afresh=afresh, env=home.env, cwd=cwd or home.cwd, stdin=stdin
            )
        self.url, self.link = answer["url"], answer["link"]
        self.reviewer = self.link and self.link.partition("#token=")[2]
        self.http = httpx2.Client(base_url=self.url, trust_env=False, timeout=60)

    def close(self):
        self.http.close()
        with self.process as process:
            process.terminate()
        assert process.returncode == 0 and "Traceback" not in self.log.read_text(), self.log.read_text()

    def token(self, name, role="propose", *scopes):
        return self.home.json("token", "create", name, "--role", role, *(f"--scope={each}" for each in scopes))["token"]

    def call(self, method, path, body=None, *, token=None, headers=None, **params):
        headers = {"Authorization": f"Bearer {token or self.reviewer}"} | (headers or {})
        return self.http.request(method, path, json=body, params=params or None, headers=headers)

    def json(self, *args, **options):
        answer = self.call(*args, **options)
        assert answer.status_code == 200, answer.text
        return answer.json()

    def error(self, *args, **options):
        answer = self.call(*args, **options)
        error = answer.json()["error"]
        assert error["message"] and error["hint"]
        return answer.status_code, error["code"]


class Tools:
    """A blocking MCP client. `answer` is the person's to a form: a decision, a function, or None to cancel."""

    prefix = "lore_"  # of every tool's name

    def __init__(self, portal, client):
        self._portal, self._client = portal, client
        self.answer, self.forms, self.fields = None, [], []

    def listed(self):
        return self._portal.call(self._client.list_tools).tools

    def call(self, name, *, fails=False, **arguments):
        result = self._portal.call(self._client.call_tool, self.prefix + name, arguments)
        assert result.is_error == fails, result.content
        return result.content[0].text


@contextmanager
def tools(home, url=None, token=None, *, env=None, forms=True, args=(), cwd=None, **options):
    async def fill_in(context, params):
        made.forms.append(params.message)
        made.fields.append(params.requested_schema["properties"]["decision"])
        decision = made.answer() if callable(made.answer) else made.answer
        return (
            ElicitResult(action="accept", content={"decision": decision}) if decision else ElicitResult(action="cancel")
        )

    server = StdioServerParameters(
        command=str(PROGRAMS / "lore"), args=["mcp", *map(str, args)], env=home.env | (env or {}), cwd=cwd or home.cwd
    )
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=60)
    client = Client(
        streamable_http_client(url, http_client=http) if url else server,
        elicitation_callback=fill_in if forms else None,
        **options,
    )
    with (
        anyio.from_thread.start_blocking_portal() as portal,
        portal.wrap_async_context_manager(http),
        portal.wrap_async_context_manager(client),
    ):
        yield (made := Tools(portal, client))


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright  # the benchmarks have neither of these

    from tests.support.clients import program

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program("chromium"), args=["--disable-gpu", "--disable-quic"]
        )
        yield browser
        browser.close()


@contextmanager
def page(browser, served, **options):
    """Signed in. A script's error, a breach of the content security policy or a request to elsewhere fails the test."""
    with browser.new_context(**{"viewport": {"width": 1280, "height": 800}, "locale": "en-GB"} | options) as context:
        opened, troubles = context.new_page(), []
        opened.on("pageerror", troubles.append)
        opened.on(
            "console",
            lambda each: each.type == "error" and "Failed to load" not in each.text and troubles.append(each.text),
        )
        opened.on("request", lambda each: each.url.startswith(served.url) or troubles.append(each.url))
        opened.goto(served.link)
        opened.get_by_text("Live", exact=True).wait_for(state="attached")
        yield opened
        assert troubles == []


def press(page, key):
    """Once the card has been there for long enough to take a key."""
    page.wait_for_timeout(500)
    page.keyboard.press(key)


def box_of(locator):
    """Return an element's place and size. It has none if the page is redrawn between finding and measuring it."""
    return wait_for(locator.bounding_box)
