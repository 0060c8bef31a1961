"""Reports on logs that are written here, so that the right figures are known."""

import json
import subprocess
import sys

import numpy as np
import pytest
from support.bundles import write_bundle
from support.ros_messages import cdr, foreign_bag, joint_state, labelled, make, text

from simreal_deploy.analysis.report.build import build_report
from simreal_deploy.analysis.report.survey import survey_log
from simreal_deploy.analysis.report.timing_sections import latencies
from simreal_deploy.recording.bag_writer import BagChannel, BagWriter, Message
from simreal_deploy.recording.provenance import standby_folder
from simreal_deploy.recording.reading.log import LogOptions
from simreal_deploy.safety.profile import Profile

NAMES = ["shoulder", "elbow"]
START = 1_800_000_000 * 10**9
TICK = 2_000_000


def report(path, robot=None):
    survey = survey_log(path, LogOptions(robot=robot))
    page = build_report(survey)
    return survey, [each.text for each in page.findings], page.html()


def own_bag(folder, messages, dropped=0):
    """From each message's tick, topic and content."""
    kinds = {topic: message.__msgtype__ for _, topic, message in messages}
    kinds |= dict.fromkeys(
        ("/joint_states", "/joint_command/applied"), "sensor_msgs/msg/JointState"
    )
    writer = BagWriter(folder, [BagChannel(*each) for each in kinds.items()])
    for tick, topic, message in sorted(messages, key=lambda each: each[0]):
        time = START + tick * TICK
        writer.write(Message(list(kinds).index(topic), time, time, tick + 1, cdr(message)))
    writer.close({"dropped_messages": str(dropped)})
    return folder


def joints(tick, topic, position=0.0):
    return tick, topic, joint_state(NAMES, [position] * 2, stamp=START + tick * TICK)


def servo(ticks, target=lambda tick: 0.0):
    states = [joints(tick, "/joint_states") for tick in ticks]
    return states + [joints(tick, "/joint_command/applied", target(tick)) for tick in ticks]


def fault(tick, cause, node="robot_node"):
    status = make("diagnostic_msgs/DiagnosticStatus", 2, f"{node}: guard", cause, "", [])
    header = joint_state([]).header
    return tick, "/diagnostics", make("diagnostic_msgs/DiagnosticArray", header, [status])


