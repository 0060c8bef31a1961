from support.bundles import write_bundle

from simreal_deploy import Policy
from simreal_deploy.safety.profile import Profile


def test_a_profile_carries_what_the_guard_needs_of_a_bundle(arm, tmp_path):
    bundle = write_bundle(tmp_path / "wave", arm, guard={"max_tilt": 2})
    profile = Profile.of(Policy.load(bundle, arm))
    assert (profile.name, profile.period, profile.max_tilt) == ("wave", 0.02, 2)
    assert profile.stand == {"shoulder": (0, 20, 1), "elbow": (0, 20, 1)}
    assert "joint_pos" in profile.needs


def test_the_stand_command_is_matched_by_name():
    profile = Profile(period=0.02, stand={"b": (2, 20, 0.2), "a": (1, 10, 0.1)})
    command = profile.stand_command(["a", "b"])
    assert command.data.tolist() == [[1, 2], [0, 0], [0, 0], [10, 20], [0.1, 0.2]]
