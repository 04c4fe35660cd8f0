"""tracedepot-ci with each real runner but CTest, and the steps of the CI services' recipes."""

import re
import sys
import sysconfig

import pytest
import yaml

import kit
from kit.recipes import RECIPES, Job, needs

PROGRAM = """#include <assert.h>
#include <stdlib.h>
int main(int argc, char **argv)
{
    assert(argc > 1 || !getenv("BUG"));
    return argc > 1 ? atoi(argv[1]) : 0;
}
"""


@pytest.fixture
def job(start_daemon, tmp_path):
    (tmp_path / "a project").mkdir()
    return Job(tmp_path / "a project", start_daemon())


@needs("cargo")
def test_cargo(job):
    job.write({
        "Cargo.toml": '[package]\nname = "sums"\nversion = "0.1.0"\nedition = "2021"\n',
        "src/lib.rs": '#[test]\nfn one() { assert!(std::env::var("BUG").is_err()); }\n',
        "src/main.rs": "fn main() {}\n"})
    command = ["cargo", "test", "--offline", "--lib", "--bins"]
    job.check_green_then_red(command, ["sums src/lib.rs", "sums src/main.rs"], "sums src/lib.rs",
                             "lib.rs:2")
    job.write({".cargo/config.toml": '[target.x86_64-unknown-linux-gnu]\nrunner = "env -u BUG"\n'})
    assert "runner already" in job.run("tracedepot-ci", *command, check=True, BUG="1").stdout


@needs("go")
def test_go(job):
    job.write({"go.mod": "module example.com/sums\n\ngo 1.19\n", "add/add_test.go": """package add
import ("os"; "testing")
func TestOne(t *testing.T) {
    if os.Getenv("BUG") != "" { t.Fatal("wrong") }
}
"""})
    job.check_green_then_red(["go", "test", "-vet=off", "./..."], ["example.com/sums/add"],
                             "example.com/sums/add", "add_test.go:4")


EXTENSION = """#include <stdlib.h>
#include <Python.h>
static PyObject *one(PyObject *self, PyObject *none)
{
    return PyLong_FromLong(*(getenv("BUG") ? NULL : &(long){ 1 }));
}
static PyMethodDef methods[] = { { "one", one, METH_NOARGS }, { 0 } };
static PyModuleDef module = { PyModuleDef_HEAD_INIT, "sums", .m_methods = methods };
PyMODINIT_FUNC PyInit_sums(void) { return PyModule_Create(&module); }
"""


