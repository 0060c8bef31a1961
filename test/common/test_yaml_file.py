import math

import pytest

from simreal_deploy import InputError
from simreal_deploy.common.yaml_file import MAX_BYTES, MAX_DEPTH, read_yaml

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
        TEXT.replace(" ", "\xa0"),
        f"---\n{TEXT}---\n",
    ],
    ids=["bom", "crlf", "utf-16-le", "utf-16-be", "no-break-spaces", "document-marks"],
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
