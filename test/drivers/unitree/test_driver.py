import contextlib

import numpy as np
import pytest

from simreal_deploy.common.errors import DriverError, InputError
from simreal_deploy.drivers.config import DriverConfig
from simreal_deploy.drivers.preflight import preflight
from simreal_deploy.drivers.registry import make_driver
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.drivers.unitree import handover, health, idl, rpc
from simreal_deploy.drivers.unitree.bus import COMMAND, STATE
from simreal_deploy.drivers.unitree.codec import LAW
from simreal_deploy.drivers.unitree.motor_map import MotorMap
from simreal_deploy.drivers.unitree.remote import AT_REST
from simreal_deploy.drivers.unitree.variants import VARIANTS
from simreal_deploy.robot.command import MotorCommand


def damping(bench, kd=2.0):
    command = MotorCommand.zeros(len(bench.robot.joint_names))
    command.kd = kd
    return command


def engaged(bench, **settings):
    driver = bench.driver(**settings)
    driver.engage()
    return driver


def is_damped(bench):
    command = bench.machine.command
    bench.until(command.kd.all)
    return command.kd.tolist() == pytest.approx(bench.robot.safe_kd) and not command.kp.any()


def found(driver, kind):
    return next(each for each in driver.inspect() if each.kind == kind)


def fed(bench, driver):
    """A function that has the driver read a state, and says whether it did."""
    writer = bench.bus().writer(STATE)

    def feed(packet):
        damaged = driver._feed.damaged
        bench.until(lambda: writer.write(packet) or taken(damaged))
        return driver.read(bench.state)

    def taken(damaged):
        driver._feed.poll()
        return driver._feed.unread or driver._feed.damaged > damaged

    return feed


@pytest.mark.realtime
@pytest.mark.parametrize(
    ("variant", "name"),
    [
        ("go2", "go2_stand"),
        ("go2", "go2_damping"),
        ("g1", "g1_29dof_pd"),
        ("g1", "g1_29dof_damping"),
    ],
)
def test_a_command_is_the_vendors_byte_for_byte(wire, bench_of, variant, name):
    file = wire("go_lowcmd" if variant == "go2" else "hg_lowcmd")
    vector = next(each for each in file["vectors"] if each["name"] == name)
    bench = bench_of(variant)
    slots = MotorMap(bench.robot, VARIANTS[variant]).slots
    motors = vector["fields"]["motor_cmd"]
    command = MotorCommand(np.array([[motors[slot][key] for slot in slots] for key in LAW]))
    driver = engaged(bench)
    tap = bench.bus().reader(COMMAND)
    heard = bench.until(lambda: driver.write(command) or tap.take())
    assert heard[0].packet.hex() == vector["cdr_hex"]


def test_an_h1s_motors_have_the_vendors_modes(wire):
    vector = next(each for each in wire("go_lowcmd")["vectors"] if each["name"] == "h1_modes")
    modes = VARIANTS["h1"].idle_command()["motor_cmd"]["mode"]
    assert modes.tolist() == [motor["mode"] for motor in vector["fields"]["motor_cmd"]]


@pytest.mark.realtime
@pytest.mark.parametrize(
    ("variant", "file", "joint", "degrees"),
    [
        ("go2", "go_lowstate", "FR_thigh_joint", 31),
        ("g1", "hg_lowstate", "left_hip_roll_joint", 31),
    ],
)
def test_the_vendors_state_is_read(wire, bench_of, variant, file, joint, degrees):
    bench = bench_of(variant, ticking=False)
    vector = wire(file)["vectors"][1]
    driver = bench.unopened()
    state = bench.state
    at = bench.robot.index(joint)
    driver.open()
    assert fed(bench, driver)(bytes.fromhex(vector["cdr_hex"]))
    motor = vector["fields"]["motor_state"][1]
    imu = vector["fields"]["imu_state"]
    read = state.joint_pos, state.joint_vel, state.joint_torque, state.joint_temperature
    assert [each[at] for each in read] == [motor["q"], motor["dq"], motor["tau_est"], degrees]
    assert state.base_quat.tolist() == imu["quaternion"]
    assert state.base_ang_vel.tolist() == imu["gyroscope"]
    assert state.base_lin_acc.tolist() == imu["accelerometer"]
    assert driver.remote.buttons == {"l2", "b"}
    assert driver.telemetry().get("battery_percent") == (76 if variant == "go2" else None)


