"""--allocations on ARM, whose library has its own entry code."""
import pytest

from harness import counts_live_faults
from probed_owners import answers


@counts_live_faults
@pytest.mark.guests("arm64-6.1", "armhf-6.1")
def test_each_call_names_its_block(guest):
    result = guest.run("pgflt trace --allocations --format jsonl -o out -- "
                       "owners calls mappings threads forks freed >printed",
                       workloads=[guest.workload("owners", "-O2", "-fomit-frame-pointer")])
    expected, found = answers(result.trace("out"), result.text("printed"))
    assert found == expected
