import math

import pytest
import yaml

from simreal_deploy import InputError
from simreal_deploy.common.text_file import MAX_BYTES
from simreal_deploy.common.yaml_file import MAX_DEPTH, inline_yaml, parse_yaml, read_yaml, yaml_text

TEXT = "name: café\nlimits:\n  torque: 2.5\n"


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "file.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_yaml(path, **options)

    return read


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.replace("\n", "\r\n"),
        ("\ufeff" + TEXT.replace("\n", "\r\n")).encode("utf-16-le"),
        ("\ufeff" + TEXT).encode("utf-16-be"),
        f"---\n{TEXT}---\n",
    ],
    ids=["bom", "crlf", "utf-16-le", "utf-16-be", "document-marks"],
)
def test_reads_a_file_however_it_was_saved(read, content):
    assert read(content) == {"name": "café", "limits": {"torque": 2.5}}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e-3", 0.001),
        ("-2E3", -2000.0),
        (".5", 0.5),
        ("-.inf", -math.inf),
        ("010", 10),
        ("0x1F", 31),
        ("1:30", "1:30"),
        ("no", "no"),
        ("2024-01-02", "2024-01-02"),
        ("=", "="),
        ("True", True),
        ("~", None),
    ],
)
def test_plain_values_mean_what_they_look_like(read, text, value):
    found = read(f"key: {text}")["key"]
    assert (found, type(found)) == (value, type(value))


def test_a_merged_key_may_be_overridden(read):
    assert read("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}")["b"] == {"x": 1, "y": 3}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a:\n  b: 1\n  b: 2", "line 3: 'b' is given twice; keep one"),
        ("a: 1\nb: !include other.yaml", "line 2: the tag '!include' is not allowed; write a"),
        ("a:\n\tb: 1", "line 2: is not valid YAML .*; use spaces, not tabs"),
        ("```yaml\na: 1\n```", "line 1: is not valid YAML .*; remove the Markdown fence"),
        ('a: "joint_\\d"', "line 1: is not valid YAML .*single quotes"),
        ("a: [1, 2\nb: 3", "line 2: is not valid YAML .*; check indentation"),
        ("a: 1\nb: café".encode("latin-1"), "line 2: is not UTF-8; save it as UTF-8"),
        ("a: 1  #\xa0fine\nb:\xa02", "line 2: has a no-break space; replace each"),
        ("a: &a {x: 1}\nb: {<<: *a, y: 1, y: 2}", "line 2: 'y' is given twice"),
        ("a: \0", "is not valid YAML .*; save it as plain text"),
        ("a: !!float ''", "is not valid YAML"),
        ("", "must hold one set of `key: value` lines"),
        ("- 1", "must hold one set"),
        ("a: 1\n---\nb: 2", "must hold one set"),
    ],
)
def test_a_refusal_names_the_file_the_line_and_the_remedy(read, content, message):
    with pytest.raises(InputError, match=f"file.yaml: {message}"):
        read(content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone.yaml: cannot be read .*; check the path"):
        read_yaml(tmp_path / "gone.yaml")


def test_a_python_tag_is_refused_and_not_run(read, tmp_path):
    with pytest.raises(InputError, match="is not allowed"):
        read(f"a: !!python/object/apply:os.mkdir [{tmp_path}/made]")
    assert not (tmp_path / "made").exists()


def test_an_export_has_its_python_tags_read_as_data(read, tmp_path):
    text = (
        f"call: !!python/object/apply:os.mkdir [{tmp_path}/made]\n"
        "pair: !!python/tuple [1, 2]\n"
        "part: !!python/object/apply:builtins.slice [null, 3, null]\n"
        "function: !!python/name:math.sin ''\n"
    )
    assert read(text, export=True) == {
        "call": [f"{tmp_path}/made"],
        "pair": [1, 2],
        "part": slice(3),
        "function": "math.sin",
    }
    assert not (tmp_path / "made").exists()


def test_a_huge_file_is_refused(read):
    with pytest.raises(InputError, match="larger than 1 MiB"):
        read("a: 1\n#".ljust(MAX_BYTES + 1, "#"))


def test_depth_is_limited(read):
    def nested(lists):
        return "a: " + "[" * lists + "]" * lists

    assert "a" in read(nested(MAX_DEPTH - 1))
    with pytest.raises(InputError, match="nested more than 40 deep"):
        read(nested(MAX_DEPTH))


def test_depth_is_counted_through_aliases(read):
    lines = ["a0: &a0 1", *(f"a{n + 1}: &a{n + 1} [*a{n}]" for n in range(MAX_DEPTH))]
    with pytest.raises(InputError, match="line 40: nested more than 40 deep"):
        read("\n".join(lines))


@pytest.mark.parametrize("export", [False, True])
def test_an_alias_bomb_is_refused(read, export):
    lines = ["a0: &a0 1", *(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 10}]" for n in range(9))]
    with pytest.raises(InputError, match="line 6: expands to over 100000 values"):
        read("\n".join(lines), export=export)


def test_a_value_that_holds_itself_is_refused(read):
    with pytest.raises(InputError, match="check its aliases"):
        read("a: &a [*a]")


def test_an_anchor_may_be_defined_again(read, recwarn):
    assert read("a: &x 1\nb: &x 2\nc: *x")["c"] == 2
    assert not recwarn.list


@pytest.mark.parametrize("flow", [False, None, True])
def test_what_is_written_reads_back_in_both_versions_of_yaml(read, flow):
    texts = ["1e3", "089", "1_0", "no", "On", "1:30", "2024-01-02", "null", "", ".*", "a: b", "脚"]
    texts += ["joint_1?", "?a", ":a", "a\xa0b", "a\nb", "a long  text " * 30]
    numbers = [1e-5, 1e22, 1.2345678901234567e-07, -math.inf, 3]
    content = {"z": texts, "a": numbers, "again": numbers, "on": {"1": None}}
    text = yaml_text(content, flow=flow)
    assert list(read(text).items()) == list(content.items())
    assert yaml.safe_load(text) == content
    assert "&" not in text


def test_one_value_is_written_and_read():
    assert inline_yaml({"a": [1, "2"]}) == "{a: [1, '2']}"
    assert parse_yaml("{a: 1e-3}") == {"a": 0.001}
    assert parse_yaml("") is None
    with pytest.raises(InputError, match="is not valid YAML"):
        parse_yaml("{a")
