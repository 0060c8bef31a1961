import pytest
import yaml

from simreal_deploy import InputError, Robot
from simreal_deploy.cli.widen_command import widen_command
from simreal_deploy.sim.net_file import NetFile
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.export.widen import widened, widened_text

FITTED = {
    "format": 1,
    "command_delay": {"normal": [0.01, 0.0001]},
    "ground_friction": {"uniform": [0.5, 0.6]},
    "joints": {"knee": {"friction": {"normal": [0.1, 0.05]}, "position_noise": 0.3}},
    "bodies": {"base": {"com_offset": [{"normal": [-0.05, 0.001]}, 0.0, 0.01]}},
}


def test_estimates_become_ranges_that_stay_physical_and_the_rest_is_kept(tmp_path, capsys):
    fitted = tmp_path / "fitted.yaml"
    wide = tmp_path / "wide.yaml"
    fitted.write_text(yaml.safe_dump(FITTED))
    widen_command(str(fitted), wide, 0.2)
    axes = [-0.07, -0.03], [-0.02, 0.02], [-0.01, 0.03]
    assert World.load(wide).content() == FITTED | {
        "command_delay": {"uniform": [0.006, 0.014]},
        "joints": {"knee": {"friction": {"uniform": [0.0, 0.25]}, "position_noise": 0.3}},
        "bodies": {"base": {"com_offset": [{"uniform": ends} for ends in axes]}},
    }
    said = " ".join(capsys.readouterr().out.split())
    assert "joints[knee].friction 0 to 0.25 N m the fit's uncertainty" in said
    assert "com_offset.x -0.07 to -0.03 m the least half-width, 0.02" in said
    assert "need --robot: joints.friction" in said
    with pytest.raises(InputError, match="exists already"):
        widen_command(str(fitted), wide, 0.5)
    with pytest.raises(InputError, match=r"wide\.yaml: has no estimate"):
        widen_command(str(wide), tmp_path / "wider.yaml", 0.2)


def test_a_value_near_zero_gets_a_range_that_suits_the_robot():
    go2 = Robot.load("go2")
    none = {"normal": [0.0, 1e-5]}
    base = {"added_mass": none, "mass_scale": {"normal": [1.0, 1e-5]}}
    world = World.model_validate({"bodies": {"base": base}})
    scale, mass = widened(world, 0.2, go2)
    assert (scale.entry.value.span, scale.reason) == ((0.8, 1.2), "--share")
    tenth = 0.1 * go2.source.model.body_mass[go2.root_body]
    assert mass.entry.value.span == pytest.approx((-tenth, tenth), rel=1e-3)
    assert not mass.lacks_least_width


def test_a_world_stays_beside_its_network(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    world = World.of(World.model_validate(FITTED).entries(), NetFile.holding("net.onnx", b""))
    entries = widened(world, 0.2)
    assert "file: net.onnx" in widened_text(world, entries, tmp_path / "wide.yaml")
    with pytest.raises(InputError, match="would lose the networks"):
        widened_text(world, entries, tmp_path / "other/wide.yaml")
