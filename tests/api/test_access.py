"""Tokens, TLS and CORS."""

import contextlib
import json
import re
import shutil
import socket
import subprocess

import pytest
import yaml

import kit

SCOPES = ["read", "write", "collect", "admin", "upload", "memory"]
UPLOADS = [("POST", f"/v1/{name}")
           for name in ("traces", "validate", "modules", "modules/missing", "baselines/wanted")]
DASHBOARD = ["/", "/ui/app.js"]
SITE = "https://board.example"


def token_command(data, *words, status=0):
    result = kit.run_command("token", *words, "--data", data)
    assert result.returncode == status, result.stderr
    return result


def create(data, name, scope, *flags):
    data.mkdir(exist_ok=True)
    output = token_command(data, "create", "--name", name, "--scope", scope, *flags).stdout
    assert re.fullmatch(r"td_[0-9a-f]{64}\n", output)
    return output.strip()


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    """A daemon whose `secrets`, one for each scope, were made before its first start."""
    daemon = kit.Daemon(tmp_path_factory.mktemp("locked"), "--allow-origin",
                        "HTTPS://Board.example:443/")
    with contextlib.closing(daemon):
        daemon.secrets = {scope: create(daemon.data, scope, scope) for scope in SCOPES}
        daemon.start()
        yield daemon


def operations():
    """Each one's method, a path that matches it, its scope, and whether the contract opens it."""
    routes = map(json.loads, kit.run_command("routes", check=True).stdout.splitlines())
    scopes = {(route["method"], route["path"]): route["scope"] for route in routes}
    paths = yaml.safe_load((kit.ROOT / "openapi/openapi.yaml").read_text())["paths"]
    return [(method.upper(), re.sub(r"{\w+}", "1", path.replace("{path}", "app.js")),
             scopes[method.upper(), path], operation.get("security") == [])
            for path, item in paths.items()
            for method, operation in item.items() if method != "parameters"]


def test_every_route_needs_a_token_with_its_scope(locked):
    for method, path, scope, is_open in operations():
        assert is_open == (scope is None) == (path in ("/healthz", "/readyz", *DASHBOARD)), path
        if is_open:
            assert locked.api.request(method, path).status_code == 200
            continue
        for headers in {}, bearer("wrong"):
            reply = locked.api.request(method, path, headers=headers, unknown=1)
            kit.problem(reply, 401)
            assert reply.headers["WWW-Authenticate"].startswith("Bearer realm=")
        if path.startswith("/v1/collections"):
            assert scope == "collect"
        elif method != "GET":
            assert scope in ("write", "admin"), path
        for held, secret in locked.secrets.items():
            reply = locked.api.request(method, path, headers=bearer(secret))
            is_upload = held == "upload" and (method, path) in UPLOADS
            if scope in (held, "any") or held == "admin" or is_upload:
                assert "WWW-Authenticate" not in reply.headers, (method, path, held)
            else:
                assert f"scope '{scope}'" in kit.problem(reply, 403)["detail"]
                assert f'scope="{scope}"' in reply.headers["WWW-Authenticate"]


def test_only_the_whole_secret_will_do(locked):
    secret = locked.secrets["read"]
    altered = secret[:-1] + ("1" if secret[-1] == "0" else "0")
    for wrong in altered, secret[:-1], secret[:19], secret + "0", secret.upper(), "", "\xff'":
        kit.problem(locked.api.get("/v1/traces", headers=bearer(wrong)), 401)
    assert locked.api.request("HEAD", "/v1/traces").status_code == 401
    kit.problem(locked.api.get("/v1/traces", headers={"Authorization": f"Basic {secret}"}), 401)
    assert locked.api.get("/v1/traces", headers={"Authorization": f"bearer  {secret}"}).ok


def test_secrets_are_neither_stored_nor_logged(locked):
    assert locked.api.get("/v1/host", headers=bearer(locked.secrets["read"])).ok
    kit.wait_until(lambda: "token=read method=GET path=/v1/host" in locked.log(), "the log line")
    kept = locked.log() + token_command(locked.data, "list").stdout + "".join(
        path.read_text("latin-1") for path in locked.data.glob("catalog*"))
    assert not any(secret[19:] in kept for secret in locked.secrets.values())


