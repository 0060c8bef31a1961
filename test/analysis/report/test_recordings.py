"""Reports on what `simreal run` records."""

import re
import shutil

import numpy as np
import pytest
from support import browser, needs
from support.stack import simreal

from simreal_deploy.analysis.report.build import SECTIONS, build_report
from simreal_deploy.analysis.report.survey import survey_log
from simreal_deploy.analysis.report.timing_sections import latencies
from simreal_deploy.common.errors import InputError
from simreal_deploy.common.finding import failure
from simreal_deploy.recording.reading.log import LogOptions, read_log

pytestmark = pytest.mark.slow

PUSH = "format: 1\npush_speed: 6\npush_interval: 2\n"
HEAT = "format: 1\njoints: {'.*': {copper_loss: 0.1}, elbow: {temperature: 75}}\n"


def record(folder, world, status, *words):
    needs.module("rclpy")
    (folder / "world.yaml").write_text(world)
    common = ("--world", folder / "world.yaml", "--start", "--lockstep", "--record", folder / "bag")
    done = simreal("run", *words, *common)
    assert done.returncode == status, done.stderr
    return folder / "bag"


@pytest.fixture(scope="module")
def fall(tmp_path_factory):
    words = ("--policy", "go2_walk", "--robot", "go2", "--command", "0.5,0,0", "--duration", 6)
    return record(tmp_path_factory.mktemp("fall"), PUSH, 1, *words)


@pytest.fixture(scope="module")
def wave(tmp_path_factory):
    words = ("--policy", "two_link_wave", "--policy", "spare=two_link_wave", "--first-run", 0.5)
    words += ("--robot", "two_link_arm", "--namespace", "left", "--duration", 1)
    return record(tmp_path_factory.mktemp("wave"), HEAT, 0, *words)


def test_a_fall_leads_with_its_cause_at_the_tick_that_passed_the_limit(fall):
    survey = survey_log(fall, LogOptions())
    (fault,) = survey.faults
    tilt = survey.curves["tilt"]
    assert [span.name for span in survey.modes][-3:] == ["stand", "run", "fault"]
    assert fault.time == pytest.approx(tilt.time[np.argmax(tilt.high[:, 0] > 1)], abs=1e-9)
    first = build_report(survey).findings[0]
    assert first.level == "failure"
    assert "under go2_walk: fall: tilted" in first.text


def test_in_lockstep_each_answer_is_applied_in_its_own_tick(fall):
    survey = survey_log(fall, LogOptions())
    (run,) = survey.events.policies.values()
    _, delays = latencies(survey.events, survey.motion)
    assert len(delays) >= run.training.ticks - 2 > 40
    assert not delays.any()


def test_a_first_run_with_a_hot_motor_and_a_policy_that_stands_by(wave):
    survey = survey_log(wave, LogOptions())
    runs = {run.name: run for run in survey.events.policies.values()}
    assert (runs["two_link_wave"].training.ticks, runs["spare"].training.ticks) == (50, 0)
    log = read_log(wave)
    active = np.isin(log.columns["mode"], ["stand", "run"])[:, None]
    used = np.abs(log.columns["joint_torque"]) / survey.robot.max_torque / np.where(active, 0.5, 1)
    np.testing.assert_allclose(survey.motion.peak_use, used.max(axis=0))
    page = build_report(survey)
    assert "elbow reached 75 °C; its limit is 80." in [each.text for each in page.findings]
    assert page.findings[-1].text == "No fault was recorded."
    assert "the bundle does not know how far" in page.html()


def test_a_bag_cut_anywhere_gives_a_report_that_says_so_or_a_message(fall, tmp_path):
    cut = shutil.copytree(fall, tmp_path / "cut", ignore=shutil.ignore_patterns("metadata.yaml"))
    file = next(cut.glob("*.mcap"))
    whole = file.read_bytes()
    reported = 0
    for size in (0, 100, 6000, *(len(whole) * quarters // 4 for quarters in (1, 2, 3))):
        file.write_bytes(whole[:size])
        try:
            page = build_report(survey_log(cut, LogOptions()))
        except InputError:
            continue
        reported += 1
        assert any("has no index" in each.text for each in page.findings)
    assert reported >= 2


def test_without_its_bundle_the_report_says_what_is_not_known(fall, tmp_path):
    bare = shutil.copytree(fall, tmp_path / "bare", ignore=shutil.ignore_patterns("bundle", "sim"))
    html = build_report(survey_log(bare, LogOptions())).html()
    assert "Not known: its bundle is not in the recording." in html


def test_a_section_can_be_added(wave):
    def extra(survey, page):
        page.heading("Extra")
        page.finding(failure("extra", survey.path.name))

    page = build_report(survey_log(wave, LogOptions()), [*SECTIONS, extra])
    assert page.findings[0].text == "bag"


def test_the_page_zooms_in_a_browser_and_asks_for_nothing(fall, tmp_path):
    done = simreal("report", fall, "-o", file := tmp_path / "report.html")
    assert done.returncode == 0, done.stderr
    with browser.chromium(1000, 700) as context:
        page = context.new_page()
        errors = []
        page.on("console", lambda line: errors.append(line.text))
        page.on("pageerror", errors.append)
        page.goto(file.as_uri())
        assert "fall: tilted" in page.locator(".finding").first.inner_text()
        assert file.read_text().count('"name":"simulator\'s ground truth"') == 3
        figures = page.locator("figure").all()
        for figure in (*figures[:20:6], figures[-1]):
            figure.scroll_into_view_if_needed()
            figure.and_(page.locator("[data-view]")).wait_for()
        whole = page.locator("#timeline").get_attribute("data-view")
        last = page.locator("figure").last
        box = last.locator(".nsewdrag").bounding_box()
        page.mouse.move(box["x"] + 200, box["y"] + 20)
        page.mouse.down()
        page.mouse.move(box["x"] + 280, box["y"] + 20)
        page.mouse.up()
        view = page.locator(f'#timeline:not([data-view="{whole}"])').get_attribute("data-view")
        start, end = map(float, view.split())
        assert 0 < end - start < float(whole.split()[1]) / 4
        last.and_(page.locator(f'[data-view="{view}"]')).wait_for()
        page.mouse.move(box["x"] + 240, box["y"] + 30)
        assert re.search(
            r"measured : [-\N{MINUS SIGN}]?\d", last.locator(".hoverlayer .legend").text_content()
        )
        assert (errors, context.asked) == ([], [file.as_uri()])
