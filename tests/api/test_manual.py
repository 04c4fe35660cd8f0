"""The manual's commands give what it shows, and its links lead somewhere."""

import re
import subprocess

import pytest

import kit
from kit.daemon import environment
from kit.recipes import Job

PAGES = [kit.ROOT / "README.md", *sorted((kit.ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return "".join(re.findall(f"```{language}\n(.*?)```", page.read_text(), re.S))


def shell(commands, **options):
    return subprocess.check_output(["bash", "-eo", "pipefail", "-c", commands], text=True,
                                   env=environment(), timeout=60, **options)


def steady(text):
    """Without the ids, ports and counts that differ from one run to the next."""
    return re.sub(r"\b[0-9a-f]{16}\b|127.0.0.1:\d+|[\d,]+ instructions", "*", text)


@pytest.mark.parametrize("name", ["README.md", "docs/walkthrough.md"])
def test_the_commands_find_the_examples_bug(start_daemon, name):
    page, url = kit.ROOT / name, start_daemon().api.url
    subprocess.run([kit.ROOT / "examples/record", url, kit.BINARY], check=True, env=environment(),
                   timeout=60)
    commands = blocks(page, "sh").replace("http://127.0.0.1:8734", url)
    printed = shell(commands.replace("build/tracedepot", str(kit.BINARY)), cwd=kit.ROOT)
    assert steady(printed) == steady(blocks(page, "text")) != ""


def test_the_readmes_line_for_ci_keeps_a_failing_test(start_daemon, tmp_path):
    job = Job(tmp_path, start_daemon())
    job.write({"CTestTestfile.cmake": "add_test(my_test /bin/false)\n"})
    assert job.run("bash", "-c", blocks(PAGES[0], "bash").splitlines()[0]).returncode == 8
    assert [(trace["name"], trace["exitStatus"]) for trace in job.traces()] == [("my_test", 1)]


def anchors(page):
    prose = re.sub("```.*?```", "", page.read_text(), flags=re.S)
    return [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
            for title in re.findall(r"^#+ (.*)", prose, re.M)]


def test_every_link_leads_somewhere():
    broken = []
    for page in *PAGES, kit.ROOT / "CHANGELOG.md":
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_every_page_that_the_source_names_exists():
    folders = "api base cmake collector deploy examples openapi service store trace web".split()
    files = [path for folder in folders for path in (kit.ROOT / folder).rglob("*")
             if path.is_file()]
    named = {link for path in files for link in
             re.findall(r"(docs/[\w-]+\.md)#?([\w-]*)", path.read_text(errors="replace"))}
    assert named
    assert [(path, anchor) for path, anchor in named if not (kit.ROOT / path).exists()
            or (anchor and anchor not in anchors(kit.ROOT / path))] == []


def test_no_two_headings_of_a_page_share_an_anchor():
    assert [page.name for page in PAGES if len(set(anchors(page))) < len(anchors(page))] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
