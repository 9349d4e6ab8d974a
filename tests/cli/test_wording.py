import pytest
from cortexmap.cli.wording import record_with_flags, with_flags


@pytest.mark.parametrize(
    ("python", "shell"),
    [
        ("Give `pixel_size=`.", "Give --pixel-size."),
        ("Add `angles='radians'` or `force=True`.", "Add --angles radians or --force."),
        ("`where='area = V1'`, `size=8`", "--where 'area = V1', --size 8"),
        ("Set `output=` and `periodic=False`", "Set -o and --no-periodic"),
        (
            "`analyze_it()`, `read_foreign()`",
            "`cortexmap analyze it`, `cortexmap import`",
        ),
    ],
)
def test_arguments_become_flags(python, shell):
    assert with_flags(python) == shell


def test_only_a_records_messages_are_reworded():
    text = "`seed=1`"
    record = {"file": text, "notes": [text], "measures": {"a": {"reason": text}}, "needs": text}
    record["tables"] = {"t": {"reason": [text]}}
    changed = {"notes": ["--seed 1"], "measures": {"a": {"reason": "--seed 1"}}}
    assert record_with_flags(record) == record | changed | {"needs": "--seed 1"}
