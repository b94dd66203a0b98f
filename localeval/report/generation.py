"""What `generate` prints."""

from typing import Any

from localeval.report.console import sanitize


def print_generation(summary: dict[str, Any]) -> None:
    def counts(counted: dict[str, int]) -> str:
        return ", ".join(f"{name.replace('_', ' ')} {count}" for name, count in counted.items())

    rows, rejected, usage, dataset = summary["rows"], summary["rejected"], summary["usage"], summary["dataset"]
    lines = [
        f"Kept {rows} of the {summary['wanted']} rows that were wanted: {counts(summary['kinds'])}.",
        rows and summary["shortfall"],
        rejected and f"Rejected {sum(rejected.values())}: {counts(rejected)}.",
        f"They cover {summary['documents_covered']} of {summary['documents']} documents.",
        summary["unreadable"] and f"Files or rows that could not be read: {len(summary['unreadable'])}.",
        f"{usage['requests']} requests went to a model, and the cache answered {usage['cached']}.",
        summary["out"] and f"Wrote {summary['out']}",
        dataset and "The dataset {name} has {examples} examples, in version {version}.".format(**dataset),
        rows and "Review the rows before you gate on them: the checks miss some vague questions and wrong references.",
    ]
    print("\n".join(sanitize(line) for line in lines if line))
