"""Controls in a traced program's names, and what reverses text, reach no terminal."""
import re

import pytest

from cold_starts import major_faults
from reports import evict, make_data

# CSI, an override, an isolate and a mark. A thread's name has room for these and no more.
NAME = "x\u009b\u202e\u2067\u200f"
RAW = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]")
ESCAPED = re.compile(r"\\xe2\\+x80\\+xae|\\u202e|\\342\\+200\\+256")
SOURCE = f"""
#include <fcntl.h>
#include <sys/mman.h>
__attribute__((aligned(4096))) char table[1 << 20] __asm__("\\"table{NAME}\\"");
void fill(volatile char *start, long size) __asm__("\\"fill{NAME}\\"");
#line 1 "file{NAME}.c"
void fill(volatile char *start, long size)
{{
    for (long at = 0; at < size; at += 4096)
        start[at] = 1;
}}
int main(int argc, char **argv)
{{
    char *data = mmap(0, 200 * 4096, 3, MAP_PRIVATE, open(argv[1], O_RDONLY), 0);
    madvise(data, 200 * 4096, MADV_RANDOM);
    fill(data, 200 * 4096);
    fill(table, sizeof(table));
}}
"""
READERS = [
    "trace", "trace -g", "trace --summary", "trace --format jsonl", "trace --format csv",
    "report", "report -g", "report --by comm,function,variable,source,region",
    "report --format json", "report --format csv", "report --startup",
    "report --startup --format json", "report --startup --format csv",
    "script", "script -F +srcline,+addr --show-mmap-events", "top", "top --format jsonl",
    "check --max faults=1", "check --max faults=1 --format json", "doctor", "doctor --format json",
    "export --format folded -o -", "export --format svg -o -", "export --format html -o -",
    "export --format trace-json -o -", "export --format jsonl -o -", "export --format csv -o -",
    "prefetch -o -"]


def assert_escaped(result, words):
    said = result.stdout + result.stderr
    assert not RAW.search(said), (words, said[:2000])
    assert ESCAPED.search(said), (words, said[:2000])


@pytest.fixture
def command(pgflt):
    pgflt.run_program("cc", "-g", "-xc", "-", "-o", NAME, input=SOURCE)
    evict(make_data(pgflt).rename(pgflt.folder / f"data{NAME}"))
    return [f"./{NAME}", f"data{NAME}"]


def test_every_reader_of_a_recording_escapes_them(pgflt, command):
    assert not RAW.search(pgflt.run("record", "-g", "-o", NAME + ".data", "--", *command).stderr)
    for words in READERS:
        assert_escaped(pgflt.run(*words.split(), "-i", NAME + ".data", status=None), words)
    pgflt.run("record", "-g", "--", "true")
    for form in ("text", "json"):
        assert_escaped(pgflt.run("diff", "--format", form, "pgflt.data", NAME + ".data"), form)


def test_live_commands_and_messages_escape_them(pgflt, command):
    for words in (["trace", "--", *command], ["report", "--", *command],
                  ["trace", "--", NAME], ["report", "-i", NAME], ["report", "--by", NAME], [NAME]):
        assert_escaped(pgflt.run(*words, status=None), words)


def test_a_prefetch_list_reads_its_escapes_back(pgflt, command):
    pgflt.run("record", "--", *command)
    pgflt.run("prefetch", "-o", "list")
    evict(pgflt.folder / command[1])
    pgflt.run("prefetch", "-i", "list")
    assert major_faults(pgflt, *command) < 20
