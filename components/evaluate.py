"""Score every method on every set, and judge the differences."""

from fogline.evaluation.comparison import compare
from fogline.files import store, write_json
from fogline.images import WorkingSize
from fogline.pipeline import layout, methods
from fogline.pipeline.settings import Params

from .results import load_results

# The order of recommendation without a val set.
BEST_FIRST = ("distilled", "fogline", "burn-in", "synt", "progressive", "strong")


def run(params: Params) -> None:
    results = load_results(params)
    candidates = [name for name in params.compare if not methods.is_oracle(params, name)] or params.compare
    comparison = compare(
        results.sets,
        results.found,
        protocol=params.evaluate.protocol,
        threshold=params.evaluate.threshold,
        seed=0,
        default=params.evaluate.default or next((name for name in BEST_FIRST if name in candidates), candidates[-1]),
        candidates=candidates,
        working=WorkingSize(**params.data.size.model_dump()),
    )
    store(layout.COMPARISON, comparison)
    write_json(layout.METRICS, comparison["metrics"], indent=2)
