"""The public endpoints: TLS in front of each service, where requests are recorded and faults strike."""

import contextlib
import json
import socket
import ssl
import threading
from http import HTTPStatus
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from .layout import LOG, SERVICES, STATE
from .traffic import Fault, Request, Traffic, with_limit

NOT_FORWARDED = {"connection", "content-length", "keep-alive", "transfer-encoding"}


class Reply(NamedTuple):
    status: int
    headers: list[tuple[str, str]]
    body: bytes


def refusal(status: int) -> Reply:
    error = {"code": status, "title": HTTPStatus(status).phrase, "message": "The lab injected this fault."}
    retry = [("Retry-After", "1")] if status == HTTPStatus.TOO_MANY_REQUESTS else []
    return Reply(status, [("Content-Type", "application/json"), *retry], json.dumps({"error": error}).encode())


class Gateway(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, service: str, traffic: Traffic) -> None:
        super().__init__(("127.0.0.1", SERVICES[service].port), Relay)
        self.service = service
        self.traffic = traffic
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(STATE / "tls/server.pem", STATE / "tls/server.key")
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def finish_request(self, request: socket.socket, client_address: tuple[str, int]) -> None:
        # Tests kill clients, and let them distrust the certificate.
        with contextlib.suppress(OSError), self._tls.wrap_socket(request, server_side=True) as secured:
            super().finish_request(secured, client_address)


class Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Gateway

    def relay(self) -> None:
        traffic = self.server.traffic
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.server.service, self.command, self.path)
        fault = traffic.admit(request)
        try:
            reply = self._answer(body, fault) if fault else self._forward(self.path, body)
            request.status = reply.status
            request.injected = fault is not None and fault.kind != "paginate"
        finally:
            traffic.finish()
        with (LOG / "access.log").open("a") as log:
            print(self.log_date_time_string(), request, file=log)
        if request.injected:
            traffic.wait_until_released()
        self.send_response_only(reply.status)
        for header in (*reply.headers, ("Content-Length", str(len(reply.body)))):
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(reply.body)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = relay

    def _answer(self, body: bytes, fault: Fault) -> Reply:
        if fault.kind == "refuse":
            return refusal(fault.value)
        if fault.kind == "expire_token" and "X-Auth-Token" in self.headers:
            self.server.traffic.expired_tokens.add(self.headers["X-Auth-Token"])
        reply = self._forward(with_limit(self.path, fault.value) if fault.kind == "paginate" else self.path, body)
        if fault.kind == "lose_reply":
            return refusal(fault.value)
        if fault.kind == "garble":
            return reply._replace(body=reply.body[: len(reply.body) // 2])
        return reply

    def _forward(self, path: str, body: bytes) -> Reply:
        headers = {name.lower(): value for name, value in self.headers.items() if name.lower() not in NOT_FORWARDED}
        headers["x-forwarded-proto"] = "https"
        if headers.get("x-auth-token") in self.server.traffic.expired_tokens:
            headers["x-auth-token"] = "expired"  # The service itself then answers 401.
        with contextlib.closing(HTTPConnection("127.0.0.1", SERVICES[self.server.service].internal_port)) as service:
            service.request(self.command, path, body or None, headers)
            response = service.getresponse()
            kept = [(name, value) for name, value in response.getheaders() if name.lower() not in NOT_FORWARDED]
            return Reply(response.status, kept, response.read())
