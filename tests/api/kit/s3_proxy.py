"""Stands between a daemon and the tests' object store, notes each request, and spoils some."""

import base64
import contextlib
import hashlib
import hmac
import http.client
import http.server
import re
import threading
import urllib.parse
from dataclasses import dataclass


@dataclass
class Rule:
    pattern: str
    fault: object  # a function of the Exchange
    times: float


AUTHORIZATION = re.compile(
    r"(AWS4-HMAC-SHA256 Credential=\w+/(\S+)), SignedHeaders=(\S+), Signature=(\w+)")


def sign(request, scope, names, secret):
    path, _, query = request.path.partition("?")
    pairs = sorted(urllib.parse.parse_qsl(query, keep_blank_values=True))
    digest = request.headers["x-amz-content-sha256"]
    canonical = "\n".join([
        request.command, path, urllib.parse.urlencode(pairs, quote_via=urllib.parse.quote),
        *(f"{name}:{request.headers[name]}" for name in names.split(";")), "", names, digest])
    key = f"AWS4{secret}".encode()
    signed = "\n".join(["AWS4-HMAC-SHA256", request.headers["X-Amz-Date"], scope,
                        hashlib.sha256(canonical.encode()).hexdigest()])
    for text in [*scope.split("/"), signed]:
        key = hmac.digest(key, text.encode(), "sha256")
    return key.hex()


def is_signed(request, body, secret):
    """By Amazon's rules, which are stricter than those of some other stores."""
    _, scope, names, signature = AUTHORIZATION.fullmatch(request.headers["Authorization"]).groups()
    amazons = {name.lower() for name in request.headers if name.lower().startswith("x-amz-")}
    return (sign(request, scope, names, secret) == signature
            and request.headers["x-amz-content-sha256"] == hashlib.sha256(body).hexdigest()
            and amazons <= set(names.split(";")))


class Exchange(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections += 1
        with contextlib.suppress(OSError):
            super().handle()

    def serve(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if not is_signed(self, self.body, self.server.secret):
            return refuse(403, "SignatureDoesNotMatch")(self)
        # As a bucket with Object Lock does.
        md5 = base64.b64encode(hashlib.md5(self.body).digest()).decode()
        if self.command == "PUT" and self.headers["Content-MD5"] != md5:
            return refuse(400, "InvalidRequest")(self)
        self.server.choose(f"{self.command} {self.path}")(self)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    def sign_again(self):
        """After a header was removed."""
        start, scope, names, _ = AUTHORIZATION.fullmatch(self.headers["Authorization"]).groups()
        names = ";".join(name for name in names.split(";") if name in self.headers)
        signature = sign(self, scope, names, self.server.secret)
        self.headers.replace_header("Authorization",
                                    f"{start}, SignedHeaders={names}, Signature={signature}")

    def forward(self):
        """Returns the store's status, body and headers."""
        with contextlib.closing(http.client.HTTPConnection(self.server.store, timeout=60)) as store:
            store.request(self.command, self.path, self.body, dict(self.headers))
            reply = store.getresponse()
            return reply.status, reply.read(), {
                name: reply.headers[name] for name in ("ETag", "Content-Length")
                if name in reply.headers}

    def answer(self, status, body, headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


def pass_on(exchange):
    exchange.answer(*exchange.forward())


def refuse(status, code):
    """Like S3, it quotes the request."""
    return lambda exchange: exchange.answer(
        status, f"<Error><Code>{code}</Code><Message>{exchange.headers}</Message></Error>".encode())


def cut(exchange):
    status, body, headers = exchange.forward()
    exchange.answer(status, body[:len(body) // 2], {"Content-Length": len(body), **headers})
    exchange.close_connection = True


def corrupt(exchange):
    status, body, headers = exchange.forward()
    exchange.answer(status, body[:-1] + bytes([body[-1] ^ 1]), headers)


def hang_up(exchange):
    exchange.close_connection = True


class Proxy(http.server.ThreadingHTTPServer):
    """`env` is the daemon's. With `tls`, an ssl.SSLContext, it speaks HTTPS."""

    request_queue_size = 64

    def __init__(self, store_env, tls=None):
        super().__init__(("127.0.0.1", 0), Exchange)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.store = urllib.parse.urlsplit(store_env["AWS_ENDPOINT_URL"]).netloc
        self.secret = store_env["AWS_SECRET_ACCESS_KEY"]
        url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.env = {**store_env, "AWS_ENDPOINT_URL": url, "AWS_ENDPOINT_URL_S3": url}
        self.requests, self.rules, self.connections = [], [], 0
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()

    def spoil(self, pattern, fault, times=float("inf")):
        """`pattern` is searched for in "METHOD /PATH?QUERY"."""
        self.rules.append(Rule(pattern, fault, times))

    def choose(self, line):
        with self._lock:
            self.requests.append(line)
            for rule in self.rules:
                if rule.times and re.search(rule.pattern, line):
                    rule.times -= 1
                    return rule.fault
        return pass_on

    def seen(self, pattern):
        return [line for line in self.requests if re.search(pattern, line)]

    def close(self):
        self.shutdown()
        self.server_close()
