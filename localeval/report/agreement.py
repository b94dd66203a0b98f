"""What `agree` and `calibrate` found, as tables and sentences for a page or a terminal."""

from dataclasses import dataclass
from typing import Any

from localeval.report.console import sanitize, text_table, wide_console
from localeval.report.formatting import number, p_value, with_interval

TITLES = {
    "kappa": "kappa", "weighted_kappa": "weighted kappa", "accuracy": "right side", "auroc": "AUROC",
    "balanced_accuracy": "balanced accuracy", "pearson": "Pearson", "spearman": "Spearman",
    "calibration_error": "calibration error",
}  # fmt: skip
_SHOWN = {
    "pass_fail": ("kappa", "balanced_accuracy", "auroc", "pearson", "spearman", "calibration_error"),
    "rating": ("pearson", "spearman", "weighted_kappa"),
    "preference": ("pearson", "spearman", "accuracy", "auroc", "kappa"),
}
_GAINS = {
    "kappa": "kappa",
    "balanced_accuracy": "balanced accuracy",
    "brier": "Brier score (lower is better)",
    "calibration_error": "calibration error (lower is better)",
}


@dataclass(frozen=True)
class Section:
    title: str
    headers: list[str]
    rows: list[list[Any]]
    notes: tuple[str, ...] = ()


def headline(result: dict[str, Any]) -> str:
    if not (labels := result["labels"]):
        return f"{result['rows']} rows, with no labels."
    by = "" if labels["by"] == "people" else f" by the model {labels['by']}"
    ties = f", {labels['tied']} with a tied vote" * bool(labels["tied"])
    return (
        f"{result['rows']} rows: {labels['labelled']} labelled{by}, {labels['blank']} blank{ties}. "
        f"Ranked by {TITLES[result['ranked_by']]} on the {result['common_rows']} that every judge scored."
    )


def contenders(result: dict[str, Any]) -> list[dict[str, Any]]:
    """The ranked judges, followed by the baseline and the human ceiling."""
    ceiling = result.get("human_ceiling")
    references = [result.get("baseline"), ceiling and {**ceiling, "judge": "one person against another"}]
    return [judge for judge in result["judges"] if judge["rank"]] + [one for one in references if one]


def sections(result: dict[str, Any]) -> list[Section]:
    found = []
    if labels := result["labels"]:
        found.append(_ranking("Agreement with the labels", result, _SHOWN[labels["kind"]]))
        for name, group in result.get("groups", {}).items():
            found.append(_ranking(f"{result['group_by']}: {name}", group, _SHOWN[labels["kind"]][:3]))
        found += [_confusion(judge) for judge in result["judges"] if judge.get("confusion")]
    found.append(_costs(result["judges"]))
    if among := result.get("among_judges"):
        names = ("kappa", "accuracy", "pearson")
        rows = [[*pair["judges"], pair["n"], *(_cell(pair, name) for name in names)] for pair in among["pairwise"]]
        alpha = f"Krippendorff's alpha over all of them: {_cell(among, 'alpha')}."
        headers = ["judge", "against", "rows", "kappa", "same verdict", "Pearson"]
        found.append(Section("The judges among themselves", headers, rows, (alpha,)))
    return found + [_probes(judge) for judge in result["judges"] if "probes" in judge]


def _cell(figures: dict[str, Any], name: str) -> str:
    return with_interval(figures[name], figures["ci"][name])


def _ranking(title: str, result: dict[str, Any], names: tuple[str, ...]) -> Section:
    lines = contenders(result)
    notes = []
    if (lead := result["lead"]) and lead["difference"] is not None:
        verdict = "really beats" if lead["significant"] else "cannot be told apart from"
        gap = with_interval(lead["difference"], lead["ci"], signed=True)
        notes.append(
            f"{lead['best']} {verdict} {lead['next']}: {TITLES[lead['statistic']]} {gap}, p {p_value(lead['p_value'])}."
        )
    notes += [
        f"{one['judge']} is not ranked: it scored too few labelled rows." for one in result["judges"] if not one["rank"]
    ]
    for line in lines:
        reasons = {why: None for name, why in line["undefined"].items() if name in names}
        notes += [f"{line['judge']} has figures that are undefined: {why}." for why in reasons]
    if any(line[name] is not None and line["ci"][name][0] is None for line in lines for name in names):
        notes.append("A figure with no interval has too few questions, or too little variation, to estimate one.")
    rows = [
        [line.get("rank") or "", line["judge"], line["n"], *(_cell(line, name) for name in names)] for line in lines
    ]
    return Section(title, ["", "judge", "rows", *(TITLES[name] for name in names)], rows, tuple(notes))


