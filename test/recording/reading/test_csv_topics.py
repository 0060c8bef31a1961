import numpy as np
import pytest

from simreal_deploy import InputError
from simreal_deploy.common import csv_file
from simreal_deploy.recording.reading.log import LogOptions, read_log

START = 1_700_000_000


def plotjuggler(path, *rows):
    """Each row is its ms, and its values by heading."""
    headings = sorted({key for _, row in rows for key in row})
    lines = [",".join(["__time", *headings])]
    for ms, row in sorted(rows, key=lambda each: each[0]):
        cells = [f"{row[key]:.9f}" if key in row else "" for key in headings]
        lines.append(",".join([f"{START + ms / 1000:.6f}", *cells]))
    path.write_text("\n".join(lines) + "\n")
    return path


def states(count=10):
    names = ("/joint_states/left/knee/position", "/joint_states/hip/position")
    return [
        (10 * n, {names[0]: n, names[1]: -n, "/joint_states/hip/effort": 3}) for n in range(count)
    ]


def rostopic(path, heading, rows):
    """Stamps are 10 ms apart, and the times of arrival jitter."""
    lines = [f"%time,field.header.seq,field.header.stamp,field.header.frame_id,{heading}"]
    for n, row in enumerate(rows):
        stamp = START * 10**9 + n * 10**7 + 1
        lines.append(f"{stamp + n % 3 * 10**6},{n},{stamp},,{row}")
    path.write_text("\n".join(lines) + "\n")
    return path


def test_plotjugglers_topics_get_their_roles(tmp_path):
    others = {f"/imu/orientation/{axis}": n for n, axis in enumerate("wxyz")}
    others |= {"/imu/orientation/yaw_deg": 9, "/imu/angular_velocity/x": 5, "/battery/voltage": 24}
    others |= {"/odom/pose/pose/position/z": 0.3, "/odom/twist/twist/linear/x": 0.4}
    others |= {"/cmd_vel/linear/x": 1, "/cmd_vel/linear/y": 2, "/cmd_vel/angular/z": 3}
    commands = [(ms, {"/joint_commands/hip/position": ms}) for ms in (1, 52)]
    log = read_log(plotjuggler(tmp_path / "a.csv", *states(), (0, others), *commands))
    assert (log.joint_names, log.time[3]) == (["hip", "left/knee"], 0.03)
    row = {name: values[5].tolist() for name, values in log.columns.items()}
    nan = np.nan
    expected = {"joint_pos": [-5, 5], "joint_torque": [3, nan], "target_pos": [52, nan]}
    expected |= {"base_quat": [0, 1, 2, 3], "base_ang_vel": [5, nan, nan], "command": [1, 2, 3]}
    expected |= {"base_pos": [nan, nan, 0.3], "base_lin_vel": [0.4, nan, nan], "segment": 0}
    np.testing.assert_equal(row, expected)
    assert "/battery/voltage" in " ".join(log.assumptions)


def test_the_first_sample_stays_if_the_other_topics_follow_within_a_period(tmp_path):
    for late, count in ((4, 10), (14, 8)):
        imu = [(late + 10 * n, {"/imu/angular_velocity/x": n}) for n in range(5)]
        log = read_log(plotjuggler(tmp_path / "a.csv", *states(), *imu))
        assert (len(log), log.columns["base_ang_vel"][0, 0]) == (count, 0)


@pytest.mark.parametrize("index", ["[{}]", ".{}"])
def test_an_array_whose_names_plotjuggler_lost_needs_its_joints(tmp_path, index):
    heading = f"/arm/controller_state/reference/positions{index}"
    rows = [(0, {heading.format(0): 7, heading.format(1): 8})]
    path = plotjuggler(tmp_path / "a.csv", *states(), *rows)
    with pytest.raises(InputError, match="controller_state: has 2 values without names"):
        read_log(path)
    log = read_log(path, LogOptions(joint_order=["left/knee", "hip"]))
    assert log.columns["target_pos"][9].tolist() == [8, 7]


