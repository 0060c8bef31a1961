import math

import numpy as np
import pytest

from simreal_deploy import InputError
from simreal_deploy.common import csv_file
from simreal_deploy.recording.reading.log import read_log

PLAIN = "time,joint_pos.hip,target_pos.hip\n0,0.5,-1.25\n0.02,0.75,2\n"


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "log.csv").write_bytes(text.encode(encoding))
        return read_log(tmp_path / "log.csv")

    return read


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (PLAIN, "utf-8-sig"),
        (PLAIN.replace("\n", "\r\n"), "utf-16"),
        (PLAIN.replace("\n", "\r"), "utf-8"),
        (PLAIN.replace(",", "\t").rstrip(), "utf-8"),
        (PLAIN.replace(",", "   "), "utf-8"),
        (
            "sep=;\nPrüfstand 3;;\n\n"
            + PLAIN.replace(",", ";").replace("0.", "0,").replace("1.", "1,"),
            "utf-8",
        ),
        (PLAIN.replace("\n", ",\n") + ",,,\n# the end\n", "utf-8"),
        ("# " + PLAIN, "utf-8"),
        ("# has time and joint_pos.NAME\n" + PLAIN, "utf-8"),
        ('time,joint_pos.hip,x,target_pos.hip\n-,-,,-\n0,.5,"a\nb",-1.25\n.02,.75,,2', "utf-8"),
        (PLAIN.replace("-", "\N{MINUS SIGN}").replace("time", '"Time (s)"'), "utf-8"),
        ("t [ms],Joint Pos.hip [mrad],target_pos.hip\n0,500,-1.25\n20,750,2\n", "utf-8"),
        ("time,joint_pos.hip,target_pos.hip\n[ms],mm,\n0,500,-1.25\n20,750,2\n", "utf-8"),
    ],
)
def test_ordinary_variants_read_alike(read, text, encoding):
    log = read(text, encoding)
    assert (log.time.tolist(), log.joint_names) == ([0, 0.02], ["hip"])
    assert log.columns["joint_pos"].tolist() == [[0.5], [0.75]]
    assert log.columns["target_pos"].tolist() == [[-1.25], [2]]


def test_parts_go_by_name_and_one_gain_serves_every_joint(read):
    log = read(
        "time,joint_pos.a[0],joint_pos.b (deg),target_pos.b,kp,torque_enable,remark,"
        "base_quat.x,base_quat.y,base_quat.z,base_quat.W,command.1,command.0\n"
        "0,1,90,3,20,FALSE,fine,0,0,0.6,0.8,2,1\n"
    )
    row = {name: values[0].tolist() for name, values in log.columns.items()}
    assert (log.joint_names, row["joint_pos"]) == (["a[0]", "b"], [1, math.pi / 2])
    assert (row["kp"], row["torque_enable"]) == ([20, 20], [False, False])
    assert (row["base_quat"], row["command"]) == ([0.8, 0, 0, 0.6], [1, 2])
    assert "ignored, as no log has such columns: remark" in log.assumptions
    with pytest.raises(InputError, match=r"target_pos: is not known for a\[0\] at 0 s"):
        log.require("target_pos")


def test_blank_cells_hold_from_piece_to_piece(read, monkeypatch):
    monkeypatch.setattr(csv_file, "BATCH_CELLS", 1)
    log = read("time,joint_pos.a,target_pos.a,mode\n0,1,,\n0.1,,7,run\n0.2,2,,\n0.3,3,8,\n0.4,4")
    assert (log.time.tolist(), log.columns["mode"].tolist()) == ([0, 0.2, 0.3], ["", "run", "run"])
    np.testing.assert_equal(log.columns["target_pos"][:, 0], [np.nan, 7, 8])
    assert "a blank cell of target_pos holds the value above it" in log.assumptions
    assert "the last line, 6, is cut short and left out" in log.assumptions


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "has no header with `time` and a `joint_pos.NAME`"),
        ("time,joint_pos.a\n", "has no row"),
        ("time,joint_pos.a,joint_pos.a\n0,1,2\n", "joint_pos.a: heads two columns"),
        ("time,joint_pos.a,target_pos.b\n0,1,2\n", "unknown column 'target_pos.b'"),
        ("time,joint_pos.a,base_pos.x\n0,1,2\n", "base_pos.y: is missing"),
        ("time,joint_pos.a [ticks]\n0,1\n", "unknown unit 'ticks'"),
        ("time,joint_pos.a [deg]\ns,rad\n0,1\n", "keep one unit"),
        ("time;joint_pos.a\n0;1,234\n", "may separate thousands or decimals"),
        ("time;joint_pos.a\n0,5;1.234\n", "both points and commas"),
        ("time,joint_pos.a\n0,1,5\n", "line 2: has 3 cells, but the header 2"),
        ("time,joint_pos.a\n0,#DIV/0!\n", "line 2, joint_pos.a: '#DIV/0!' is not a number"),
        ("time,joint_pos.a\n0,nan\n", "line 2, joint_pos.a: 'nan' is not finite"),
        ("time,joint_pos.a\n0,1\n,1\n", "line 3, time: is blank"),
        ("time,joint_pos.a\n0.2,1\n0.1,1\n", "time: 0.1 follows 0.2"),
        ("time,joint_pos.a\n0,1\n20,1\n", "has 20 between samples; give it in seconds"),
        ("time,joint_pos.a,torque_enable\n0,1,2\n", "'2' is neither 0 nor 1"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_refused(read, text, problem):
    with pytest.raises(InputError, match=problem) as caught:
        read(text)
    assert caught.value.file.name == "log.csv"


def test_our_modes_read_in_any_case_and_others_are_kept_and_noted(read):
    log = read("time,joint_pos.a,mode\n0,1,RUN\n0.1,1,Trot\n")
    assert log.columns["mode"].tolist() == ["run", "Trot"]
    (note,) = log.assumptions
    assert note.startswith("the mode 'Trot' does not count as running")