def _confusion(judge: dict[str, Any]) -> Section:
    names, matrix = judge["confusion"]["labels"], judge["confusion"]["matrix"]
    rows = [[f"labelled {name}", *line] for name, line in zip(names, matrix, strict=True)]
    return Section(f"Verdicts of {judge['judge']}", ["", *names], rows)


def _costs(judges: list[dict[str, Any]]) -> Section:
    repeated = any("repeat" in judge for judge in judges)
    rows = [
        [
            judge["judge"],
            number(judge["mean"]),
            judge["failed"],
            judge["skipped"],
            f"{judge['rows_per_second']:,.2f}" if judge["rows_per_second"] else "cached" * bool(judge["runs"]),
            *((judge["usage"] or {}).get(name, "") for name in ("prompt_tokens", "generated_tokens")),
            *[_cell(judge["repeat"], "flip_rate") if "repeat" in judge else ""] * repeated,
        ]
        for judge in judges
    ]
    headers = ["judge", "mean score", "failed", "skipped", "uncached rows/s", "prompt tokens", "generated tokens"]
    notes = tuple(f"{judge['judge']} did not run: {judge['error']}" for judge in judges if judge["error"])
    cascades = (judge for judge in judges if judge["passed_on"] is not None)
    notes += tuple(f"{judge['judge']} passed on {judge['passed_on']:.0%} of its verdicts." for judge in cascades)
    return Section("Rows and cost", headers + ["flipped verdicts"] * repeated, rows, notes)


def _probes(judge: dict[str, Any]) -> Section:
    rows = [
        [
            kind.replace("_", " "),
            found["n"],
            *(with_interval(found[key], found["ci"]) if key in found else "" for key in ("caught", "wrongly_moved")),
            found["unscored"],
        ]
        for kind, found in sorted(judge["probes"].items(), key=lambda item: item[1]["expected"])
    ]
    return Section(f"Probes of {judge['judge']}", ["change", "copies", "caught", "wrongly moved", "unscored"], rows)


def print_agreement(result: dict[str, Any]) -> None:
    screen = wide_console()
    screen.print(sanitize(headline(result)), soft_wrap=True)
    for section in sections(result):
        screen.print(f"\n{sanitize(section.title)}", style="bold")
        screen.print(text_table(section.headers, section.rows))
        for note in section.notes:
            screen.print(sanitize(note), soft_wrap=True)


def print_calibration(result: dict[str, Any]) -> None:
    screen = wide_console()
    if gains := result.get("cross_validated"):
        read = "probability" if result["log_odds"] else "score"
        screen.print(f"Fitted to {result['n']} labelled rows: a {read} of {result['threshold']:.4g} or more passes.")
        screen.print(f"\nOn rows that the fit has not seen ({gains['folds']} folds, by question)", style="bold")
        rows = (
            [title, number(gain["before"]), number(gain["after"]), with_interval(gain["change"], gain["ci"], True)]
            for title, gain in ((title, gains[name]) for name, title in _GAINS.items())
        )
        screen.print(text_table(["", "before", "after", "change [95%]"], rows))
    if rate := result.get("pass_rate"):
        alone = rate["labels_alone"]
        screen.print(
            f"\nPeople would pass {with_interval(rate['estimate'], rate['ci'])} of all {result['rows']} rows, if the "
            f"{result['labels']['labelled']} labelled ones are a random sample. The judge passes "
            f"{number(rate['judge'])}, and the labels alone give {with_interval(alone['estimate'], alone['ci'])}."
        )
    if result.get("out"):
        screen.print(sanitize(f"\nSaved. Apply it with `localeval score DATA --calibration {result['out']}`."))
    elif gains:
        screen.print("\nAdd --out FILE.json to save it.")