def test_a_client_learns_its_scopes(locked, api):
    assert api.json("/v1/access") == {"tokenName": None, "scopes": SCOPES, "expiresAt": None}
    for name, scopes in ("write", ["write"]), ("admin", SCOPES):
        assert locked.api.json("/v1/access", headers=bearer(locked.secrets[name])) \
            == {"tokenName": name, "scopes": scopes, "expiresAt": None}


@pytest.mark.parametrize("scope, status", [(None, b"401"), ("read", b"403"), ("write", b"100")])
def test_an_upload_is_refused_before_its_body(locked, scope, status):
    header = f"Authorization: Bearer {locked.secrets[scope]}\r\n" if scope else ""
    with socket.create_connection(("127.0.0.1", locked.port), timeout=30) as connection:
        connection.sendall(f"POST /v1/traces HTTP/1.1\r\nHost: localhost\r\n{header}"
                           "Content-Length: 1000000\r\nExpect: 100-continue\r\n\r\n".encode())
        assert connection.recv(4096).split()[1] == status


def test_changes_count_at_once_and_the_last_revocation_locks(start_daemon):
    daemon = start_daemon()
    api, data = daemon.api, daemon.data
    assert api.get("/v1/traces", headers=bearer("ignored")).ok
    first = create(data, "ci", "read,write", "--expires", "90d")
    kit.problem(api.get("/v1/traces"), 401)
    assert api.json("/v1/access", headers=bearer(first))["expiresAt"]
    assert "revoke it first" in token_command(data, "create", "ci", "--scope=read", status=1).stderr

    assert "nobody is let in" in token_command(data, "revoke", "ci").stderr
    assert "revoked" in kit.problem(api.get("/v1/traces", headers=bearer(first)), 401)["detail"]
    assert re.search(r"\nci +revoked .* read,write\n", token_command(data, "list").stdout)
    daemon.restart()
    kit.problem(api.get("/v1/traces"), 401)

    assert api.get("/v1/traces", headers=bearer(create(data, "ci", "read"))).ok
    kit.problem(api.get("/v1/traces", headers=bearer(first)), 401)
    brief = create(data, "brief", "read", "--expires", "1ms")
    assert "expired" in kit.problem(api.get("/v1/traces", headers=bearer(brief)), 401)["detail"]
    token_command(data, "reset", "--all")
    assert api.get("/v1/traces").ok


@pytest.mark.parametrize("line, status, message", [
    ("create --scope read", 2, "--name"),
    ("create ci", 2, "--scope"),
    ("create ci --scope read,wirte", 2, "unknown scope 'wirte'"),
    ("create a/b --scope read", 2, "a token's name"),
    ("create ci --scope read --expires 99999999d", 2, "at most"),
    ("delete ci", 2, "unknown action"),
    ("reset", 2, "--all"),
    ("list", 1, "no catalog"),
    ("revoke ci", 1, "no catalog"),
])
def test_a_wrong_token_command_changes_nothing(tmp_path, line, status, message):
    assert message in token_command(tmp_path / "data", *line.split(), status=status).stderr
    assert not (tmp_path / "data").exists()


def test_without_a_token_it_stays_on_loopback(tmp_path):
    # The port is taken, so even a daemon that tried could not bind it.
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = kit.run_command("serve", "--data", tmp_path / "data",
                                 "--listen", f"0.0.0.0:{taken.getsockname()[1]}")
    assert result.returncode == 1 and "tracedepot token create" in result.stderr
    assert not (tmp_path / "data").exists()


def test_with_tokens_any_host_will_do_but_not_any_origin(locked):
    headers = bearer(locked.secrets["read"]) | {"Host": "traces.example"}
    assert locked.api.get("/v1/traces", headers=headers | {"Origin": "https://traces.example"}).ok
    for origin in "https://other.example", "http://board.example", SITE + ":8443", "null":
        reply = locked.api.get("/v1/traces", headers=headers | {"Origin": origin})
        assert "--allow-origin" in kit.problem(reply, 403)["detail"]
        assert "Access-Control-Allow-Origin" not in reply.headers


def test_a_listed_site_may_call_and_read_failures(locked):
    origin = {"Origin": SITE}
    preflight = locked.api.request("OPTIONS", "/v1/traces/1",
                                   headers=origin | {"Access-Control-Request-Method": "PATCH"})
    assert "PATCH" in preflight.headers["Access-Control-Allow-Methods"]
    assert "Authorization" in preflight.headers["Access-Control-Allow-Headers"]
    replies = {204: preflight, 401: locked.api.get("/v1/traces", headers=origin),
               200: locked.api.get("/v1/traces", headers=origin | bearer(locked.secrets["read"]))}
    for status, reply in replies.items():
        assert reply.status_code == status and "Origin" in reply.headers["Vary"]
        assert reply.headers["Access-Control-Allow-Origin"] == SITE
        assert reply.headers["Access-Control-Expose-Headers"] == "*"
        assert "Access-Control-Allow-Credentials" not in reply.headers


