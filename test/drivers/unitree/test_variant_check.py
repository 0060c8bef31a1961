import pytest

from simreal_deploy import Robot
from simreal_deploy.drivers.unitree import inspection
from simreal_deploy.drivers.unitree.motor_map import MotorMap
from simreal_deploy.drivers.unitree.variants import VARIANTS

ALL = set(range(29))
LOCKED = ALL - {13, 14}
SHORT = LOCKED - {20, 21, 27, 28}
H1_2 = set(range(27))
REAL = [
    *((number, ALL, "g1") for number in (2, 5, 11, 13, 15)),
    *((number, SHORT, "g1_23dof") for number in (1, 4, 10)),
    *((number, LOCKED, "g1_locked_waist") for number in (3, 6, 12, 14, 16)),
    (6, ALL, "g1_locked_waist"),  # the waist's locked motors may report
    (18, ALL, "g1_mode_18"),
    (4, H1_2, "h1_2"),  # it has every slot of a G1 with 23 joints, and other hips
    (6, H1_2, "h1_2"),
]


@pytest.fixture(scope="module")
def maps():
    names = [name for name, variant in VARIANTS.items() if not variant.go]
    return {name: MotorMap(Robot.load(name), VARIANTS[name]) for name in names}


def state_of(mode_machine, slots):
    state = VARIANTS["g1"].state.blank()
    state["mode_machine"] = mode_machine
    state["motor_state"]["temperature"][sorted(slots)] = 30
    return state


@pytest.mark.parametrize(("mode_machine", "slots", "fitting"), REAL)
def test_one_robot_is_taken_and_each_refusal_names_it(maps, mode_machine, slots, fitting):
    for name, motors in maps.items():
        found = inspection.variant_finding(state_of(mode_machine, slots), motors, trusted=False)
        assert found.level == ("ok" if name == fitting else "failure")
        assert (f"use the robot {fitting}," in found.text) == (name != fitting)
        assert "trust_variant" not in found.text


@pytest.mark.parametrize(
    ("mode_machine", "slots", "stated", "words"),
    [
        (9, range(15, 29), "g1", "mode_machine is 9, arms only"),
        (40, ALL, "g1", "mode_machine is 40"),
        (18, range(31), "g1_mode_18", "also has motors in slot 29, slot 30"),
        (4, range(23), "g1_23dof", "nothing for right_shoulder_roll"),
    ],
)
def test_an_unknown_robot_is_asked_for_its_own_limits(maps, mode_machine, slots, stated, words):
    state = state_of(mode_machine, slots)
    found = inspection.variant_finding(state, maps[stated], trusted=False)
    assert found.level == "failure"
    assert words in found.text
    assert "own max_torque" in found.text
    assert inspection.variant_finding(state, maps[stated], trusted=True).level == "warning"


@pytest.mark.realtime
@pytest.mark.parametrize(
    ("name", "mode_machine"), [("g1_23dof", 4), ("g1_locked_waist", 6), ("g1_mode_18", 18)]
)
def test_the_emulator_plays_each_g1(bench_of, name, mode_machine):
    bench = bench_of(name)
    driver = bench.driver()
    (found,) = [each for each in driver.inspect() if "mode_machine" in each.text]
    assert found.level == "ok"
    assert found.text.endswith(f"mode_machine {mode_machine}")
    driver.engage()
    assert not bench.firmware.controller.name
