"""run.py [TOPIC...]: runs the benchmarks, and prints each one's method and figures as Markdown."""
import importlib
import os
import pathlib
import shutil
import subprocess
import sys
import tempfile
import traceback

from harness import PROJECT, Bench, Skipped


def run_topic(topic: str, binary: pathlib.Path) -> bool:
    module = importlib.import_module(f"bench_{topic}")
    print(f"\n## {topic}\n\n{(module.__doc__ or '').strip()}\n")
    print("| Figure | Measured | Aim | Behind it |\n|---|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory(prefix="pgflt-bench-", dir="/var/tmp") as folder:
        os.chmod(folder, 0o777)
        try:
            module.run(Bench(binary, pathlib.Path(folder)))
        except Skipped as reason:
            print(f"\nSkipped: {reason}.")
        except Exception:
            traceback.print_exc()
            return False
    return True


def main() -> int:
    binary = pathlib.Path(os.environ.get("PGFLT", PROJECT / "build/pgflt"))
    every = sorted(path.stem.removeprefix("bench_") for path in PROJECT.glob("bench/bench_*.py"))
    if shutil.which("perf"):
        version = subprocess.check_output(["perf", "--version"], text=True).strip()
        print(f"On Linux {os.uname().release}, beside {version}.")
    return 0 if all([run_topic(topic, binary) for topic in sys.argv[1:] or every]) else 1


if __name__ == "__main__":
    sys.exit(main())
