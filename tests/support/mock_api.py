"""A loopback stand-in for the Anthropic Messages and OpenAI chat completions APIs, as lore itself calls them."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Raw(NamedTuple):
    status: int
    body: object = ""
    headers: tuple = ()


class Said(NamedTuple):
    text: str
    stop: str = ""


class Request(NamedTuple):
    path: str
    headers: object
    body: dict

    @property
    def material(self):
        return json.loads(self.body["messages"][-1]["content"])

    @property
    def is_for_cards(self):
        """Whether it is a page of a project's prompts."""
        return "messages" in self.body and self.body["messages"][-1]["content"].startswith('{"known":')

    @property
    def prompts(self):
        return [prompt["user"] for each in self.material["conversations"] for prompt in each["prompts"]]

    def id_of(self, text):
        """The id under which a fact, a card or a rejection was sent."""
        return next(name for name, known in self.material["known"].items() if known.startswith(text))


def card(text, *quotes, **more):
    """`repeats` and `reverses` take a known text, which `cards` turns into its id."""
    fields = {"repeats": "", "reverses": "", "text": text, "kind": "rule"}
    return {"quotes": list(quotes)} | fields | {"lasting": True, "insists": False, "personal": False} | more


def cards(*written):
    """A reply to a page of prompts."""

    def resolved(request, one):
        numbers = [[n for n, text in enumerate(request.prompts, 1) if quote in text] or [1] for quote in one["quotes"]]
        quotes = [{"n": n, "quote": quote} for quote, found in zip(one["quotes"], numbers, strict=True) for n in found]
        ids = {name: request.id_of(one[name]) for name in ("repeats", "reverses") if one[name]}
        return one | ids | {"quotes": quotes}

    return lambda request: {"cards": [resolved(request, one) for one in written]}


def belief(claim, *quotes, **more):
    return {"claim": claim, "evidence": [{"n": 1, "quote": quote} for quote in quotes]} | more


def finding(*beliefs, summary="They worked on the shop.", files=(), skills=()):
    return {"summary": summary, "beliefs": list(beliefs), "files": list(files), "skills": list(skills)}


class MockApi(ThreadingHTTPServer):
    """It gives `replies` in turn, and the last from then on. One is an answer, a Said, a Raw, or a function.

    Pages of a project's prompts get `page_replies` instead, and are kept in `pages` as well as in `requests`.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.replies = [finding()]
        self.page_replies = [cards()]
        self.requests = []
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    @property
    def pages(self):
        return [request for request in self.requests if request.is_for_cards]

    def close(self):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        pass  # a caller that has given up


def _success(path, said):
    if path == "/v1/messages":
        content = [{"type": "text", "text": said.text}]
        return {"type": "message", "role": "assistant", "content": content, "stop_reason": said.stop or "end_turn"}
    message = {"role": "assistant", "content": said.text, "refusal": None}
    return {"choices": [{"index": 0, "message": message, "finish_reason": said.stop or "stop"}]}


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        request = Request(self.path, self.headers, json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.server.requests.append(request)
        replies = self.server.page_replies if request.is_for_cards else self.server.replies
        reply = replies.pop(0) if len(replies) > 1 else replies[0]
        reply = reply(request) if callable(reply) else reply
        reply = Said(json.dumps(reply)) if isinstance(reply, dict) else reply
        reply = Raw(200, _success(self.path, reply)) if isinstance(reply, Said) else reply
        data = (reply.body if isinstance(reply.body, str) else json.dumps(reply.body)).encode()
        self.send_response(reply.status)
        for name, value in (("Content-Length", len(data)), *reply.headers):
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)
