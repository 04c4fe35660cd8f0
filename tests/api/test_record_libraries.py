"""tracedepot record starts quickly because it loads the large libraries only when it needs them."""

import re

import pytest

from test_record import job, record, saved, subject, uploaded

__all__ = ["job", "subject"]  # fixtures

LARGE = {"archive", "crypto", "curl", "gnutls", "pq", "sqlite3"}


def record_and_list_libraries(*arguments):
    """The loader reports on other programs too, so this follows what tracedepot itself asks for."""
    result = record(*arguments, env={"LD_DEBUG": "files"})
    us = r"(?:tracedepot|lib[at]san\.so\S*)"  # a sanitizer calls dlopen() for us
    asked = re.findall(rf"file=lib(\w+)\.so\S* \[0\]; +[a-z ]+ by \S*/{us} \[", result.stderr)
    assert "c" in asked
    return result, LARGE.intersection(asked)


@pytest.mark.parametrize("words, kept", [
    ("", 1), ("-o out", 1), ("--on-failure --push http://localhost:9", 0)])
def test_a_run_that_uploads_nothing_needs_none(subject, words, kept):
    result, loaded = record_and_list_libraries(*words.split(), subject, "exit", 0)
    assert (result.returncode, len(saved()), loaded) == (0, kept, set())


def test_an_upload_loads_what_it_needs(api, subject):
    result, loaded = record_and_list_libraries("--push", api.url, subject, "exit", 3)
    assert uploaded(api, result.stderr)["exitStatus"] == 3
    assert "curl" in loaded and "pq" not in loaded