@pytest.mark.realtime
def test_a_zero_crc_passes_only_until_a_real_one_is_seen(bench_of):
    bench = bench_of("go2", ticking=False)
    own = VARIANTS["go2"].state
    driver = bench.unopened()
    sealed = own.encode(own.blank())
    driver.open()
    feed = fed(bench, driver)
    unsealed = sealed[:-4] + bytes(4)
    assert not feed(sealed[:-4] + b"oops")
    assert "wrong CRC" in found(driver, "crc").text
    assert feed(unsealed)
    bench.until(lambda: feed(sealed) and driver._feed.sealed)
    bench.until(lambda: not feed(unsealed))
    assert not feed(unsealed)


@pytest.mark.realtime
def test_damaged_states_are_counted_and_never_used(bench_of):
    bench = bench_of("g1")
    driver = bench.driver()
    bench.suffer(corrupt=0.7)

    def enough():
        if driver.read(bench.state):
            np.testing.assert_allclose(bench.state.joint_pos, bench.machine.state.joint_pos)
        return driver.telemetry()["damaged_states"] > 30

    bench.until(enough)


@pytest.mark.realtime
@pytest.mark.parametrize("variant", VARIANTS)
def test_only_engage_releases_the_vendors_controller(bench_of, variant):
    bench = bench_of(variant)
    driver = bench.driver(supported=True)
    assert not [each for each in driver.inspect() if each.level == "failure"]
    assert driver.remote is None
    assert found(driver, "remote").level == "warning"
    bench.until(lambda: driver.telemetry().get("battery_percent") == 90)
    with pytest.raises(DriverError, match="not taken control"):
        driver.write(damping(bench))
    armed = []
    driver.arm_takeover = lambda command: armed.append((command, bench.firmware.controller.name))
    assert bench.firmware.controller.name
    driver.engage()
    ((parting, controller),) = armed
    assert controller  # not yet released
    assert parting.kd.tolist() == pytest.approx(bench.robot.safe_kd)
    assert is_damped(bench)
    bench.until(lambda: driver.read(bench.state))
    assert not bench.state.joint_fault.any()
    bench.until(lambda: driver.write(damping(bench)) or (bench.machine.command.kd == 2).all())
    if variant == "go2":
        assert bench.machine.state.joint_pos[2::3] == pytest.approx(-2.81)


@pytest.mark.realtime
@pytest.mark.parametrize("variant", ["go2", "g1"])
def test_the_emulators_remote_and_battery_reach_the_driver(bench_of, variant):
    bench = bench_of(variant, guard={"min_battery": 50})
    driver = bench.driver()
    bench.machine.remote = held = AT_REST._replace(buttons=frozenset({"r1", "x"}))
    bench.suffer(battery=40)
    bench.until(lambda: driver.read(bench.state) and driver.remote == held)
    bench.until(lambda: driver.telemetry().get("battery_percent") == 40)
    assert found(driver, "battery").level == "warning"
    assert found(driver, "remote").level == "ok"


@pytest.mark.realtime
def test_a_humanoid_is_not_released_unless_it_is_supported(bench_of):
    bench = bench_of("g1")
    driver = bench.driver(supported=False)
    assert found(driver, "commander").level == "failure"
    with pytest.raises(DriverError, match="harness"):
        driver.engage()
    assert bench.firmware.controller.name
    bench.firmware.controller.name = ""
    bench.until(lambda: found(driver, "commander").level == "ok")


@pytest.mark.realtime
def test_a_go2_that_stays_up_is_not_released(bench_of, monkeypatch):
    bench = bench_of("go2")
    monkeypatch.setattr(handover, "LIE_DOWN_WITHIN", 0.1)
    monkeypatch.setattr(bench.firmware.controller, "_lie_down", lambda: None)
    driver = bench.driver()
    driver.arm_takeover = lambda _: pytest.fail("damping would fight the controller")
    with pytest.raises(DriverError, match="has not lain down"):
        driver.engage()
    assert bench.firmware.controller.name


