import pytest
from support.bundles import write_bundle

from simreal_deploy import InputError, Policy
from simreal_deploy.ros.config.chords import bind_chords, describe_chords


@pytest.fixture
def contracts(arm, tmp_path):
    twist = {"command": {"kind": "twist"}}
    keys = {"wave": {}, "walk": twist, "run": twist | {"chord": "r1+x"}}
    keys |= {"bow": {"chord": "RB + Up"}, "kick": {"chord": "r1+up"}}
    return {
        name: Policy.load(write_bundle(tmp_path / name, arm, **own), arm).contract
        for name, own in keys.items()
    }


def test_the_first_walker_has_the_way_back_and_a_bundle_keeps_a_chord_that_is_free(contracts):
    chords = bind_chords(contracts, "")
    assert list(chords.values()) == ["r1+right", "r1+x", "r1+down", "r1+up", "r1+left"]
    assert describe_chords(contracts, chords)[:3] == [
        "R1+X goes back to walking, with walk",
        "R1+RIGHT, held for 1 s, switches to wave",
        "R1+DOWN switches to run",
    ]


def test_the_users_choice_comes_before_a_bundles(contracts):
    chords = bind_chords(contracts, "kick=r1+up wave=LT+a")
    assert (chords["kick"], chords["wave"], chords["bow"]) == ("r1+up", "l2+a", "r1+down")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("r1+up", "names no policy"),
        ("kcik=r1+up", "did you mean 'kick'"),
        ("kick=r1+b", "is no chord for a policy"),
        ("kick=l1+a", "is no chord for a policy"),
        ("kick=r1+x", "goes back to walking"),
        ("kick=r1+y bow=rb+y", "two policies have r1.y"),
    ],
)
def test_a_chord_that_is_wrong_or_taken_is_refused(contracts, given, message):
    with pytest.raises(InputError, match=f"^chord: .*{message}"):
        bind_chords(contracts, given)


def test_a_bundles_wrong_chord_is_refused(arm, tmp_path):
    with pytest.raises(InputError, match="chord: 'b' is no chord"):
        Policy.load(write_bundle(tmp_path / "b", arm, chord="b"), arm)
