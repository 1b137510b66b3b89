"""Finds the examples in a Markdown page. CONTRIBUTING.md describes the comments that steer them."""
import dataclasses
import re

DIRECTIVE = re.compile(r"<!-- (setup|status|not run): (.+?) -->", re.DOTALL)


@dataclasses.dataclass
class Example:
    line: int
    command: str
    shown: str = ""
    status: int = 0
    not_run: str = ""


def examples_in(text):
    """Each `$ ` line with the output under it, and each setup command, in order."""
    lines = enumerate(text.splitlines(), 1)
    found, current, status, not_run = [], None, 0, ""
    for number, line in lines:
        while line.startswith("<!--") and "-->" not in line:
            line += "\n" + next(lines)[1]
        directive = DIRECTIVE.fullmatch(line)
        if directive:
            name, value = directive.groups()
            if name == "setup":
                found.append(Example(number, value))
            status = int(value) if name == "status" else status
            not_run = value if name == "not run" else not_run
        elif line.startswith("    $ "):
            while line.endswith("\\"):
                line += "\n" + next(lines)[1]
            if current:
                current.status = 0
            current = Example(number, line.removeprefix("    $ "), "", status, not_run)
            found.append(current)
        elif line.startswith("    ") and current:
            current.shown += line.removeprefix("    ") + "\n"
        elif line and current:
            current, status, not_run = None, 0, ""
    return found
