"""Usage: generate.py TRACEDEPOT FOLDER

Writes the man page and the bash completion into FOLDER: the templates here, filled in from the
binary's own tables of commands and options.
"""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any, Iterator

Entry = dict[str, Any]

# What a placeholder of the help completes to. The completion's template knows these kinds.
KINDS = {"FILE": "@file", "PATH": "@file", "DIR": "@folder", "DEST": "@folder",
         "COMMAND": "@command", "PID": "@pid"}
# A help that is a list, such as "for create: read, write or admin", gives the values.
CHOICES = re.compile(r"(?:^|: )((?:[a-z-]+, )+[a-z-]+) or ([a-z-]+)(?:$|[,;]| \()")


def roff(text: str) -> str:
    for plain, escaped in ("\\", r"\e"), ("-", r"\-"), ("'", r"\(aq"), ("`", r"\(ga"):
        text = text.replace(plain, escaped)
    return re.sub(r"^\.", r"\\&.", text, flags=re.MULTILINE)


def spellings(option: Entry) -> list[str]:
    return [f"-{letter}" for letter in option["letter"]] + [f"--{option['name']}"]


def man_section(command: Entry) -> Iterator[str]:
    options = " [OPTION]..." if command["options"] else ""
    yield f".SS tracedepot {command['name']}{options} {roff(command['operands'])}".rstrip()
    yield roff(command["summary"]) + "."
    for paragraph in filter(None, command["details"].rstrip().split("\n\n")):
        yield ".PP"
        is_example = paragraph.startswith(" ")
        yield f".EX\n{roff(paragraph)}\n.EE" if is_example else roff(paragraph)
    for option in command["options"]:
        names = ", ".join(rf"\fB{roff(name)}\fR" for name in spellings(option))
        value = rf" \fI{roff(option['placeholder'])}\fR" if option["placeholder"] else ""
        yield from (".TP", names + value, roff(option["help"]))


def value_kind(option: Entry) -> str:
    if choices := CHOICES.search(option["help"]):
        return " ".join([*choices[1].split(", "), choices[2]])
    return KINDS.get(option["placeholder"], "")


def operand_kind(operand: str) -> str:
    return operand.replace("|", " ") if "|" in operand else KINDS.get(operand.strip("[]."), "")


def completion_case(command: Entry) -> Iterator[str]:
    flags = [f"--{option['name']}" for option in command["options"]] + ["--help"]
    values = [f"[{name}]={shlex.quote(value_kind(option))}" for option in command["options"]
              if option["placeholder"] for name in spellings(option)]
    operands = [operand_kind(word) for word in command["operands"].split() if word != "[--]"]
    yield f"\t{command['name']})"
    yield f"\t\toptions={shlex.quote(' '.join(flags))}"
    yield f"\t\tvalues=({' '.join(values)})"
    yield f"\t\toperands=({shlex.join(operands)})"
    yield "\t\t;;"


def main(binary: str, folder: str) -> None:
    commands = json.loads(subprocess.check_output([binary, "describe"]))
    fields = {
        "VERSION": subprocess.check_output([binary, "--version"], text=True).strip(),
        "NAMES": " ".join(command["name"] for command in commands),
        "SECTIONS": "\n".join(line for command in commands for line in man_section(command)),
        "CASES": "\n".join(line for command in commands for line in completion_case(command)),
    }
    for template in Path(__file__).parent.glob("*.in"):
        text = re.sub(r"@([A-Z]+)@", lambda field: fields[field[1]], template.read_text())
        Path(folder, template.stem).write_text(text)


if __name__ == "__main__":
    main(*sys.argv[1:])
