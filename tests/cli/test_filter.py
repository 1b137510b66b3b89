"""--filter on a live run. The language itself is tested in tests/unit/query."""
from harness import counts_live_faults, needs_feature


@counts_live_faults
@needs_feature("elf")
def test_several_filters_must_all_hold(pgflt, workload):
    trace = pgflt.trace("--filter", "function == new_anon || file ~ */kinds.bin",
                        "--filter", "type == minor && region == [anon]", "--", workload("kinds"))
    assert trace.count_by("function") == {"new_anon": 64}
    assert trace.totals["matched"] == 64 and trace.totals["faults"] > 500


def test_an_error_points_at_its_column(pgflt):
    expression = "type == major && duraton > 1ms"
    lines = pgflt.run("trace", "--filter", expression, "true", status=125).stderr.split("\n")
    assert "column 18:" in lines[0] and "did you mean duration_ns?" in "\n".join(lines)
    assert lines[1] == "  " + expression and lines[2] == " " * 19 + "^"
