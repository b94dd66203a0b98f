"""The page that `agree` writes."""

from typing import Any

from localeval.report.agreement import TITLES, contenders, headline, sections
from localeval.report.html import linear_axis, log_axis, render_page


def agreement_page(
    result: dict[str, Any], disagreements: list[dict[str, Any]], disputed: int, by_judge: dict[str, int]
) -> str:
    statistic = result.get("ranked_by", "kappa")
    ranked = [
        {**line, "value": line[statistic], "interval": line["ci"][statistic]}
        for line in contenders(result)
        if line[statistic] is not None
    ]
    timed = [line for line in ranked if line.get("rows_per_second")]
    return render_page(
        "agreement.html",
        ("disagreements.js",) * bool(by_judge),
        by_judge=by_judge,
        result=result,
        headline=headline(result),
        sections=sections(result),
        statistic=TITLES[statistic],
        ranked=ranked,
        agreement_axis=linear_axis(value for line in ranked for value in (line["value"], *line["interval"])),
        timed=timed,
        speed_axis=log_axis(line["rows_per_second"] for line in timed) if timed else None,
        curves=[line for line in ranked if line.get("rank") and line.get("reliability")],
        unit_axis=linear_axis([0, 1]),
        disagreements=disagreements,
        disputed=disputed,
    )
