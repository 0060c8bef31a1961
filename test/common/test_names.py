import pytest

from simreal_deploy import InputError
from simreal_deploy.common.names import matching, repeated

NAMES = ["hip", "hip_2", "knee.l", "knee_l"]


@pytest.mark.parametrize(
    ("pattern", "found"), [("hip", [0]), ("hip.*", [0, 1]), ("knee.l", [2]), ("h.p|.*_l", [0, 3])]
)
def test_a_pattern_matches_whole_names_and_a_name_only_itself(pattern, found):
    assert matching(pattern, NAMES) == found


def test_no_match_lists_the_valid_names():
    with pytest.raises(InputError, match=r"did you mean 'hip'\?\); use one of: hip, hip_2, knee"):
        matching("hi", NAMES)


def test_a_shell_pattern_is_explained():
    with pytest.raises(InputError, match=r"for any text, write \.\*"):
        matching("*_l", NAMES)


def test_a_pattern_that_backtracks_without_end_is_refused(monkeypatch):
    monkeypatch.setattr("simreal_deploy.common.names.MAX_SECONDS", 0.02)
    with pytest.raises(InputError, match="takes too long to match"):
        matching(r"(.|..|...)*\d", ["left_shoulder_pitch_joint" * 3])


def test_a_pattern_may_look_ahead_as_isaac_labs_do():
    assert matching("^(?!hip).*", NAMES) == [2, 3]


def test_repeated_finds_the_first_name_that_comes_twice():
    assert (repeated("abba"), repeated("abc"), repeated([])) == ("b", None, None)
