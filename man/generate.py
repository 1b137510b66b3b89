"""Turns pgflt's own tables of commands and options into its other documents.

generate.py PGFLT FOLDER writes the man pages and the shell completions.
generate.py PGFLT prints docs/reference/commands.md.
"""
import dataclasses
import json
import pathlib
import re
import subprocess
import sys
from typing import Any, Optional

HERE = pathlib.Path(__file__).resolve().parent
PATH_VALUES = ("FILE", "FOLDER", "LIST")


@dataclasses.dataclass
class Flag:
    group: str
    names: list[str]
    value: Optional[str]
    help: str
    choices: list[str]

    @property
    def needs_value(self) -> bool:
        """An optional value is in brackets."""
        return self.value is not None and not self.value.endswith("]")


@dataclasses.dataclass
class Command:
    name: str
    summary: str
    usage: str
    examples: str
    flags: list[Flag]


def choices_of(flag: dict[str, Any], usage: str, fields: list[str]) -> list[str]:
    value = flag["value"] or ""
    if flag["names"] == "--format" and "|" not in value:
        listed = re.search(r"--format ([a-z|-]+)", usage)
        value = listed[1] if listed else ""
        return value.split("|")
    if value == "FIELDS" and "--by" in flag["names"]:
        return fields
    return value.split("|") if re.fullmatch(r"[a-z-]+(\|[a-z-]+)+", value) else []


def read_commands(pgflt: str) -> list[Command]:
    tables = json.loads(subprocess.run([pgflt, "--help=json"], check=True,
                                       stdout=subprocess.PIPE).stdout)
    commands = []
    for command in tables["commands"]:
        flags: list[Flag] = []
        for flag in command["flags"]:
            # An earlier flag hides a later one of the same name.
            names = [name for name in flag["names"].split()
                     if not any(name in earlier.names for earlier in flags)]
            if names:
                flags.append(Flag(flag["group"], names, flag["value"], flag["help"],
                                  choices_of(flag, command["usage"], tables["fields"])))
        commands.append(Command(**{**command, "flags": flags}))
    return commands


def plain(text: str) -> str:
    """Text that scdoc won't take for markup."""
    return re.sub(r"^([-.#|:;\[\]])", r"\\\1", re.sub(r"([\\*_])", r"\\\1", text))


def literal(text: str) -> str:
    lines = [line.strip().replace("\\", "\\\\") for line in text.strip().splitlines()]
    return "\n".join(["```", *lines, "```"])


def command_page(command: Command) -> str:
    parts = [f"pgflt-{command.name}(1)", "# NAME",
             f"pgflt-{command.name} - {plain(command.summary[0].lower() + command.summary[1:])}",
             "# SYNOPSIS", f"*pgflt {command.name}* {plain(' '.join(command.usage.split()))}",
             "# DESCRIPTION", (HERE / f"{command.name}.scd").read_text().strip(), "# OPTIONS"]
    group = "Options"
    for flag in command.flags:
        if flag.group != group:
            group = flag.group
            parts.append(f"## {group}")
        names = ", ".join(f"*{name}*" for name in flag.names)
        value = f" _{flag.value}_" if flag.value else ""
        parts.append(f"{names}{value}\n\t{plain(flag.help)}")
    parts += ["# EXAMPLES", literal(command.examples), "# SEE ALSO", "*pgflt*(1)"]
    return "\n\n".join(parts)


def main_page(commands: list[Command]) -> str:
    listing = "\n\n".join(f"*pgflt-{command.name}*(1)\n\t{plain(command.summary)}"
                          for command in commands)
    return (HERE / "pgflt.scd").read_text().replace("@COMMANDS@", listing)


def option_list(flags: list[Flag]) -> str:
    return "\n".join(f"- `{', '.join(flag.names)}{' ' + flag.value if flag.value else ''}`: "
                     f"{flag.help}" for flag in flags)


def reference(commands: list[Command]) -> str:
    parts = ["<!-- `make reference` writes this from the tables of flags in src/. -->",
             "# Commands and options"]
    common: dict[str, list[Flag]] = {}
    for command in commands:
        groups = {flag.group: [each for each in command.flags if each.group == flag.group]
                  for flag in command.flags}
        usage = f"pgflt {command.name} {command.usage}".replace("\n", "\n    ")
        parts += [f"## {command.name}", f"{command.summary}.", f"    {usage}",
                  option_list(groups.pop("Options", []))]
        # The first command takes every group, and hides none of their names.
        common = common or groups
        lacking = [f'"{title}"' for title in common if title not in groups]
        parts.append(
            f"Common options that don't apply: {', '.join(lacking)}." if lacking else "")
    parts += ["## Common options", "A command's own option hides a common one of the same name."]
    for title, flags in common.items():
        parts += [f"### {title}", option_list(flags)]
    return "\n\n".join(filter(None, parts)) + "\n"