@pytest.mark.realtime
@pytest.mark.parametrize("yields", [True, False])
def test_a_busy_controller_is_asked_again(bench_of, monkeypatch, yields):
    bench = bench_of("h1")
    asked = set()
    answer = bench.firmware.controller.answer

    def busy(service, request):
        if request.header.identity.api_id == rpc.RELEASE_MODE:
            asked.add(request.header.identity.id)
            if len(asked) < 3:
                return idl.response(request, 7002)
            if not yields:
                return idl.response(request, 7004)
        return answer(service, request)

    monkeypatch.setattr(bench.firmware.controller, "answer", busy)
    if not yields:
        monkeypatch.setattr(handover, "RELEASE_WITHIN", 0.0)
    with contextlib.nullcontext() if yields else pytest.raises(DriverError, match="status 7004"):
        engaged(bench)
    assert bool(bench.firmware.controller.name) != yields


@pytest.mark.realtime
@pytest.mark.parametrize("way_out", ["busy", "no answer", "another program", "signal"])
def test_every_way_out_of_a_release_leaves_the_robot_damped(bench_of, monkeypatch, way_out):
    bench = bench_of("go2")
    firmware = bench.firmware
    driver = bench.driver()
    answer = firmware.controller.answer
    call = rpc.Client.call
    senders = driver._handover.senders

    def after_the_release(service, request):
        if firmware.controller.name:
            response = answer(service, request)
            if firmware.controller.name or way_out != "no answer":
                return response
        if way_out == "no answer":  # not even to the release, which has been carried out
            return idl.response(idl.request(0, 0), 0)
        return idl.response(request, 7002)

    def hastily(client, api, *pause):
        if api == 1003:
            monkeypatch.setattr(rpc, "REPLY_TIMEOUT", 0.15)
        if way_out == "signal" and not firmware.controller.name:
            raise SystemExit(way_out)
        return call(client, api, *pause)

    if way_out == "another program":
        monkeypatch.setattr(handover, "FALL_SILENT_WITHIN", 0.0)
        monkeypatch.setattr(
            driver._handover, "senders", lambda: senders() if firmware.controller.name else {1}
        )
    else:
        monkeypatch.setattr(firmware.controller, "answer", after_the_release)
        monkeypatch.setattr(rpc.Client, "call", hastily)
    words = "does not say whether" if way_out in ("busy", "no answer") else way_out
    with pytest.raises((DriverError, SystemExit), match=words):
        driver.engage()
    assert is_damped(bench)


@pytest.mark.realtime
def test_a_g1_whose_motor_never_wakes_is_refused_and_left_damped(bench_of, monkeypatch):
    bench = bench_of("g1")
    monkeypatch.setattr(health, "WAKE_TIME", 0.1)
    bench.firmware.controller.name = ""
    bench.until(lambda: not bench.firmware._condition.waking)
    bench.suffer(switch_off="left_knee_joint")
    with pytest.raises(DriverError, match=r"left_knee_joint.*: still off"):
        engaged(bench)
    bench.until(lambda: np.count_nonzero(bench.machine.command.kd) == 28)


@pytest.mark.realtime
def test_a_go2s_board_and_battery_are_watched(bench_of):
    bench = bench_of("go2")
    bench.firmware.controller.name = ""
    driver = engaged(bench)
    bench.suffer(board="mcu_timeout", battery_alarm=True)
    with pytest.raises(DriverError, match=r"timeout of its MCU \(bit_flag 0x6"):
        bench.until(lambda: (driver.read(bench.state), driver.write(damping(bench))) is None)
    bench.until(lambda: (bench.machine.command.kd == 2).all())
    assert {each.kind for each in driver.inspect() if each.level == "failure"} == {
        "board",
        "battery",
    }


