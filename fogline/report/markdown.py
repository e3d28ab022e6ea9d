"""The comparison in Markdown, for a run's page. It leaves out the classes, whose names may hold any markup."""

from collections.abc import Mapping
from typing import Any

from ..evaluation.metrics import PROTOCOLS
from ..evaluation.verdict import points


def comparison_markdown(comparison: Mapping[str, Any]) -> str:
    sets, chosen, answer = list(comparison["sets"]), comparison["recommended"], comparison["answer"]
    rows = [["mAP50", *sets], ["---", *("---:" for _ in sets)]]
    rows += [
        [method, *(points(scores.get(name, {}).get("map50")) for name in sets)]
        for method, scores in comparison["metrics"].items()
    ]
    paragraphs = [
        f"**Model to use: {chosen['method']}.** {chosen['reason']}",
        *(finding["sentence"] for finding in answer["findings"]),
        answer["note"],
        "\n".join(f"| {' | '.join(row)} |" for row in rows),
        f"{PROTOCOLS[comparison['protocol']]}.",
    ]
    return "\n\n".join(filter(None, paragraphs))
