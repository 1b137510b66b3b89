"""run.py BUILD SECONDS [TARGET...]: runs the fuzz targets one after another. See `make fuzz`.

With SECONDS, libFuzzer searches for that long, from the seeds and from what earlier searches kept
in BUILD/corpus. With 0, each target gets a fixed number of mutants of its seeds from a fixed random
seed. Coverage doesn't steer those, as it varies with addresses and times: so they are the same
bytes in every run, and never fail by chance.
"""
import os
import pathlib
import random
import re
import subprocess
import sys
import tempfile
import time

import seeds

HERE = pathlib.Path(__file__).resolve().parent
MUTANTS = 1500
EDGES = [b"\0", b"\x7f", b"\x80", b"\xff", b"\xff" * 4, b"\xff" * 8, b"\xff" * 9 + b"\1", bytes(8),
         b"\n", b"9" * 20]
OPTIONS = ["-close_fd_mask=3", "-timeout=60", "-rss_limit_mb=2048", "-malloc_limit_mb=512",
           "-print_final_stats=1"]


def mutant(seed: bytes, chance: random.Random) -> bytes:
    data = bytearray(seed)
    for _ in range(chance.randint(1, 4)):
        at, source = chance.randrange(len(seed)), chance.randrange(len(seed))
        new = chance.choice([chance.randbytes(1), chance.choice(EDGES), seed[source:source + 8]])
        data[at:at + chance.choice([len(new)] * 4 + [0, 2 * len(new)])] = new
    return bytes(data)


def fill(folder: pathlib.Path, inputs: list[bytes]) -> list[str]:
    folder.mkdir()
    for number, data in enumerate(inputs):
        (folder / str(number)).write_bytes(data)
    return [str(folder / str(number)) for number in range(len(inputs))]


def fuzz(build: pathlib.Path, name: str, seconds: int, scratch: pathlib.Path) -> bool:
    def passes(*words: object, **variables: str) -> str | None:
        result = subprocess.run(
            [build / "tests/fuzz" / f"fuzz_{name}", *OPTIONS, f"-artifact_prefix={build}/{name}-",
             *map(str, words)], stderr=subprocess.PIPE, text=True, errors="replace",
            env={**os.environ, "TMPDIR": str(scratch), "HOME": str(scratch),
                 "LSAN_OPTIONS": f"suppressions={HERE}/leaks.supp", **variables})
        if result.returncode:
            print(f"{name} FAILED\n" + "\n".join(result.stderr.splitlines()[-70:]), flush=True)
        return None if result.returncode else result.stderr

    valid = getattr(seeds, name)()
    began = time.monotonic()
    if not passes(*fill(scratch / "seeds", valid), PGFLT_FUZZ_SEEDS="1"):
        return False
    folders = [scratch / "seeds", *HERE.glob(f"cases/{name}")]
    if seconds:
        (build / "corpus" / name).mkdir(parents=True, exist_ok=True)
        log = passes(f"-max_total_time={seconds}", "-max_len=8192",
                     build / "corpus" / name, *folders)
    else:
        chance = random.Random(name)
        fill(scratch / "mutants", [mutant(chance.choice(valid), chance) for _ in range(MUTANTS)])
        # Leaks are still reported at the end.
        log = passes("-runs=0", "-detect_leaks=0", scratch / "mutants", *folders)
    if log:
        runs = re.findall(r"number_of_executed_units: (\d+)", log)[-1]
        edges = re.findall(r"cov: (\d+)", log)[-1]
        print(f"{name}: {int(runs):,} inputs, {int(edges):,} edges, "
              f"{time.monotonic() - began:.0f} s", flush=True)
    return bool(log)


def main(build: str, seconds: str, *chosen: str) -> int:
    failures = 0
    for name in chosen or sorted(path.stem.removeprefix("fuzz_") for path in HERE.glob("fuzz_*.c")):
        with tempfile.TemporaryDirectory() as scratch:
            failures += not fuzz(pathlib.Path(build).resolve(), name, int(seconds),
                                 pathlib.Path(scratch))
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
