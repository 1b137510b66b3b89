"""--run-as: pgflt keeps root's rights, and the command and the files are the user's."""
import os
import pwd
import shlex

import pytest

from harness import NOBODY, counts_live_faults

NAME = pwd.getpwuid(NOBODY).pw_name


@pytest.mark.parametrize("who", [NAME, NOBODY])
def test_the_command_has_only_that_users_rights(root, who):
    said = root.run("record", "--run-as", who, "--", "sh", "-c",
                    'id; echo "$USER $HOME"; grep CapEff /proc/self/status; touch made').stdout
    expected = root.run_program("id", NAME).stdout
    assert said == f"{expected}{NAME} {pwd.getpwuid(NOBODY).pw_dir}\nCapEff:\t{0:016x}\n"
    assert {path.stat().st_uid for path in root.folder.iterdir()} == {NOBODY}


@counts_live_faults
@pytest.mark.parametrize("words", ["record -o out", "export --format jsonl -o out"])
def test_that_user_reads_what_only_root_could_see(root, user, workload, words):
    root.run(*words.split(), "--run-as", NAME, "--", workload("stages"), "read=200")
    assert (root.folder / "out").stat().st_mode & 0o777 == 0o600
    text = (user.run("export", "-i", "out") if "record" in words
            else user.run_program("cat", "out")).stdout
    assert 200 <= text.count('"mode":"kernel"') < 230


def test_a_ctf_export_is_theirs_too(root):
    root.run("export", "-o", "out.ctf", "--", "true")
    root.run("export", "-o", "out.ctf", "--run-as", NAME, "--", "true")
    assert {path.stat().st_uid for path in root.folder.rglob("*")} == {NOBODY}


@pytest.mark.parametrize("mode", [0o700, 0o750, 0o755], ids=oct)
@pytest.mark.parametrize("is_empty", [True, False], ids=["empty", "an export and more"])
def test_but_not_a_folder_that_root_may_need(root, mode, is_empty):
    folder = root.folder / "out.ctf"
    folder.mkdir(mode=mode)
    if not is_empty:
        root.run("export", "-o", "out.ctf", "--", "true")
        (folder / "notes").touch()
    said = root.run("export", "-q", "-o", "out.ctf", "--run-as", NAME, "--", "true").stderr
    assert folder.stat().st_uid == 0
    assert ("unable to read out.ctf" in said and "chown" in said) == (mode != 0o755)
    os.chown(folder, NOBODY, NOBODY)
    for path in ("out.ctf", "new.ctf"):
        assert "chown" not in root.run("export", "-o", path, "--run-as", NAME, "true").stderr


def test_their_link_is_refused_with_a_remedy_that_works(root, user):
    user.run_program("ln", "-s", "target", "link")
    said = root.run("record", "--run-as", NAME, "-o", "link", "true", status=125).stderr
    assert "name the place that it leads to" in said
    root.run("record", "--run-as", NAME, "-o", "target", "true")
    user.run("report", "-i", "link")


def test_whoever_called_sudo_need_not_be_listed(root):
    sudo = {"SUDO_USER": "from-ldap", "SUDO_UID": "43210", "SUDO_GID": "43211"}
    said = root.run("record", "--run-as", "from-ldap", "--", "sh", "-c", "id -u; id -G", env=sudo)
    assert said.stdout == "43210\n43211\n"


def test_refusals_come_before_anything_runs(root, user):
    assert "no user" in root.run("record", "--run-as", "no-such", "touch", "made",
                                 status=125).stderr
    assert "only root" in user.run("record", "--run-as", "root", "touch", "made", status=125).stderr
    assert not os.listdir(root.folder)


def test_the_advice_to_use_sudo_runs_nothing_else_as_root(root, user):
    said = user.run("trace", "--syscalls", "-o", "out", "--", "id", "-u", status=125).stderr
    advice = shlex.split(said.split("sudo ")[1])
    assert root.run_program(*advice).stdout == f"{NOBODY}\n"
    assert (root.folder / "out").stat().st_uid == NOBODY
