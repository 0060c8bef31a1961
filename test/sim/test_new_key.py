"""A key that is only declared, in a copy of the package, works everywhere with no other edit."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import simreal_deploy
from simreal_deploy.common.share import share_folder

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
# The names mislead on purpose: `wear_loss` is not random, and `flutter` is.
DECLARATIONS = """
    drag: Annotated[
        Value | None,
        Quantity("N m s/rad", FROM_MODEL, high=5, fit=FitRange(0, 0.7), model_field="dof_damping"),
    ] = None
    flutter: Annotated[Value | None, Quantity("rad", random=True, noise_on="joint_pos")] = None
    wear_loss: Annotated[Value | None, Quantity("", needs=("joints.drag",))] = None
    dent: Annotated[Vector | None, Quantity("m", twin=InTwin.UNKNOWN)] = None
"""


@pytest.fixture(scope="module")
def facts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("copy")
    package = folder / "simreal_deploy"
    shutil.copytree(Path(simreal_deploy.__file__).parent, package)
    for name in ("config", "models", "package.xml"):
        (folder / name).symlink_to(share_folder() / name)
    source = package / "sim/keys/joints.py"
    heading = "class JointWorld(Group):"
    declared = "from simreal_deploy.common.distribution import Vector\n" + heading + DECLARATIONS
    source.write_text(source.read_text().replace(heading, declared))
    paths = os.pathsep.join([str(folder), str(HERE.parent)])
    done = subprocess.run(
        [sys.executable, HERE / "new_keys_probe.py", folder / "arm"],
        env=os.environ | {"PYTHONPATH": paths},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_it_is_drawn(facts):
    assert facts["drawn"] == pytest.approx([0.2, 0.01], rel=0.1)
    assert facts["vector"] == [[0.0, 0.1, 0.2]] * 2


def test_a_noise_reaches_its_signal(facts):
    assert facts["noise"] == pytest.approx(0.001, rel=0.15)


def test_a_replay_drops_it_only_if_it_is_declared_random(facts):
    assert facts["deterministic"] == ["dent", "drag", "wear_loss"]


def test_a_twin_keeps_it_only_if_it_can_know_it(facts):
    assert facts["twin"] == ["drag", "wear_loss"]


def test_it_is_fitted_within_its_declared_range(facts):
    assert facts["range"] == [[0.0, 0.0], [0.7, 0.7]]
    assert facts["fitted"] == pytest.approx([0.2, 0.2], abs=0.01)


def test_it_is_widened(facts):
    assert facts["widened"] == [[0.1, 0.3]]


@pytest.mark.parametrize("target", ["mjlab", "isaaclab", "mjcf"])
def test_an_exporter_says_that_it_cannot_express_it(facts, target):
    for name in ("drag", "flutter", "wear_loss", "dent"):
        assert f"not expressed: joints.{name} of .*" in facts["exports"][target]


def test_it_is_refused_out_of_bounds_or_without_the_key_that_it_needs(facts):
    too_high, alone = facts["refusals"]
    assert "drag is 9; give a value from 0 to 5 N m s/rad" in too_high
    assert "joints.wear_loss: has no effect without joints.drag" in alone
