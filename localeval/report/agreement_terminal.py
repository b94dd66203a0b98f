"""Agreement and calibration as a terminal shows them."""

from typing import Any

from localeval.report.agreement_tables import headline, sections
from localeval.report.console import inert, text_table, wide_console
from localeval.report.wording import number, with_interval

_GAINS = {
    "kappa": "kappa",
    "balanced_accuracy": "balanced accuracy",
    "brier": "Brier score (lower is better)",
    "calibration_error": "calibration error (lower is better)",
}


def print_agreement(result: dict[str, Any]) -> None:
    screen = wide_console()
    screen.print(inert(headline(result)), soft_wrap=True)
    for section in sections(result):
        screen.print(f"\n{inert(section.title)}", style="bold")
        screen.print(text_table(section.headers, section.rows))
        for note in section.notes:
            screen.print(inert(note), soft_wrap=True)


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
        screen.print(inert(f"\nSaved. Apply it with `localeval score DATA --calibration {result['out']}`."))
    elif gains:
        screen.print("\nAdd --out FILE.json to save it.")
