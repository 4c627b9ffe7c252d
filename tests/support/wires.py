"""What can stand between a machine and its hub: a link that counts or breaks, and a server that lies."""

import itertools
import socket
import socketserver
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from lore.errors import LoreError
from lore.wire import calls


class _Background:
    def serve(self, server):
        server.daemon_threads = True
        server.handle_error = lambda *_: None  # a client that hangs up is part of the plot
        self._server = server
        self.url = f"http://127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class Link(_Background):
    """A TCP relay. With several ports it takes them in turn and skips a dead one, as a load balancer does."""

    def __init__(self, *ports):
        self.reset()
        link, turns, self._lock = self, itertools.cycle(ports), threading.Lock()

        class Handler(socketserver.BaseRequestHandler):
            def handle(self):
                first = next(turns)
                for port in (first, *ports):
                    with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)) as far:
                        back = threading.Thread(target=link._pump, args=[far, self.request], daemon=True)
                        back.start()
                        link._pump(self.request, far)
                        return back.join()
                return None

        socketserver.ThreadingTCPServer.request_queue_size = 128
        self.serve(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler))

    def reset(self, budget=None, then=lambda: None):
        """After `budget` bytes in either direction it calls `then`, and passes nothing more until the next reset."""
        self.bytes, self.requests, self._budget, self._then = 0, 0, budget, then

    def _pump(self, source, sink):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                with self._lock:
                    allowed = data if self._budget is None else data[: self._budget - self.bytes]
                    self.bytes += len(allowed)
                    self.requests += allowed.startswith(b"POST /")
                    sink.sendall(allowed)
                    if len(allowed) < len(data):
                        then, self._then = self._then, lambda: None
                        then()
                        break
        for end in (source, sink):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


class Impostor(_Background):
    """Answers each call with `self.answer(call)`: a message, or a status, headers and chunks of a body."""

    def __init__(self, answer):
        self.answer, self.headers = answer, []
        impostor = self

        class Handler(BaseHTTPRequestHandler):
            wbufsize = -1

            def do_POST(self):
                impostor.headers.append(dict(self.headers))
                body = self.rfile.read(int(self.headers["Content-Length"]))
                try:
                    reply = impostor.answer(calls.decode(body, calls.CALLS[self.path.rpartition("/")[2]]))
                except LoreError as error:
                    reply = 400, {}, [calls.encode(calls.refusal_for(error))]
                status, headers, chunks = reply if isinstance(reply, tuple) else (200, {}, [calls.encode(reply)])
                self.send_response(status)
                for header in headers.items():
                    self.send_header(*header)
                self.end_headers()
                for chunk in chunks:
                    self.wfile.write(chunk)
                    self.wfile.flush()

            def log_message(self, *_):
                pass

        self.serve(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