def test_pytest_with_an_extension_that_crashes(job):
    job.write({"sums.c": EXTENSION,
               "test_sums.py": "import sums\ndef test_one(): assert sums.one() == 1\n",
               "test_later.py": "import pytest\ndef test_later(): pytest.skip()\n"})
    if job.run("cc", "-g", "-shared", "-fPIC", "-I", sysconfig.get_path("include"), "sums.c",
               "-o", "sums.so").returncode:
        pytest.skip("Python's headers are missing")
    result = job.run("tracedepot-ci", sys.executable, "-m", "pytest", BUG="1",
                     PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    assert result.returncode == 139 and job.names() == ["test_sums.py"], result.stdout
    assert "sums.c:5" in result.stdout


@needs("meson")
def test_meson(job):
    job.write({"sum.c": PROGRAM, "meson.build": """project('sums', 'c')
sum = executable('sum', 'sum.c')
test('one', sum)
test('skips', sum, args: '77')
test('should fail', sum, args: '1', should_fail: true)
"""})
    job.run("meson", "setup", "build", check=True)
    job.check_green_then_red(["meson", "test", "-C", "build"], ["one"], "one", "sum.c:5")
    wrapped = job.run("meson", "test", "-C", "build", "--wrapper", "tracedepot-ci", "one", BUG="1")
    assert wrapped.returncode == 1 and job.names() == ["one", "one", "sum"]


def test_make(job):
    job.write({"sum.c": PROGRAM,
               "Makefile": "CFLAGS = -g\ncheck: sum\n\t$(TRACE) ./sum\n\t$(TRACE) ./sum 0\n"})
    job.run("make", "sum", check=True)
    job.check_green_then_red(["make", "check"], ["make check"], "make check", "sum.c:5")
    each = job.run("make", "check", "TRACE=tracedepot-ci", BUG="1", TRACEDEPOT_TAG="os:linux",
                   TRACEDEPOT_CI_VARIANT="clang")
    newest = job.traces()[0]
    assert each.returncode == 2 and newest["name"] == "sum (clang)"
    assert newest["tags"] == {"os": "linux", "test": "sum"}


def test_a_crash_is_not_taken_for_the_scripts(job):
    result = job.run("tracedepot-ci", "sh", "-c", "kill -ABRT $$")
    assert result.returncode == 134 and "tracedepot-launch" not in result.stdout


def test_a_wrong_setting_only_costs_the_recording(job):
    result = job.run("tracedepot-ci", "sh", "-c", "exit 3", TRACEDEPOT_TIMEOUT="soon")
    assert result.returncode == 3 and "TRACEDEPOT_TIMEOUT" in result.stdout


SCRIPT = "mkdir -p deep && cd deep && tracedepot-ci sh -c 'exit 3'"


def run_on_github(job, server):
    """Gives the result, and the folder that would become an artifact."""
    fetch, test, keep = yaml.safe_load(
        (RECIPES / "github-action/action.yml").read_text())["runs"]["steps"]
    values = {"inputs.server": server, "inputs.token": "", "inputs.variant": "",
              "inputs.run": SCRIPT}

    def expand(text):
        return re.sub(r"\$\{\{ (\S+) \}\}", lambda match: values[match[1]], text)

    def run(step):
        return job.run("bash", "-eo", "pipefail", "-c", step["run"], PATH="/usr/bin:/bin",
                       RUNNER_TEMP=str(job.folder), GITHUB_OUTPUT="outputs",
                       **{name: expand(value) for name, value in step["env"].items()})

    assert run(fetch).returncode == 0
    for line in (job.folder / "outputs").read_text().splitlines():
        values["steps.client.outputs." + line.partition("=")[0]] = line.partition("=")[2]
    return run(test), job.folder / expand(keep["with"]["path"])


def run_on_gitlab(job, server):
    template = yaml.safe_load((RECIPES / "gitlab-ci.yml").read_text())[".tracedepot"]
    result = job.run("bash", "-eo", "pipefail", "-c", template["before_script"][0] + SCRIPT,
                     PATH="/usr/bin:/bin", TMPDIR=str(job.folder), CI_PROJECT_DIR=str(job.folder),
                     **({"TRACEDEPOT_URL": server} if server else {}))
    return result, job.folder / template["artifacts"]["paths"][0]


@pytest.mark.parametrize("run_on", [run_on_github, run_on_gitlab])
class TestServices:
    def test_without_a_server_the_tests_simply_run(self, job, run_on, closed_url):
        for server in "", closed_url:
            result, artifact = run_on(job, server)
            assert result.returncode == 3 and not artifact.exists(), result.stdout

    @pytest.fixture
    def client(self):
        path = kit.BINARY.with_name("tracedepot-client.tar.gz")
        if not path.exists():
            pytest.skip("the target `client` was not built")
        return path

    def test_the_servers_client_uploads_a_failure(self, job, run_on, client):
        result, artifact = run_on(job, job.daemon.url)
        assert result.returncode == 3 and job.names() == ["sh"], result.stdout
        assert not artifact.exists()

    def test_a_refused_trace_lands_in_the_artifact(self, job, run_on, client, scripted):
        scripted.replies += [(200, client.read_bytes())] + [(403, {"detail": "no"})] * 9
        result, artifact = run_on(job, scripted.url)
        assert result.returncode == 3 and list(artifact.glob("trace-*/trace.json")), result.stdout
