import io
from pathlib import Path

import pytest

from simreal_deploy import InputError
from simreal_deploy.common.text_file import MAX_LINE, numbered_lines

LINES = [f"{number} °C 脚\n" for number in range(1, 30_001)]  # several chunks


def lines_of(content):
    return list(numbered_lines(io.BytesIO(content), Path("f.txt")))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_lines_are_the_same_however_they_were_saved(encoding, ending):
    content = "".join(LINES).replace("\n", ending).encode(encoding)
    assert lines_of(content) == list(enumerate(LINES, 1))


def test_a_last_line_without_an_ending_gets_none():
    assert lines_of(b"a\nb") == [(1, "a\n"), (2, "b")]
    assert lines_of(b"") == []


def test_a_windows_code_page_is_refused_at_its_line():
    with pytest.raises(InputError, match=r"f\.txt: line 30001: is not UTF-8; save it as UTF-8"):
        lines_of("".join(LINES).encode() + "Prüfstand\n".encode("cp1252"))


def test_an_endless_line_is_refused():
    with pytest.raises(InputError, match="line 2: is too long"):
        lines_of(b"a\n" + b"x" * (MAX_LINE + 1))