@pytest.mark.parametrize("origin", ["*", "board.example", SITE + "/page", "null"])
def test_allow_origin_takes_one_site(tmp_path, origin):
    result = kit.run_command("serve", "-d", tmp_path, "-l", "127.0.0.1:0", "--allow-origin", origin)
    assert result.returncode == 2 and "with its scheme" in result.stderr


@pytest.mark.skipif(not shutil.which("debuginfod-find"), reason="debuginfod-find is not installed")
def test_debuginfod_clients_send_a_token_from_a_file(locked, bundle, tmp_path):
    headers = bearer(locked.secrets["admin"])
    trace = locked.api.upload(bundle, headers=headers)
    build_id = trace.json("/modules", headers=headers)["modules"][0]["buildId"]
    for text, status in ("", 1), (f"Authorization: Bearer {locked.secrets['read']}\n", 0):
        (tmp_path / "headers").write_text(text)
        result = subprocess.run(
            [shutil.which("debuginfod-find"), "executable", build_id], capture_output=True,
            timeout=60, env={"DEBUGINFOD_URLS": locked.url,
                             "DEBUGINFOD_CACHE_PATH": tmp_path / f"cache{status}",
                             "DEBUGINFOD_HEADERS_FILE": tmp_path / "headers"})
        assert result.returncode == status, result.stderr


@pytest.fixture(scope="module")
def pem(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pem")
    for line in ("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
                 " -addext subjectAltName=IP:127.0.0.1 -keyout key -out cert",
                 "genpkey -algorithm ed25519 -out other",
                 "pkey -in key -aes128 -passout pass:word -out encrypted"):
        subprocess.run(["openssl", *line.split()], cwd=folder, check=True, capture_output=True)
    return folder


def test_commands_work_over_tls_with_a_token(tmp_path, pem, bundle):
    daemon = kit.Daemon(tmp_path, "--tls-cert", pem / "cert", "--tls-key", pem / "key")
    url = daemon.api.url = daemon.url.replace("http:", "https:")
    daemon.api.session.verify = str(pem / "cert")
    (tmp_path / "bundle.tar").write_bytes(bundle.tar())
    push = "push", tmp_path / "bundle.tar", "--server", url
    with contextlib.closing(daemon):
        daemon.start()
        assert f"listening on {url}" in daemon.log()
        env = {"TRACEDEPOT_TOKEN": create(daemon.data, "ci", "write")}
        untrusted = kit.run_command(*push, env=env)
        assert "--cacert" in untrusted.stderr and "trying again" not in untrusted.stderr
        assert "no certificates" in kit.run_command(*push, "--cacert", pem / "key").stderr
        assert "TRACEDEPOT_TOKEN" in kit.run_command(*push, "--cacert", pem / "cert").stderr
        pushed = kit.run_command(*push, "--cacert", pem / "cert", env=env)
        assert pushed.returncode == 0 and pushed.stdout.startswith(url), pushed.stderr
        pulled = kit.run_command("pull", pushed.stdout.strip(), tmp_path / "pulled", "-s", url,
                                 "--cacert", pem / "cert",
                                 "--token", create(daemon.data, "me", "read"))
        assert (tmp_path / "pulled/trace.json").exists(), pulled.stderr


@pytest.mark.parametrize("flags, message", [
    ("--tls-cert cert", "both"),
    ("--tls-cert absent --tls-key key", "--tls-cert 'absent': cannot open"),
    ("--tls-cert key --tls-key cert", "no certificate"),
    ("--tls-cert cert --tls-key cert", "no private key"),
    ("--tls-cert cert --tls-key other", "not the key of"),
    ("--tls-cert cert --tls-key encrypted", "passphrase"),
])
def test_bad_tls_files_are_named(tmp_path, pem, flags, message):
    result = kit.run_command("serve", "--data", tmp_path / "data", "--listen", "127.0.0.1:0",
                             *flags.split(), cwd=pem)
    assert result.returncode and message in result.stderr
    assert not (tmp_path / "data").exists()
