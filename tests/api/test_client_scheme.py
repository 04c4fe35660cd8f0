"""A server that is named without a scheme gets the token in clear only on loopback."""

from kit import run_command


def test_a_bare_name_means_https(scripted):
    # libcurl resolves every name under .localhost to loopback by itself.
    server = f"depot.localhost:{scripted.server_port}"
    result = run_command("list", "--server", server, env={"TRACEDEPOT_TOKEN": "td_secret"})
    assert result.returncode == 1 and f"https://{server}" in result.stderr
    assert not scripted.requests


def test_bare_loopback_means_http(scripted):
    scripted.replies.append((200, {"traces": [], "nextCursor": None}))
    result = run_command("list", "--server", f"localhost:{scripted.server_port}")
    assert result.returncode == 0, result.stderr
