"""Usage: meson_again.py STAMP ARGUMENT...

Hands each test of a `meson test ARGUMENT...` that began at the time of STAMP to tracedepot-launch.
Meson tells a wrapper neither a test's name nor whether it should fail, but its log has both.
"""
import argparse
import json
import os
import pathlib
import subprocess
import sys

VERDICTS = {"OK": "passed", "FAIL": "failed", "ERROR": "failed", "TIMEOUT": "failed",
            "UNEXPECTEDPASS": "failed"}


def working_directory(result: dict, tests: list, build: pathlib.Path) -> pathlib.Path:
    for test in tests:
        if result["name"].endswith(test["name"]) and set(test["cmd"]) <= set(result["command"]):
            return build / (test["workdir"] or "")
    return build


def launch(result: dict, tests: list, build: pathlib.Path) -> None:
    variables = {**os.environ, **result["env"]}
    if result["result"] == "TIMEOUT":
        variables["TRACEDEPOT_TIMEOUT"] = f"{result['duration'] * 1000:.0f}ms"
    if result["result"] == "UNEXPECTEDPASS":
        variables["TRACEDEPOT_EXPECT_FAILURE"] = "1"
    subprocess.run(
        [pathlib.Path(__file__).with_name("tracedepot-launch"), VERDICTS[result["result"]],
         result["name"], *result["command"]],
        cwd=working_directory(result, tests, build), env=variables, stdin=subprocess.DEVNULL)


def main() -> None:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("-C", dest="build", type=pathlib.Path, default=".")
    build = parser.parse_known_args(sys.argv[2:])[0].build.resolve()
    began = os.stat(sys.argv[1]).st_mtime_ns
    for log in build.glob("meson-logs/*.json"):
        if log.stat().st_mtime_ns < began:
            continue
        tests = json.loads((build / "meson-info/intro-tests.json").read_bytes())
        with log.open("rb") as lines:
            for result in map(json.loads, lines):
                if result["result"] in VERDICTS:
                    launch(result, tests, build)


if __name__ == "__main__":
    main()
