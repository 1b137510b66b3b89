import os
import shutil

import pytest

from guests import MACHINES, Guest
from harness import PROJECT, Runner


def pytest_addoption(parser):
    parser.addoption("--guest", action="append", choices=list(MACHINES),
                     help="run in this guest only")


def pytest_generate_tests(metafunc):
    if "guest" in metafunc.fixturenames:
        mark = metafunc.definition.get_closest_marker("guests")
        usual = [name for name, machine in MACHINES.items() if not machine.on_request]
        metafunc.parametrize("guest", mark.args if mark else usual, indirect=True)


def pytest_collection_modifyitems(config, items):
    chosen = config.getoption("guest") or MACHINES
    others = [item for item in items if "guest" in item.fixturenames
              and item.callspec.params["guest"] not in chosen]
    config.hook.pytest_deselected(items=others)
    items[:] = [item for item in items if item not in others]


@pytest.fixture(scope="session")
def guest_named(tmp_path_factory):
    made = {}

    def find(name):
        if name not in made:
            made[name] = Guest(name, tmp_path_factory.mktemp(name + "-"))
        return made[name]

    yield find
    for one in made.values():
        one.stop()


@pytest.fixture
def guest(request, guest_named):
    """Runs the test in each usual guest, or in those that its `guests` mark names."""
    return guest_named(request.param)


@pytest.fixture
def host(tmp_path):
    """This machine's own pgflt, for reading what a guest recorded."""
    binary = shutil.copy(os.environ.get("PGFLT", PROJECT / "build/pgflt"), tmp_path)
    runner = Runner(binary, tmp_path, drop_root=False)
    yield runner
    runner.clean_up()