@pytest.mark.realtime
def test_a_real_go2_that_lies_with_hot_calves_passes_the_preflight(bench_of, monkeypatch):
    monkeypatch.setattr("simreal_deploy.drivers.preflight.WATCH_TIME", 0.05)
    bench = bench_of("go2", guard={"state_timeout": 5.0})
    bench.firmware.controller.name = ""
    driver = bench.driver()
    interface = RobotInterface(DriverConfig(str(bench.robot.path), "unitree"), bench.robot, driver)
    sense = bench.machine.sense

    def levels(knee, degrees):
        def real():
            sense()
            bench.machine.state.joint_pos[2::3] = knee
            bench.machine.state.joint_temperature[8::3] = 72, degrees

        bench.machine.sense = real
        state = bench.state
        bench.until(lambda: driver.read(state) and state.joint_temperature[11] == degrees)
        return {each.kind: each.level for each in preflight(interface) if each.level != "ok"}

    assert levels(-2.81, 78) == {"temperature": "warning", "remote": "warning"}
    assert levels(-2.9, 80) == {"temperature": "failure", "remote": "warning", "pose": "warning"}


@pytest.mark.realtime
def test_a_switcher_that_does_not_answer_is_not_taken_for_released(bench_of, monkeypatch):
    bench = bench_of("go2")
    driver = bench.driver()
    without = bench.driver(motion_switcher=False)
    bench.firmware.controller.name = ""
    monkeypatch.setattr(rpc, "REPLY_TIMEOUT", 0.1)
    monkeypatch.setattr(bench.firmware, "handle", lambda _: None)
    with pytest.raises(DriverError, match="no answer"):
        driver.engage()
    bench.until(lambda: found(without, "commander").level == "ok")


@pytest.mark.realtime
@pytest.mark.parametrize("controller", ["normal", ""])
def test_a_second_writer_is_refused(bench_of, monkeypatch, controller):
    bench = bench_of("go2")
    own = VARIANTS["go2"]
    bench.firmware.controller.name = controller
    rival = bench.bus().writer(COMMAND)
    tick = bench.firmware.tick
    packet = own.command.encode(own.idle_command())
    monkeypatch.setattr(bench.firmware, "tick", lambda: (tick(), rival.write(packet)))
    driver = bench.driver()
    bench.until(lambda: "another program" in found(driver, "commander").text)
    with pytest.raises(DriverError, match="another program"):
        driver.engage()
    assert bench.firmware.controller.name == controller
    monkeypatch.undo()


@pytest.mark.realtime
def test_a_standby_is_no_rival_until_it_takes_over(bench_of):
    bench = bench_of("g1")
    standby = bench.unopened()
    standby.stand_by()
    driver = engaged(bench)
    bench.until(lambda: driver.write(damping(bench)) or (bench.machine.command.kd == 2).all())
    standby.take_over()
    bench.until(lambda: standby.write(damping(bench, 3)) or (bench.machine.command.kd == 3).all())
    with pytest.raises(DriverError, match="another program"):
        bench.until(lambda: standby.write(damping(bench, 3)) or driver.write(damping(bench, 4)))


@pytest.mark.realtime
@pytest.mark.parametrize(
    ("actual", "stated", "words"),
    [
        ("h1", "go2", "does not look like the Go2"),
        ("go2", "h1", "reports nothing for right_shoulder_pitch"),
        ("g1", "h1_2", "also has motors in slot 27, slot 28"),
        ("h1_2", "g1", "mode_machine is 6"),
    ],
)
def test_another_robot_of_the_family_is_refused(bench_of, robot_of, actual, stated, words):
    bench = bench_of(actual)
    robot = robot_of(stated)
    driver = bench.driver(robot, variant=stated)
    assert found(driver, "variant").level == "failure"
    with pytest.raises(DriverError, match=words):
        driver.engage()
    assert bench.firmware.controller.name


@pytest.mark.realtime
def test_a_robot_of_the_other_family_is_named(bench_of, robot_of):
    bench = bench_of("g1")
    driver = bench.unopened(robot_of("go2"), variant="go2")
    driver.open()
    assert bench.until(lambda: "sends unitree_hg" in found(driver, "variant").text)


