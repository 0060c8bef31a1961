import pytest
from support.robots import ARM, write_robot

from simreal_deploy.robot.inertia import JointInertia


def test_a_two_link_arm_has_the_inertia_of_its_rods(tmp_path):
    inertia = JointInertia.of(write_robot(tmp_path, ARM))
    forearm = 0.01 + 0.3 * 0.2**2 / 3
    stretched = 0.01 + 0.5 * 0.3**2 / 3 + 0.3 * (0.4**2 + 0.2**2 / 12)
    assert inertia.most == pytest.approx([stretched, forearm], rel=0.03)
    coupling = 0.3 * (0.2**2 / 3 + 0.3 * 0.1)
    assert inertia.least[1] == pytest.approx(forearm - coupling**2 / stretched, rel=0.03)
