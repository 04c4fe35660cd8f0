"""Hands out a role's credentials on loopback, as a container's agent or STS does."""

import datetime
import http.server
import json
import secrets
import threading
import urllib.parse
from pathlib import Path

from .s3_proxy import Exchange, Proxy, pass_on, refuse

ROLE = "arn:aws:iam::123456789012:role/depot"


class Request(Exchange):
    def do_GET(self) -> None:
        self.issue(self.headers["Authorization"], json.dumps)

    def do_POST(self) -> None:
        form = dict(urllib.parse.parse_qsl(
            self.rfile.read(int(self.headers["Content-Length"])).decode()))
        assert (form["Action"], form["RoleArn"]) == ("AssumeRoleWithWebIdentity", ROLE)
        self.issue(form["WebIdentityToken"], lambda keys: "<Credentials>{}</Credentials>".format(
            "".join(f"<{name}>{value}</{name}>" for name, value in keys.items()).replace(
                "Token>", "SessionToken>")))

    def issue(self, token: str, render) -> None:
        issuer = self.server
        if issuer.is_down or token != issuer.token:
            return self.answer(403, f"<E><Code>Denied</Code><M>{token}</M></E>".encode())
        session = issuer.session + secrets.token_hex(8)
        issuer.valid.add(session)
        issuer.lifetimes.append(issuer.lifetime)
        now = datetime.datetime.now(datetime.timezone(datetime.timedelta(hours=-2)))
        expiry = now + datetime.timedelta(seconds=issuer.lifetime)
        self.answer(200, render({
            "AccessKeyId": issuer.proxy.env["AWS_ACCESS_KEY_ID"], "Token": session,
            "SecretAccessKey": issuer.proxy.secret,
            "Expiration": expiry.isoformat() if issuer.lifetime < 60 else
            expiry.astimezone(datetime.timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")}).encode())


class Issuer(http.server.ThreadingHTTPServer):
    """`env` is the daemon's. `proxy` then lets through only the session tokens in `valid`."""

    def __init__(self, kind: str, proxy: Proxy, token_file: Path) -> None:
        super().__init__(("127.0.0.1", 0), Request)
        self.proxy, self._token_file, self.connections = proxy, token_file, 0
        self.lifetime, self.session, self.is_down = 3600, "Secret/session+", False
        self.valid, self.lifetimes = set(), []
        self.rotate_token()
        url = f"http://127.0.0.1:{self.server_port}"
        self.env = {**proxy.env, "AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": "", **{
            "container": {"AWS_WEB_IDENTITY_TOKEN_FILE": "",
                          "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI": "",
                          "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{url}/v1/credentials",
                          "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": str(token_file)},
            "web-identity": {"AWS_ENDPOINT_URL_STS": url, "AWS_ROLE_ARN": ROLE,
                             "AWS_WEB_IDENTITY_TOKEN_FILE": str(token_file)}}[kind]}
        proxy.spoil("", self._admit)
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()

    def rotate_token(self) -> None:
        self.token = f"Secret+{secrets.token_hex(8)}="
        self._token_file.write_text(f"{self.token}\r\n", encoding="utf-8-sig")

    def _admit(self, exchange: Exchange) -> None:
        if exchange.headers["x-amz-security-token"] not in self.valid:
            return refuse(400, "ExpiredToken")(exchange)
        # The store knows the keys, but no session: the request is signed again without it.
        del exchange.headers["x-amz-security-token"]
        exchange.sign_again()
        pass_on(exchange)

    def close(self) -> None:
        self.shutdown()
        self.server_close()
