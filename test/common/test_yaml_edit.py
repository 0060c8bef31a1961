import pytest

from simreal_deploy.common.yaml_edit import with_entries
from simreal_deploy.common.yaml_file import parse_yaml

NEW = {"table": {"hip": {"zero": 1.2345678901234567e-05}}}
NEW_TEXT = "table:\n  hip: {zero: 1.2345678901234568e-05}\n"


@pytest.mark.parametrize(
    "old",
    [
        "table:\n  knee: {zero: 9}  # stale\n",
        "table:\n  knee:\n    zero: 9\n",
        "table:\n  knee:\n    - 9\n",
        "table:\n  knee: [9]\n",
        "table: {knee: 9}\n",
        "table: null\n",
        "table:\n",
        "table: {\n  knee: 9,  # stale\n}\n",
        "table:\n  knee: [\n    9]\n",
    ],
)
@pytest.mark.parametrize("after", ["\n# slow\nrate: 1e2  # Hz\n", "# the end\n"])
def test_only_the_replaced_entry_changes(old, after):
    before = '# My robot\nmodel: "arm.xml"  # quoted\n'
    assert with_entries(before + old + after, NEW) == before + NEW_TEXT + after


def test_a_new_entry_is_appended_and_a_replaced_value_keeps_its_comment():
    edited = with_entries("model: a.xml  # mine\n", {"model": "b.xml", **NEW})
    assert edited == "model: b.xml  # mine\n" + NEW_TEXT


def test_brackets_over_several_lines_keep_their_lines_and_comments():
    text = "order: [  # the SDK's\n  a, b,  # front\n  {c: [1,\n    2]},  # rear\n]\n"
    text += "heat:\n  '.*': {k: 1,  # measured\n    j: 2}\n"
    assert with_entries(text, NEW) == text + NEW_TEXT


def test_numbers_keep_every_digit():
    text = "a: [9.313225746154785e-10, 7.000000000000001e-05, 0.10, .5, -.inf]\n"
    assert with_entries(text, {}) == text


@pytest.mark.parametrize(
    "text",
    [
        "# flow\n{format: 1, table: {knee: 2}}\n",
        "table: &t {knee: &x 2.5}\nother: {<<: *t, hip: *x}\n",
        "table: &t [1,\n  2]\nother: [*t,\n  3]\n",
        "# flow\n{format: 1,\n other: [1,\n  2]}\n",
        "---\ntable:\n# empty\nb: [null, 'no']\n---\n",
    ],
)
def test_any_layout_keeps_its_meaning(text):
    assert parse_yaml(with_entries(text, NEW)) == parse_yaml(text) | NEW
