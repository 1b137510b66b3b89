"""Helpers for the tests of `report` and its findings."""
import json
import os
import resource

from harness import PAGE


def report(runner, *words, **options):
    """`pgflt report --format json WORDS`, parsed."""
    output = runner.new_output().with_suffix(".json")
    output.unlink(missing_ok=True)
    runner.run("report", "--format", "json", "-o", output, *words, **options)
    return json.loads(output.read_text())


def rows_by(runner, field, *words):
    return {row[field]: row for row in report(runner, "--by", field, *words)["rows"]}


def findings(runner, *words, **options):
    """By id. A busy machine can leave any library cold, so only this folder's files count."""
    found = report(runner, *words, **options)["findings"]
    return {finding["id"]: finding for finding in found
            if finding["id"] != "cold-file" or " data" in finding["evidence"]}


def kernel_count(runner, *words, **options):
    """A command's faults by the kernel's own count, with no tracer."""
    def so_far():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_minflt + usage.ru_majflt

    before = so_far()
    runner.run_program(*words, **options)
    return so_far() - before


def make_data(runner, pages=200):
    path = runner.folder / "data"
    path.write_bytes(os.urandom(pages * PAGE))
    return path


def evict(path):
    with open(path, "rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
