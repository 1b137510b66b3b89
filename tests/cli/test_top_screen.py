"""top's screen, as tmux shows it."""
import re
import shlex
import shutil

import pytest

from demand import Faulter, until
from engines import ENGINES, need_bpf
from harness import NOBODY, PYTHON, needs_feature

pytestmark = [needs_feature("curses"),
              pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")]


class Screen:
    """A shell that runs `pgflt top WORDS`, and then prints its status and the terminal's modes."""

    def __init__(self, runner, *words, locale="C.UTF-8", size=(130, 24)):
        self.runner = runner
        self.socket = runner.folder / f"tmux-{runner.is_root}"
        command = shlex.join(map(str, ["env", f"LC_ALL={locale}", runner.binary, "top",
                                       "-d", "100ms", *words]))
        # In the foreground, so that the runner ends it.
        runner.start_program("tmux", "-D", "-S", self.socket, "-f", "/dev/null",
                             env={"LC_ALL": "C.UTF-8", "SHELL": "/bin/sh"})
        until(lambda: self.tmux("-N", "show-options", "-s", status=None).returncode == 0)
        self.tmux("new-session", "-d", "-x", size[0], "-y", size[1],
                  f"trap : INT; before=$(stty -g); {command}; echo status $?; "
                  '[ "$before" = "$(stty -g)" ] && echo modes restored; read line')
        # A hang-up won't do: its SIGCONT can leave LeakSanitizer spinning at the exit for ever.
        runner.groups.append(int(self.tmux("display-message", "-p", "#{pane_pid}").stdout))
        self.wait("q quit")

    def tmux(self, *words, **options):
        return self.runner.run_program("tmux", "-u", "-S", self.socket, *words, **options)

    def text(self, *flags):
        return self.tmux("capture-pane", "-p", *flags).stdout

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def wait(self, pattern, *flags):
        return until(lambda: re.search(pattern, self.text(*flags), re.M), self.text)

    def wait_for_rows(self, *names):
        until(lambda: tuple(re.findall(r"^ *\d+  (\S+)", self.text(), re.M)) == names, self.text)


@pytest.fixture
def pair(root, workload, cgroup):
    return [Faulter(root, workload, name, cgroup) for name in ("zebra", "aardvark")]


def keep_faulting(screen, pattern, *faulters):
    """Rows go after 30 idle intervals, and a slow machine may take that long to look."""
    def probe():
        for faulter, pages in zip(faulters, (2000, 10)):
            faulter.fault(pages)
        return re.search(pattern, screen.text(), re.M)
    return until(probe, screen.text)


def paused_on_both(screen, pair):
    """Freezes the screen with both in it, so that nothing after depends on time."""
    while True:
        keep_faulting(screen, r"zebra .*\n.*aardvark", *pair)
        screen.press("Space")
        if re.search(r"zebra .*\n.*aardvark", screen.wait("PAUSED").string):
            return
        screen.press("Space")
        until(lambda: "PAUSED" not in screen.text())


@pytest.mark.parametrize("engine", ENGINES)
def test_rows_have_counts_history_and_cgroups(root, pair, cgroup, engine):
    if engine == "bpf":
        need_bpf(root)
    screen = Screen(root, "--engine", engine, "-G", cgroup)
    assert f"from {engine}" in screen.text()
    keep_faulting(screen, rf"^ *{pair[0].pid}  zebra .* [\d,]+,000  .*█.*/{cgroup.name}$", *pair)

    def goes_dim():
        pair[0].fault(2000)
        text = screen.text("-e")
        if "aardvark" not in text:
            pair[1].fault(10)
        return re.search(r"zebra.*\n.*[\[;]2m.*aardvark", text)

    until(goes_dim, screen.text)


@needs_feature("elf")
@pytest.mark.parametrize("engine", ENGINES)
def test_enter_opens_functions_and_regions(root, pair, cgroup, engine):
    if engine == "bpf":
        need_bpf(root)
    screen = Screen(root, "--engine", engine, "-G", cgroup)
    paused_on_both(screen, pair)
    screen.press("Down", "Enter")
    screen.wait(rf"aardvark/{pair[1].pid}: \d+ faults since Enter")
    pair[0].fault(55)
    pair[1].fault(321)
    # Faults that were on their way as it opened may be counted: there are 10 in each round.
    screen.wait(r"^ +3\d1 +0 .* demanded_pages +on_demand\.c:\d+ +demanded_pages\n\n"
                r".* region\n +3\d1 .*\[anon\]$")
    pair[1].end()
    screen.wait("it has ended")
    screen.press("Escape")
    screen.wait("Enter open")


COLD_READS = """
import mmap, os, time
file = os.open("cold", os.O_RDWR | os.O_CREAT)
os.write(file, os.urandom(1 << 20))
os.fsync(file)
print("ready", flush=True)
while True:
    os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)
    with mmap.mmap(file, 0) as pages:
        pages[0]
    time.sleep(0.02)
"""


@pytest.mark.parametrize("engine", ENGINES)
def test_a_row_has_its_main_cause_and_enter_lists_them_all(root, engine):
    if engine == "bpf":
        need_bpf(root)
    reader = root.start_waiting(PYTHON, "-c", COLD_READS)
    screen = Screen(root, "--engine", engine, "-p", reader.pid, size=(80, 24))
    screen.wait(rf"stall/s +main cause.*\n *{reader.pid} .* disk [\d.]+%")
    screen.press("Enter")
    screen.wait(r"max +cause +holder +holder_call\n(.*\n)*.* disk$")


def test_sort_filter_pause_help_and_resize(root, pair, cgroup):
    screen = Screen(root, "-G", cgroup)
    paused_on_both(screen, pair)
    frozen = screen.text()
    pair[1].fault(7777)
    screen.wait(r"[\[;]7m.*zebra", "-e")

    screen.press("c")
    screen.wait_for_rows("aardvark", "zebra")
    screen.press("s")
    screen.wait(r"stall history(.|\n)*by stall")
    screen.press("/", "Z", "E", "q", "BSpace", "Enter")
    screen.wait_for_rows("zebra")
    screen.press("/", "n", "o", "n", "e")
    screen.wait("Nothing that faulted matches")
    screen.press("Escape")
    screen.wait("Enter open")
    screen.press("h")
    screen.wait("this help")
    screen.press("x", "f")
    until(lambda: screen.text() == frozen, screen.text)

    screen.tmux("resize-window", "-x", 44, "-y", 8)
    screen.wait(r"command +faults/s +stall/s\n.*zebra.*\n.*aardvark.*\n\nPAUSED .* q quit\n\Z")
    screen.tmux("resize-window", "-x", 2, "-y", 2)
    screen.tmux("resize-window", "-x", 130, "-y", 24)
    until(lambda: screen.text() == frozen, screen.text)

    # What was counted during the pause is in the closing total.
    screen.press("q")
    total = screen.wait(r"^pgflt: ([\d,]+) faults")[1]
    assert int(total.replace(",", "")) % 10 == 7


@pytest.mark.parametrize("engine", ENGINES)
def test_b_changes_what_a_row_is_and_enter_opens_a_sum(root, pair, cgroup, workload, engine):
    if engine == "bpf":
        need_bpf(root)
    twin = Faulter(root, workload, "zebra", cgroup)
    # Rows go after 30 intervals, and these must last until the pause.
    screen = Screen(root, "--engine", engine, "-G", cgroup, "--by", "comm", "-d", "300ms")
    for faulter, pages in zip([*pair, twin], (500, 30, 200)):
        faulter.fault(pages)
    screen.wait(r"^ *zebra .* 700 ")
    screen.press("Space", "b")
    screen.wait(rf"^ *cgroup .*\n */{cgroup.name} .* 730 .*\n\n")
    screen.press("b")
    screen.wait(rf"^ *{twin.pid}  zebra .* 200 ")
    screen.press("b", "c", "Down", "Enter")
    screen.wait_for_rows("zebra", "zebra")
    screen.wait("filter: zebra")


@pytest.mark.parametrize("key", ["q", "C-c"])
def test_leaving_restores_the_terminal(root, pair, key):
    screen = Screen(root, "-p", pair[0].pid)
    pair[0].fault(100)
    screen.press(key)
    text = screen.wait("^status 0\nmodes restored").string
    assert "100 faults (100 minor)" in text and "q quit" not in text and "Ctrl-C" not in text


def test_names_stay_text_and_an_ascii_terminal_gets_ascii(root, workload):
    odd = Faulter(root, workload, "a\033[2Jb")
    screen = Screen(root, "-p", odd.pid, locale="C")
    assert keep_faulting(screen, r"a\\x1b\[2Jb .*#", odd).string.isascii()


def test_without_privilege_it_says_where_the_counts_are_from(root, user, pair):
    screen = Screen(user, "-p", pair[0].pid)
    keep_faulting(screen, r"Counts from /proc.*\n.*\n.*zebra +[\d,]+ +0 +\? ", pair[0])
    until(lambda: pair[0].fault(1) or screen.press("Enter") or "Not opened" in screen.text())
    assert "another user's" in screen.text()


def test_a_child_that_outlives_it_can_still_print(pgflt):
    script = "(until [ -e later ]; do sleep 0.05; done; echo late) & exec sleep 60"
    screen = Screen(pgflt, "--", "sh", "-c", script)
    screen.press("q")
    assert "was ended with SIGTERM" in screen.wait("status 0").string
    (pgflt.folder / "later").touch()
    screen.wait("^late$")


def test_another_users_command_can_open_its_own_output(root):
    script = "echo hi >/dev/stderr; until [ -e go ]; do sleep 0.05; done; echo last >/dev/stdout"
    screen = Screen(root, "--run-as", NOBODY, "--", "sh", "-c", script)
    (root.folder / "go").touch()
    assert "hi\nlast\n" in screen.wait(r"status \d").string


def test_what_a_command_prints_is_there_after_the_screen(anyone):
    script = "echo first; echo second >/dev/stderr; until [ -e go ]; do sleep 0.05; done; echo last"
    screen = Screen(anyone, "--", "sh", "-c", script)
    (anyone.folder / "go").touch()
    assert "first\nsecond\nlast\n" in screen.wait("status 0").string