def test_plotjuggler_3_17_has_texts_and_may_write_a_file_for_each_topic(tmp_path):
    def write(name, header, row):
        rows = (f"{START + n / 100:.6f},{row.format(n)}\n" for n in range(20))
        (tmp_path / name).write_text(f"time,{header}\n{''.join(rows)}")

    write("run__joint_states.csv", "a/position,b/position,header/frame_id", "{},1e-05,")
    write("run__cmd_vel.csv", "linear/x,linear/y,angular/z", "1,2,3")
    write("run__arm_controller_state.csv", "reference/positions[0],joint_names[0]", "7,b")
    columns = read_log(tmp_path).columns
    row = [columns[key][5].tolist() for key in ("joint_pos", "target_pos", "command")]
    np.testing.assert_equal(row, [[5, 1e-5], [np.nan, 7], [1, 2, 3]])
    write("one.csv", "/joint_states/a/position,/joint_commands/a/position", "{},9")
    assert read_log(tmp_path / "one.csv").columns["target_pos"][5, 0] == 9


def test_header_stamps_set_the_time(tmp_path):
    for stamp in (
        lambda ms: {"/joint_states/header/stamp": 5 + ms / 500},
        lambda ms: {
            "/joint_states/header/stamp/sec": 5,
            "/joint_states/header/stamp/nanosec": ms * 2e6,
        },
    ):
        path = plotjuggler(tmp_path / "a.csv", *((ms, row | stamp(ms)) for ms, row in states()))
        assert (read_log(path).time[1], read_log(path, LogOptions(clock="log")).time[1]) == (
            0.02,
            0.01,
        )


def test_rostopics_joints_go_by_the_names_in_each_row(tmp_path):
    heading = "field.name0,field.name1,field.position0,field.position1"
    rows = [f"a,b,{n},{-n}" if n < 5 else f"b,a,{-n},{n}" for n in range(10)]
    log = read_log(rostopic(tmp_path / "commanded_run.csv", heading, rows))
    assert log.time.tolist() == [n / 100 for n in range(10)]
    assert log.columns["joint_pos"].tolist() == [[n, -n] for n in range(10)]


def test_rostopics_controller_state_has_both_states_and_commands(tmp_path):
    heading = "field.joint_names0,field.desired.positions0,field.actual.positions0"
    log = read_log(rostopic(tmp_path / "a.csv", heading, [f"a,{n + 1},{n}" for n in range(9)]))
    assert (log.columns["target_pos"] - log.columns["joint_pos"] == 1).all()


def test_a_folder_has_a_file_for_each_topic(tmp_path, monkeypatch):
    rostopic(tmp_path / "joints.csv", "field.name0,field.position0", [f"a,{n}" for n in range(900)])
    rostopic(tmp_path / "imu.csv", "field.angular_velocity.z", range(900))
    monkeypatch.setattr(csv_file, "BATCH_CELLS", 500)
    columns = read_log(tmp_path).columns
    assert columns["base_ang_vel"][:, 2].tolist() == columns["joint_pos"][:, 0].tolist()
    assert len(columns["joint_pos"]) == 900


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("%time,field.name0,field.position0\n1.7E+18,a,1\n", "line 2, %time: .* a spreadsheet"),
        ("__time,/joint_states/a/position\n,1\n", "line 2, __time: '' is no time"),
        ("__time,/joint_states/a/position\n1,x\n", "'x' is not a number"),
        ("__time,/joint_states/a/position,/joint_states/a/position\n1,1,2\n", "heads two"),
        ("__time,/joint_states/a/position\n" + "1700000000,1\n" * 20, "rises by 0 s a row"),
        ("%time,field.name0,field.position0\n1,a,1\n2,b,c,1,2\n", "line 3: .* two publishers"),
        ("__time,/commands/data[9999]\n1,1\n", "export the whole array"),
        ("%time,field.name0,field.position0\n1,,1\n", "line 2: .* without a joint's name"),
        ("%time,field.name1,field.position0,field.position1\n1,b,1,2\n", "without a joint's name"),
        ("__time,/battery/voltage\n1,1\n", "export /joint_states too"),
        ("__time,/joint_states/a/position\n", "has no joint positions"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, text, problem):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=problem):
        read_log(tmp_path / "a.csv")
