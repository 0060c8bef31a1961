from simreal_deploy.teleop.presence import Presence


def test_a_control_counts_for_a_second_after_it_was_heard():
    presence = Presence()
    assert presence.controls(0.0) == []
    presence.hear(5.0, "remote")
    presence.hear(5.5, "console")
    found = [presence.controls(now) for now in (5.9, 6.0, 6.5)]
    assert found == [["console", "remote"], ["console"], []]
