import pytest

from simreal_deploy import InputError
from simreal_deploy.common.csv_file import read_table

PLAIN = "a,b,c\n0,0.5,-1.25\n1,0.75,2\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "table.csv").write_text(text, "utf-8")
        return read_table(tmp_path / "table.csv")

    return read


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + PLAIN,
        "My table, second try\n\n" + PLAIN + "# the end\n",
        PLAIN.replace(",", ";").replace(".", ","),
        PLAIN.replace(",", "\t"),
        PLAIN.replace(",", "|"),
        PLAIN.replace(",", "  "),
        PLAIN.replace(",", ", ").replace("\n", ",\n"),
        PLAIN.replace("\n1", "\na,b,c\n1"),
        'a,b,c\n0,"0,5","-1,25"\n1,"0,75",2',
    ],
)
def test_ordinary_variants_read_alike(read, text):
    header, rows = read(text)
    assert header == ["a", "b", "c"]
    assert rows.tolist() == [[0, 0.5, -1.25], [1, 0.75, 2]]


def test_a_title_is_no_header(read):
    header, rows = read("My table\n1,2\n")
    assert header == []
    assert rows.tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "holds no rows of numbers"),
        ("a;b\n1;1,250\n", "line 2, b: the comma in '1,250' may separate thousands or decimals"),
        ("1.5;2,5\n", "has both points and commas"),
        ("1,2\n3", "line 2: has 1 cells, but the first row 2"),
        ("a,b\n1,2\n~~~\n", "line 3: has 1 cells.*the line begins '~~~'"),
        ("a,b,c\n1,2,\n3,4,\n", "line 2, column 3: '' is not a finite number"),
        ("1,2\n3,x\n", "line 2, column 2: 'x' is not a number"),
        ("1,2,3\n3,,4\n", "line 2, column 2: '' is not a finite number"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_refused(read, text, problem):
    with pytest.raises(InputError, match=rf"table\.csv: {problem}"):
        read(text)