@pytest.mark.realtime
@pytest.mark.parametrize("variant", ["go2", "g1"])
def test_a_hot_a_failed_a_silent_and_an_off_motor_are_each_seen(bench_of, variant):
    bench = bench_of(variant)
    driver = bench.driver()
    state = bench.state
    names = bench.robot.joint_names
    bench.suffer(overheat=names[0], fail=names[1], mute=names[2], switch_off=names[3])
    bench.until(lambda: driver.read(state) and np.count_nonzero(state.joint_fault) == 3)
    assert state.joint_fault[:4].tolist() == [0, 1, 0x80000000, 0x10000000]
    assert np.flatnonzero(state.joint_temperature > bench.robot.max_temperature) == [0]
    bench.suffer()
    bench.until(lambda: driver.read(state) and not state.joint_fault.any())


def test_temperatures_below_zero_and_of_windings():
    go, hg = (VARIANTS[name].state.blank()["motor_state"][:2] for name in ("go2", "g1"))
    go["temperature"] = (251, 130)
    hg["temperature"] = ((60, 70), (60, 121))
    assert health.temperatures(go).tolist() == [-5, 130]
    assert health.temperatures(hg).tolist() == [60, 86]


@pytest.mark.realtime
@pytest.mark.parametrize("spare", ["hold", "damp"])
def test_motors_that_the_model_lacks_are_safe_and_watched(bench_of, robot_of, spare):
    bench = bench_of("h1")
    legs = robot_of("h1", legs_only=True)
    bench.machine.simulator.pose(np.full(19, 0.25))
    driver = engaged(bench, robot=legs, spare_motors=spare)
    elbow = bench.robot.index("left_elbow_joint")
    state = type(bench.state).zeros(legs)
    command = MotorCommand.zeros(10)

    def in_force(kp):
        command.kp, command.kd = kp, kp + 1
        driver.read(state)
        bench.until(lambda: driver.write(command) or (bench.machine.command.kd == kp + 1).any())
        return bench.machine.command.data[:, elbow].tolist()

    assert in_force(50) == pytest.approx(
        [0.25, 0, 0, 72, 1.8] if spare == "hold" else [0, 0, 0, 0, 1.8]
    )
    assert in_force(0) == pytest.approx([0, 0, 0, 0, 1.8])
    bench.suffer(overheat="left_elbow_joint")
    with pytest.raises(DriverError, match="left_elbow, which the model lacks, is too hot"):
        bench.until(lambda: (driver.read(state), driver.write(command)) is None)


@pytest.mark.parametrize(
    ("variable", "words"),
    [("", r"drivers\.unitree\.interface: is missing"), ("absent0", "unknown interface 'absent0'")],
)
def test_the_interface_is_never_guessed(robot_of, monkeypatch, variable, words):
    monkeypatch.setenv("SIMREAL_UNITREE_INTERFACE", variable)
    driver = make_driver("unitree", robot_of("go2"))
    with pytest.raises(InputError, match=words):
        driver.open()
    driver.close()


@pytest.mark.realtime
def test_the_environment_may_name_the_interface(bench_of, monkeypatch):
    monkeypatch.setenv("SIMREAL_UNITREE_INTERFACE", "lo")
    assert "on lo, as SIMREAL_UNITREE" in bench_of("go2").driver(interface=None).assumptions[-1]


@pytest.mark.realtime
def test_the_emulators_process_passes_the_preflight(robot_of):
    robot = robot_of("go2", guard={"state_timeout": 5.0})
    with contextlib.closing(
        RobotInterface(DriverConfig(str(robot.path), "unitree", emulate=True))
    ) as interface:
        interface.open()
        assert [each for each in preflight(interface) if each.level == "failure"] == []


@pytest.mark.slow
@pytest.mark.realtime
def test_a_played_operator_vouches_for_an_emulated_humanoids_support(robot_of):
    config = DriverConfig(str(robot_of("g1").path), "unitree", emulate=True)
    with contextlib.closing(RobotInterface(config)) as interface:
        interface.open(operator_played=True)
        assert "supported" not in interface.emulation.settings
        assert interface.driver.settings["supported"]
