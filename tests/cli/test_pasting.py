"""What is printed to paste is given to real shells, and the program says what reached it."""
import os
import pathlib
import re
import shutil

import pytest

from harness import PAGE, heavy
from reports import findings, kernel_count

pytestmark = heavy("time")
HUGE_PAGES = pathlib.Path("/sys/kernel/mm/transparent_hugepage/enabled")
AWKWARD = [os.fsdecode(word) for word in (
    b"for x in y:\n\tprint('a', \"b\")", b"ends\n\n", b"\n", b"", b"-n\t%s\\c!x", b"caf\xe9",
    "\u202eé\u009b".encode(), b"it's $HOME `id` \"${x}\" *", b"=ls", b"~", bytes(range(1, 256)))]


@pytest.fixture(params=["dash", "bash"])
def shell(request):
    if not shutil.which(request.param):
        pytest.skip(f"needs {request.param}")
    return request.param


def witnessed(runner, name):
    path = runner.folder / name
    words = path.read_bytes().split(b"\0")[:-1]
    path.unlink()
    return list(map(os.fsdecode, words))


def paste(runner, shell, text, **env):
    """Gives the arguments and the variables that reached the witness."""
    for name in ("arguments", "variables"):
        (runner.folder / name).unlink(missing_ok=True)
    runner.run_program(shell, input=text, env={"QUICK": "1", **env})
    variables = [word.split("=", 1) for word in witnessed(runner, "variables")]
    assert len(dict(variables)) == len(variables)
    return witnessed(runner, "arguments"), dict(variables)


def printed_fixes(screen):
    return re.findall(r"^ +(?:GLIBC_TUNABLES|env )(?:.*\\\n)*.*\n", screen, re.MULTILINE)


def test_any_argument_survives(pgflt, workload, shell):
    pgflt.run("record", "--", workload("witness"), *AWKWARD)
    finding = findings(pgflt)["allocator-churn"]
    pastes = [finding["fix"]]
    for width in (24, 33, 47, 80, 100_000):
        (printed,) = printed_fixes(pgflt.run("report", env={"COLUMNS": str(width)}).stdout)
        assert max(map(len, printed.splitlines())) <= width
        pastes.append(printed)
    for text in pastes:
        assert text.replace("\n", "").isprintable()
        arguments, variables = paste(pgflt, shell, text)
        assert arguments == AWKWARD
        assert variables["GLIBC_TUNABLES"] == finding["env"]["GLIBC_TUNABLES"]


@pytest.mark.parametrize("name", ["A=b", "time", "if", "test", "%1", "new\nline\udcff"])
def test_any_program_survives(pgflt, workload, shell, name):
    shutil.copy(workload("witness"), pgflt.folder / name)
    path = {"PATH": f"{pgflt.folder}:/usr/bin:/bin"}
    fix = findings(pgflt, "--", name, "word", env=path)["allocator-churn"]["fix"]
    assert paste(pgflt, shell, fix, **path)[0] == ["word"]


@pytest.mark.parametrize("launcher, kept", [
    ([], "glibc.malloc.perturb=1:"),
    (["env", "A=1"], "glibc.malloc.perturb=1:"),
    (["env", "GLIBC_TUNABLES=glibc.malloc.trim_threshold=1"], "glibc.malloc.trim_threshold=1:"),
    (["nice", "env", "-i", "A=1"], ""),
    (["env", "-u", "GLIBC_TUNABLES"], "")])
def test_a_fix_adds_to_the_tunables_and_wins(pgflt, workload, shell, launcher, kept):
    command = [*launcher, workload("witness")]
    inherited = {"GLIBC_TUNABLES": "glibc.malloc.perturb=1"}
    pgflt.run("record", "--", *command, env=inherited)
    finding = findings(pgflt, env=inherited)["allocator-churn"]
    assert "perturb" not in finding["fix"]
    variables = paste(pgflt, shell, finding["fix"], **inherited)[1]
    assert variables["GLIBC_TUNABLES"] == kept + finding["env"]["GLIBC_TUNABLES"]
    saved = kernel_count(pgflt, *command) - kernel_count(pgflt, shell, "-c", finding["fix"])
    assert saved >= 0.8 * finding["faults"]


def test_two_findings_give_one_line(pgflt, workload, shell):
    if not HUGE_PAGES.exists() or "[madvise]" not in HUGE_PAGES.read_text() or PAGE != 4096:
        pytest.skip("needs 4 KiB pages, and transparent huge pages set to madvise")
    fill = {"FILL": "1"}
    pgflt.run("record", "--", workload("witness"), env=fill)
    found = findings(pgflt)
    assert set(found) == {"allocator-churn", "wants-huge-pages"}
    (fix,) = {finding["fix"] for finding in found.values()}
    (printed,) = printed_fixes(pgflt.run("report").stdout)
    before = kernel_count(pgflt, workload("witness"), env=fill)
    for text in (fix, printed):
        saved = before - kernel_count(pgflt, shell, "-c", text, env=fill)
        assert saved >= 0.9 * sum(finding["faults"] for finding in found.values())


def test_a_remedy_repeats_the_command_line(user, workload, shell):
    words = ["trace", "-p", str(os.getpid() if os.geteuid() == 0 else 1), "--", "true", *AWKWARD]
    said = user.run(*words, status=None).stderr
    remedy = re.search(r"sudo \S*pgflt .*", said)[0]
    arguments, _ = paste(user, shell, f'sudo() {{ {workload("witness")} "$@"; }}\n{remedy}')
    assert arguments[-len(words) + 1:] == words[1:]


def test_a_page_has_a_placeholder_for_the_arguments(pgflt, workload):
    pgflt.run("record", "--", "env", "GLIBC_TUNABLES=glibc.secret=1", workload("witness"), "secret")
    page = pgflt.run("export", "--format", "html", "-o", "-").stdout
    assert "secret" not in page and ' env ARGUMENTS"' in page
    page = pgflt.run("export", "--with-arguments", "--format", "html", "-o", "-").stdout
    assert 'witness secret"' in page and ' ARGUMENTS"' not in page
