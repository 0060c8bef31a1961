import subprocess
import sys

import pytest
from typer.testing import CliRunner

from simreal_deploy import InputError, Policy
from simreal_deploy.cli.main import app

METADATA = {
    "joint_names": "left,right,tail",
    "joint_stiffness": "1,1,1",
    "joint_damping": "0,0,0",
    "default_joint_pos": "0,0,0",
    "command_names": "twist",
    "observation_names": "command",
    "action_scale": "1",
}
GAINS = ("--gains", ".*=20,1")


def words(run, *flags):
    return [
        "import",
        str(run.folder),
        "--robot",
        str(run.robot.path),
        "-o",
        str(run.bundle),
        *flags,
    ]


def test_flags_reach_the_bundle_and_the_layout_is_printed(run):
    run.network(3, metadata=METADATA)
    flags = ["--term", "command={scale: [1, 2, 3]}", "--command-range", "vx=-1,2", "--rate", "25"]
    printed = CliRunner().invoke(app, words(run, *GAINS, *flags), catch_exceptions=False).output
    contract = Policy.load(run.bundle, run.robot).contract
    assert (contract.rate, contract.joints[0].kp, contract.command.ranges) == (
        25,
        20,
        {"vx": (-1, 2)},
    )
    assert "scale [1.0, 2.0, 3.0]" in printed
    assert "training did not clip actions (--action-clip)" in printed


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--gains", "20,1"], "--gains: .*write JOINTS=KP,KD"),
        (["--gains", ".*=-20,1"], "--gains: .*below zero"),
        (["--gains", "knee=20,1"], "--gains: unknown joint 'knee'"),
        (["--gains", "left=20,1"], "the other joints have kp 1 and kd 0"),
        (["--term", "command={"], "--term: .*does not fit"),
        ([*GAINS, "--term", "comand=command"], "--term: unknown label 'comand'"),
        ([*GAINS, "--gait-period", "1"], "--gait-period: does not apply"),
    ],
)
def test_a_flag_that_is_wrong_or_idle_is_refused(run, flags, message):
    run.network(3, metadata=METADATA)
    with pytest.raises(InputError, match=message):
        CliRunner().invoke(app, words(run, *flags), catch_exceptions=False)
    assert not run.bundle.exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: " + "x" * (1 << 20), "larger than 1 MiB"),
        ("a: " + "[" * 5000 + "]" * 5000, "more than 40 deep"),
        (
            "a0: &a0 [0, 0]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30)),
            "100000",
        ),
        ("", "must hold one set"),
    ],
    ids=["large", "deep", "aliases", "empty"],
)
def test_yaml_beyond_the_limits_is_refused(run, text, message):
    run.path("params/env.yaml").write_text(text)
    with pytest.raises(InputError, match=rf"env\.yaml: .*{message}"):
        run.bring()


def test_several_runs_in_a_folder_are_listed(run):
    for name in "ab":
        run.yaml(f"{name}/params/deploy.yaml", {"step_dt": 0.02})
    with pytest.raises(InputError, match=r"several exports \(a/params/deploy.yaml, b/"):
        run.bring()


def test_an_unknown_export_exits_2_with_one_line_and_without_torch(run):
    run.network(3)
    code = (
        "import sys; sys.modules['torch'] = None; from simreal_deploy.cli.main import main; main()"
    )
    done = subprocess.run([sys.executable, "-c", code, *words(run)], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "add --trace" in done.stderr


def test_a_list_makes_one_label_several_terms(run):
    run.network(6, metadata=METADATA | {"observation_names": "imu"})
    flag = "imu=[base_ang_vel, {term: projected_gravity, scale: 2}]"
    CliRunner().invoke(app, words(run, *GAINS, "--term", flag), catch_exceptions=False)
    run.policy = Policy.load(run.bundle, run.robot)
    assert run.step(base_ang_vel=[1, 2, 3]).tolist() == [1, 2, 3, 0, 0, -2]