def bash_completion(commands: list[Command]) -> str:
    cases = []
    for command in commands:
        for flag in command.flags:
            if flag.needs_value:
                pattern = "|".join(f"{command.name}:{name}" for name in flag.names)
                cases.append(f"\t{pattern}) words='{' '.join(flag.choices)}' ;;")
        names = " ".join(name for flag in command.flags for name in flag.names)
        cases.append(f"\t{command.name}:*) [[ $word == -* ]] && words='{names}' ;;")
    return "\n".join([
        "# Where no word is offered, bash completes file names.",
        "_pgflt() {",
        "\tlocal word=${COMP_WORDS[COMP_CWORD]} words= i",
        "\tfor ((i = 2; i < COMP_CWORD; i++)); do",
        "\t\t[[ ${COMP_WORDS[i]} == -- ]] || continue",
        '\t\t((i + 1 == COMP_CWORD)) && mapfile -t COMPREPLY < <(compgen -c -- "$word")',
        "\t\treturn 0",
        "\tdone",
        "\tcase ${COMP_WORDS[1]}:${COMP_WORDS[COMP_CWORD - 1]} in", *cases, "\tesac",
        f"\t((COMP_CWORD == 1)) && words='{' '.join(command.name for command in commands)}'",
        '\tmapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")',
        "}",
        "complete -o default -F _pgflt pgflt", ""])


def zsh_quote(text: str) -> str:
    return re.sub(r"([\[\]:\\])", r"\\\1", text).replace("'", "'\\''")


def zsh_completion(commands: list[Command]) -> str:
    lines = ["#compdef pgflt", "if ((CURRENT == 2)); then", "\tlocal -a names=(",
             *(f"\t\t'{command.name}:{zsh_quote(command.summary)}'" for command in commands),
             "\t)", "\t_describe command names", "\treturn", "fi", "shift words",
             "((CURRENT--))", "case $words[1] in"]
    for command in commands:
        lines.append(f"{command.name}) _arguments -S \\")
        for flag in command.flags:
            action = (f"({' '.join(flag.choices)})" if flag.choices
                      else "_files" if flag.value in PATH_VALUES else " ")
            value = f":{zsh_quote(flag.value or '')}:{action}" if flag.needs_value else ""
            lines += [f"\t'*{name}[{zsh_quote(flag.help)}]{value}' \\" for name in flag.names]
        launches = "COMMAND" in command.usage
        lines.append("\t'*::command:_normal' ;;" if launches else "\t'*:file:_files' ;;")
    return "\n".join([*lines, "esac", ""])


def fish_quote(text: str) -> str:
    return "'" + re.sub(r"(['\\])", r"\\\1", text) + "'"


def fish_completion(commands: list[Command]) -> str:
    lines = []
    for command in commands:
        lines.append(f"complete -c pgflt -n __fish_use_subcommand -f -a {command.name} "
                     f"-d {fish_quote(command.summary)}")
        for flag in command.flags:
            names = " ".join(f"-l {name[2:]}" if name.startswith("--") else f"-s {name[1:]}"
                             for name in flag.names)
            value = ("" if not flag.needs_value else " -r" if flag.value in PATH_VALUES
                     else f" -x -a '{' '.join(flag.choices)}'")
            lines.append(f"complete -c pgflt -n '__fish_seen_subcommand_from {command.name}' "
                         f"{names}{value} -d {fish_quote(flag.help)}")
    return "\n".join([*lines, ""])


def main(pgflt: str, folder: pathlib.Path) -> None:
    commands = read_commands(pgflt)
    pages = {f"pgflt-{command.name}.1": command_page(command) for command in commands}
    for name, page in {**pages, "pgflt.1": main_page(commands)}.items():
        (folder / name).write_bytes(subprocess.run(["scdoc"], input=(page + "\n").encode(),
                                                   check=True, stdout=subprocess.PIPE).stdout)
    (folder / "pgflt").write_text(bash_completion(commands))
    (folder / "_pgflt").write_text(zsh_completion(commands))
    (folder / "pgflt.fish").write_text(fish_completion(commands))


if __name__ == "__main__":
    if sys.argv[2:]:
        main(sys.argv[1], pathlib.Path(sys.argv[2]))
    else:
        print(reference(read_commands(sys.argv[1])), end="")