def test_latency_runs_to_the_tick_that_applied_the_answer(tmp_path):
    asked = [joints(tick, "/joint_command", tick // 10) for tick in range(0, 200, 10)]
    bag = own_bag(tmp_path / "bag", asked + servo(range(200), lambda tick: (tick - 3) // 10))
    survey, _, _ = report(bag)
    np.testing.assert_allclose(latencies(survey.events, survey.motion)[1], [0.006] * 19)


def test_each_fault_has_its_own_cause_and_not_another_robots(tmp_path):
    modes = [
        (0, "run"),
        (50, "fault"),
        (90, "passive"),
        (100, "fault"),
        (150, "run"),
        (250, "fault"),
    ]
    messages = [(tick, "/mode", text(mode)) for tick, mode in modes] + servo(range(200))
    messages += [fault(50, "theirs", "other/robot_node"), fault(51, "first"), fault(89, "first")]
    survey, _, _ = report(own_bag(tmp_path / "bag", [*messages, fault(101, "second")]))
    assert survey.faults == [(0.1, "first"), (0.2, "second"), (0.398, "its cause was not recorded")]


def test_gaps_and_lost_messages(tmp_path):
    _, findings, _ = report(own_bag(tmp_path / "bag", servo([*range(100), *range(349, 400)]), 498))
    assert findings == [
        "1 gap in the states, 0.5 s in all; the longest lasts 0.5 s, from 0.20 s.",
        "The recording lacks 498 messages.",
    ]


def test_each_policys_ticks_are_judged_by_its_own_bundle(tmp_path, arm):
    messages = servo(range(100))
    profiles = []
    for token, name in enumerate(("loose", "tight")):
        profile = Profile(token=token, name=name, standby=bool(token), period=0.02, stand={})
        profiles.append(profile)
        messages.append((0, "/policy/profile", text(profile.model_dump_json())))
        tail = [token, *divmod(START + (tick := 20 + 30 * token) * TICK, 10**9), 1, 0]
        for topic, part in (("input", "joint_pos"), ("observation", "observation")):
            parts = {part: 2, "token": 1, "stamp": 2, "episode": 1, "tick": 1}
            messages.append((tick, f"/policy/{topic}", labelled(parts, [0, 6, *tail])))
    bag = own_bag(tmp_path / "bag", messages)
    write_bundle(bag / "bundle", arm)
    spec = {"terms": ["joint_pos"], "std": [0.1, 0.1]}
    write_bundle(standby_folder(bag, profiles[1]), arm, observations={"obs": spec})
    _, findings, html = report(bag, arm)
    finding, cause = sorted(findings, reverse=True)
    assert cause.startswith("Likeliest cause, in policy")
    assert finding.startswith("tight saw 1 value beyond 5")
    assert "first joint_pos elbow at 0.10 s" in finding
    assert html.count("the bundle does not know how far") == 1


def test_the_page_says_what_the_reader_left_out(tmp_path):
    messages = servo(range(20))
    messages[9] = joints(9, "/joint_states", np.nan)
    survey, _, html = report(own_bag(tmp_path / "bag", messages))
    assert survey.motion.rows == 19
    assert "lack a finite position" in html


@pytest.mark.parametrize("ticks", [0, 1, 2])
def test_an_empty_or_very_short_recording(tmp_path, ticks):
    info = (0, "/robot/info", text(json.dumps({"driver": "can"})))
    messages = [info, (0, "/mode", text("fault")), fault(0, "no link"), *servo(range(ticks))]
    _, findings, _ = report(own_bag(tmp_path / "bag", messages))
    assert findings[0] == "Fault at 0.000 s: no link"
    assert ("The recording holds no state of the robot." in findings) == (not ticks)


def test_a_foreign_bag_with_positions_alone(tmp_path):
    states = [joints(tick, "/arm/joint_states", tick) for tick in range(50)]
    foreign_bag(tmp_path / "bag", [(topic, START + n * TICK, each) for n, topic, each in states])
    survey, findings, html = report(tmp_path / "bag")
    assert survey.curves["joint_pos"].peak().tolist() == [49, 49]
    assert findings == []
    assert "The log has no torques" in html


def test_an_npz_log_whose_segments_start_again_gets_its_torque_from_the_gains(tmp_path, arm):
    ones = np.ones((6, 2))
    arrays = {"joint_pos": 0 * ones, "joint_vel": ones, "target_pos": 0.5 * ones}
    arrays |= {"time": [0, 0.1, 0.2] * 2, "segment": [0, 0, 0, 1, 1, 1], "joint_names": NAMES}
    np.savez(tmp_path / "log.npz", kp=10 * ones, kd=ones, **arrays)
    survey, _, html = report(tmp_path / "log.npz", arm)
    np.testing.assert_allclose(survey.motion.time, np.arange(6) / 10)
    np.testing.assert_allclose(survey.motion.peak_use, 4 / arm.max_torque)
    np.testing.assert_allclose(survey.motion.tracking_error, 0.5)
    assert '"commanded"' in html


@pytest.mark.slow
def test_the_command_reads_a_csv_file_and_never_overwrites(tmp_path):
    log = tmp_path / "log.csv"
    page = tmp_path / "page.html"
    log.write_text("time,joint_pos.<b>,joint_pos.c\n0,0,1\n0.1,0,1\n0.2,1e39,1\n")
    words = [sys.executable, "-m", "simreal_deploy.cli.main", "report", log, "-o", page]
    first = subprocess.run(words, capture_output=True, text=True)
    assert (first.returncode, first.stderr) == (0, "")
    assert "limits are not known" in first.stdout
    assert "<b>" not in (written := page.read_text("utf-8"))
    second = subprocess.run(words, capture_output=True, text=True)
    assert (second.returncode, page.read_text("utf-8")) == (2, written)
    assert "exists already" in second.stderr


def test_a_folder_of_csv_files_is_not_taken_for_a_bag(tmp_path):
    rows = "".join(f"{START + n * TICK},elbow,{n / 100}\n" for n in range(50))
    (tmp_path / "joint_states.csv").write_text(f"%time,field.name0,field.position0\n{rows}")
    survey, _, page = report(tmp_path)
    assert survey.extent == pytest.approx((0, 0.098))
    assert "elbow" in page
