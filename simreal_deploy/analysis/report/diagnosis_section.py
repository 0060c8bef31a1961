"""The section that says where the trouble lies."""

from simreal_deploy.analysis.diagnosis.diagnose import diagnose
from simreal_deploy.analysis.report.format import warning
from simreal_deploy.analysis.report.survey import Survey
from simreal_deploy.pages.chart_page import ChartPage


def diagnosis(survey: Survey, page: ChartPage) -> None:
    result = diagnose(survey, survey.world)
    page.heading("Diagnosis")
    if not result.findings:
        page.text(f"No trouble was found in {result.coverage()}.")
    else:
        first = result.findings[0]
        page.finding(warning("diagnosis", f"Likeliest cause, in {first.layer}: {first.evidence}"))
        page.text(f"From {result.coverage()}. Causes come before what may follow from them.")
        rows = [
            [each.layer, each.joint or "", f"{each.time:.2f}", each.evidence, each.advice]
            for each in result.findings
        ]
        page.table(["Layer", "Joint", "From, s", "Evidence", "What to do"], rows)
    page.items([f"Not checked: {check}, as {why}." for check, why in result.unchecked.items()])
