"""From a policy's loop, through its ring and the recorder, to a replay."""

import numpy as np
import pytest
from support import needs
from support.seeing import DEPTH, SeeingRun, colour, frame, seeing_bundle
from support.stack import new_domain

from simreal_deploy import Bag, InputError
from simreal_deploy.analysis.replay.replay import Replay
from simreal_deploy.common.stamps import stamp_of
from simreal_deploy.policy.images.spec import ImageSpec
from simreal_deploy.ros.policy import frame_log

needs.module("rclpy")

import rclpy  # noqa: E402

TWO = {"eye": DEPTH, "wrist": colour()}


@pytest.fixture(scope="module")
def context():
    context = rclpy.Context()
    context.init(args=[], domain_id=new_domain())
    yield context
    context.shutdown()


def replayed(folder, other=""):
    return [(each.level, each.text) for each in Replay(Bag.open(folder), str(other)).run()]


def messages(bag, topic):
    return [message for *_, message in bag.messages([bag.find(topic)])]


def recorded(context, arm, bundle, ticks=40):
    run = SeeingRun(arm, bundle)
    run.record(context, bundle.parent / "bag")
    run.tick(ticks)
    run.finish()
    return run, bundle.parent / "bag"


@pytest.mark.parametrize(
    "kind",
    [
        {"ages": [12, 6, 0]},
        {"ages": [9, 2], "pace": {"every": 5, "delay": 2}},
        {"chunk": {"length": 10, "background": True}},
    ],
    ids=["history", "paced", "chunks"],
)
def test_each_consumed_frame_is_there_once_and_the_replay_is_exact(context, arm, tmp_path, kind):
    run, bag = recorded(context, arm, seeing_bundle(tmp_path / "b", arm, TWO, **kind))
    assert replayed(bag) == [("ok", "b: 40 commands are the same, bit for bit")]
    opened = Bag.open(bag)
    for name, encoding in (("eye", "32FC1"), ("wrist", "rgb8")):
        camera = ImageSpec(**TWO[name]).camera
        numbers = [number for _, image, number in run.consumed if image == name]
        images = messages(opened, f"policy/images/{name}/image")
        assert [each.data.tobytes() for each in images] == [
            frame(camera, number).tobytes() for number in numbers
        ]
        assert len(set(numbers)) == len(numbers) > 3
        assert {each.encoding for each in images} == {encoding}
        exposures = np.array([stamp_of(each) - 10**18 for each in images]) / 1e9
        assert exposures == pytest.approx(np.array(numbers) / 30 - 1)
        (info,) = messages(opened, f"policy/images/{name}/camera_info")
        assert info.k[0] == pytest.approx(4 / np.tan(0.75) if name == "eye" else 0)


def test_a_late_recorder_gets_large_frames_and_splits_them_among_files(context, arm, tmp_path):
    images = {"left": colour(640, 480), "right": colour(640, 480)}
    run = SeeingRun(arm, seeing_bundle(tmp_path / "b", arm, images))
    run.tick(4)
    run.record(context, tmp_path / "bag", file_bytes=1 << 20)
    run.tick(4)
    run.finish()
    assert replayed(tmp_path / "bag") == [("ok", "b: 8 commands are the same, bit for bit")]


def test_policies_that_take_turns_keep_their_own_frames(context, arm, tmp_path):
    first = seeing_bundle(tmp_path / "a", arm, {"eye": DEPTH}, ages=[3, 0])
    second = seeing_bundle(tmp_path / "b", arm, {"eye": colour()})
    run = SeeingRun(arm, first, second)
    run.record(context, tmp_path / "bag")
    for episode, policy in enumerate([0, 1, 0, 0], start=1):
        run.tick(7, policy, episode)
        run.collect()
    run.finish()
    texts = [text for _, text in replayed(tmp_path / "bag")]
    assert texts == [f"{n} commands are the same, bit for bit" for n in ("a: 21", "b: 7")]


def test_a_frame_that_the_ring_has_lost_is_counted_and_named(context, arm, tmp_path, monkeypatch):
    monkeypatch.setattr(frame_log, "RING_BYTES", 5 * 8 * 6 * 4)
    run = SeeingRun(arm, seeing_bundle(tmp_path / "b", arm, {"eye": DEPTH}))
    run.record(context, tmp_path / "bag")
    run.tick(5)  # frames 29 to 32
    run.collect()
    run.tick(13)  # 32 to 39, of which the ring holds 35 and later
    run.collect()
    run.tick(3, episode=2)
    run.finish()
    assert Bag.open(tmp_path / "bag").dropped == 2
    (level, lost), rest = replayed(tmp_path / "bag")
    assert level == "failure"
    assert "tick 6 of episode 1" in lost
    assert "frame 33 of eye, which the recording has lost; 12 ticks" in lost
    assert rest == ("ok", "b: 9 commands are the same, bit for bit")


def test_another_bundle_replays_as_far_as_the_frames_suffice(context, arm, tmp_path):
    def bundle(name, image=DEPTH, **kind):
        return seeing_bundle(tmp_path / name, arm, {"eye": image}, **kind)

    _, bag = recorded(context, arm, bundle("b", pace={"every": 5}))
    rescaled = DEPTH | {"steps": DEPTH["steps"][:1]}
    assert (
        "40 of 40 commands differ"
        in replayed(bag, bundle("c", rescaled, pace={"every": 10}))[-1][1]
    )
    (level, text), _ = replayed(bag, bundle("d", pace={"every": 2}))
    assert level == "failure"
    assert "tick 2 of episode 1" in text
    assert "only the frames that its own policy used" in text
    wider = DEPTH | {"camera": DEPTH["camera"] | {"fov": [1.6, 1.2]}}
    with pytest.raises(InputError, match=r"images\.eye\.camera\.fov: is \(1\.6, 1\.2\)"):
        replayed(bag, bundle("e", wider))
    with pytest.raises(InputError, match="reads the image wrist, which the recording lacks"):
        replayed(bag, seeing_bundle(tmp_path / "f", arm, TWO))
