"""A SOCKS5 proxy on loopback. Whatever host is asked for, it ends TLS itself and forwards to one port of loopback."""

import select
import socket
import ssl
import threading
from datetime import UTC, datetime, timedelta
from socketserver import BaseRequestHandler, ThreadingTCPServer

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

HOST = "behind-the-proxy.test"


class SocksProxy(ThreadingTCPServer):
    """`asked` lists the hosts and ports that clients named. `certificate` is the file that they have to trust."""

    daemon_threads = True

    def __init__(self, folder, target_port):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.target_port = target_port
        self.asked = []
        self.greeting = b"\x05\x00"  # version 5, no password
        self.certificate = folder / "proxy.pem"
        _write_certificate(self.certificate)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(self.certificate)
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        pass  # a caller that has given up


class _Handler(BaseRequestHandler):
    def handle(self):
        self.request.recv(257)
        self.request.sendall(self.server.greeting)
        connect = self.request.recv(262)
        if not connect:
            return
        self.server.asked.append((connect[5:-2].decode(), int.from_bytes(connect[-2:])))
        self.request.sendall(b"\x05\x00\x00\x01" + bytes(6))
        with (
            self.server.tls.wrap_socket(self.request, server_side=True) as client,
            socket.create_connection(("127.0.0.1", self.server.target_port)) as target,
        ):
            _relay({client: target, target: client})


def _relay(other_end):
    while True:
        readable, _, _ = select.select(list(other_end), [], [])
        for source in readable:
            data = source.recv(1 << 16)
            if not data:
                return
            other_end[source].sendall(data)


def _write_certificate(path):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, HOST)])
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(days=1), now + timedelta(days=1))
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(HOST)]), critical=False)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(private + builder.sign(key, hashes.SHA256()).public_bytes(pem))
