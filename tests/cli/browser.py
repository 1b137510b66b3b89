"""Drives headless Chromium through Playwright: see tests/web/browser.js."""
import json
import shutil
import subprocess

import pytest

from harness import TESTS, TIMEOUT

WEB = TESTS / "web"


def browse(script, *arguments):
    """Runs `script` as the body of an async function, and gives what it returns."""
    if not (WEB / "node_modules").exists() or not shutil.which("node"):
        pytest.skip("needs Playwright: run tools/need-npm")
    result = subprocess.run(["node", WEB / "browser.js", script, *map(str, arguments)],
                            text=True, capture_output=True, timeout=2 * TIMEOUT)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)
