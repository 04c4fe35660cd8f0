"""A server whose replies a test dictates."""

import http.server
import json


class Script(http.server.BaseHTTPRequestHandler):
    """Gives the server's `replies` in turn, each (status, body) or (status, body, headers)."""

    protocol_version = "HTTP/1.1"

    def read_chunks(self):
        while size := int(self.rfile.readline(), 16):
            yield self.rfile.read(size + 2)[:size]
        self.rfile.readline()

    def answer(self):
        self.body = b"".join(self.read_chunks()) if self.command == "POST" else b""
        self.server.requests.append(self)
        status, body, *headers = self.server.replies.pop(0)
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), "Connection": "close",
                            **dict(*headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = answer

    def log_message(self, *_):
        pass
