"""The view's camera panel, beside a real policy loop."""

from support import needs
from support.seeing import DEPTH, SeeingRun, colour, seeing_bundle

needs.module("rclpy")

from simreal_deploy.ros.view import sight  # noqa: E402


def test_it_shows_the_policy_in_control_and_only_while_it_is_watched(arm, tmp_path, monkeypatch):
    monkeypatch.setattr(sight, "MOST_CPU", float("inf"))
    first = seeing_bundle(tmp_path / "a", arm, {"eye": DEPTH, "wrist": colour()})
    run = SeeingRun(arm, first, seeing_bundle(tmp_path / "b", arm, {"chin": DEPTH}))
    view = sight.SightView(run.namespace)

    def shown(profile):
        view.follow(profile)
        run.attend()
        view.follow(profile)
        return view.html()

    assert "eye: shown once the policy runs" in shown(run.profiles[0])
    run.tick(10)
    html = shown(run.profiles[0].model_copy(update={"camera_problem": "it is <frozen>"}))
    assert html.count("<img") == 4
    assert all(text in html for text in ("Age 40 of 300 ms", "Holes 2%", "it is &lt;frozen&gt;"))
    run.tick(1, policy=1, episode=2)
    html = shown(run.profiles[1])
    assert (html.count("<img"), "chin" in html, "wrist" in html) == (2, True, False)
    assert shown(None) == ""
    run.tick(1, episode=0)  # as after a fault
    html = shown(run.profiles[0])
    assert (html.count("<img"), "this was its last frame" in html) == (4, True)
