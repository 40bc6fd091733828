"""A kernel's helpers have internal linkage."""

from tests.helpers.commands import run_python

# Each argument is an order of the record's fields. The loop body is too long for LLVM to inline `read_value`.
SCRIPT = """
import sys
import numpy as np
from pacman_env.compiled.jit import kernel, outlined

@outlined
def read_value(record):
    total = record.value
    for step in range(record.steps):
{}
    return total

@kernel
def sum_values(records):
    return read_value(records[0]) + read_value(records[1])

for field_order in sys.argv[1:]:
    records = np.zeros(2, [(name, int) for name in field_order.split(",")])
    records["value"] = 21
    print(sum_values(records))
""".format("        total = total * total // (step + 1) + record.steps\n" * 40)


def test_kernels_cached_by_different_processes_do_not_share_helpers(tmp_path):
    (tmp_path / "probe.py").write_text(SCRIPT, encoding="utf-8")
    for field_orders in (["value,steps"], ["steps,value"], ["value,steps", "steps,value"]):
        process = run_python("probe.py", *field_orders, cwd=tmp_path, NUMBA_CACHE_DIR=str(tmp_path / "cache"))
        assert process.stdout.split() == ["42"] * len(field_orders)
