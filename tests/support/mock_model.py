"""A loopback stand-in for the Anthropic, OpenAI and Gemini APIs, which records what it is sent."""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class MockModel(ThreadingHTTPServer):
    """`script` maps a piece of a prompt to the tool calls that answer it, in order. Anything else gets "OK."."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = {}
        self.requests = []
        self.answer = None  # to a request that comes with a schema: an object, a text, or an HTTP status
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        pass  # a client that exits hangs up without warning

    def step(self, body):
        results = 0
        for kind, text in reversed(list(_turns(body))):
            if kind == "answer" or text.startswith("Another language model"):  # Codex's summary opens a new turn
                break
            results += kind == "result"
            for key, steps in self.script.items():
                if key in text:
                    return steps[results] if results < len(steps) else None
        return None


def _turns(body):
    for item in body.get("contents") or []:
        if item["role"] == "user":
            yield from (("prompt", part["text"]) if "text" in part else ("result", "") for part in item["parts"])
        elif not any("functionCall" in part for part in item["parts"]):
            yield "answer", ""
    for item in body.get("messages") or body.get("input") or []:
        content = item.get("content") or []
        blocks = [{"text": content}] if isinstance(content, str) else content
        if item.get("type", "").endswith("_output") or item.get("role") == "tool":
            yield "result", ""
        elif item.get("tool_calls"):
            continue
        elif item.get("role") == "assistant" and not any(block.get("type") == "tool_use" for block in blocks):
            yield "answer", ""
        elif item.get("role") == "user" or item.get("type") == "agent_message":
            for block in blocks:
                is_result = block.get("type") == "tool_result"
                yield (
                    ("result", "") if is_result else ("prompt", block.get("text") or block.get("encrypted_content", ""))
                )


def _has_schema(body):
    tools = [tool.get("name") for tool in body.get("tools") or ()]
    return "StructuredOutput" in tools or "format" in (body.get("text") or {})


def _new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


def _messages(step, model):
    """A step that is a list has several calls in one message."""
    usage = {"input_tokens": 10, "output_tokens": 1}
    message = {"id": _new_id("msg"), "type": "message", "role": "assistant", "model": model, "content": []}
    events = [{"type": "message_start", "message": message | {"usage": usage}}]
    for index, call in enumerate(step if isinstance(step, list) else [step]):
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "OK."}
        if call:
            block = {"type": "tool_use", "id": _new_id("toolu"), "name": call["name"], "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call["input"])}
        events += [
            {"type": "content_block_start", "index": index, "content_block": block},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    return [
        *events,
        {"type": "message_delta", "usage": usage, "delta": {"stop_reason": "tool_use" if step else "end_turn"}},
        {"type": "message_stop"},
    ]


def _responses(step):
    if not isinstance(step, dict):
        content = [{"type": "output_text", "text": step or "OK."}]
        item = {"type": "message", "id": _new_id("msg"), "role": "assistant", "content": content}
    else:
        item = step | {
            "type": "function_call" if "arguments" in step else "custom_tool_call",
            "call_id": _new_id("call"),
        }
    response = {"id": _new_id("resp"), "usage": {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}}
    return [
        {"type": "response.created", "response": {"id": response["id"]}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": response},
    ]


def _chat_completion(step, *, is_streamed):
    message = {"role": "assistant", "content": "OK."}
    if step:
        function = {"name": step["name"], "arguments": json.dumps(step["input"])}
        call = {"index": 0, "id": _new_id("call"), "type": "function", "function": function}
        message = {"role": "assistant", "content": None, "tool_calls": [call]}
    ending = {"index": 0, "finish_reason": "tool_calls" if step else "stop"}
    head = {"id": _new_id("chatcmpl"), "created": 1, "model": "mock"}
    usage = {"usage": {"prompt_tokens": 10, "completion_tokens": 1, "total_tokens": 11}}
    if not is_streamed:
        return json.dumps(head | usage | {"object": "chat.completion", "choices": [ending | {"message": message}]})
    head["object"] = "chat.completion.chunk"
    chunks = [
        head | {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        head | usage | {"choices": [ending | {"delta": {}}]},
    ]
    return "".join(f"data: {data}\n\n" for data in [*map(json.dumps, chunks), "[DONE]"])


def _candidate(step):
    part = {"functionCall": {"name": step["name"], "args": step["input"]}} if step else {"text": "OK."}
    usage = {"promptTokenCount": 10, "candidatesTokenCount": 1, "totalTokenCount": 11}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return json.dumps({"candidates": [candidate], "usageMetadata": usage})


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        path = self.path.partition("?")[0]
        if path.endswith(":generateContent"):  # Gemini CLI's summaries
            return self._send(_candidate(None), "application/json")
        if path.endswith(":streamGenerateContent"):
            self.server.requests.append(body)
            return self._send(f"data: {_candidate(self.server.step(body))}\n\n")
        if path == "/v1/chat/completions":
            self.server.requests.append(body)
            text = _chat_completion(self.server.step(body), is_streamed=body.get("stream"))
            return self._send(text, "text/event-stream" if body.get("stream") else "application/json")
        if path not in ("/v1/messages", "/v1/responses"):
            return self.send_error(404)
        self.server.requests.append(body)
        step, answer = self.server.step(body), self.server.answer
        if _has_schema(body) and isinstance(answer, int):
            return self.send_error(answer)
        if _has_schema(body) and isinstance(answer, dict):
            is_answered = any(kind == "result" for kind, _ in _turns(body))
            as_call = None if is_answered else {"name": "StructuredOutput", "input": answer}
            step = as_call if path == "/v1/messages" else json.dumps(answer)
        events = _messages(step, body.get("model")) if path == "/v1/messages" else _responses(step)
        return self._send("".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events))

    def _send(self, text, kind="text/event-stream"):
        data = text.encode()
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)
