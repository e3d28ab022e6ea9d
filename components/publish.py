"""Put a pipeline run into MLflow: its methods side by side, their lineage, the report, and the registry's entries."""

import hashlib
import os
from collections.abc import Iterator

from mlflow.entities import Metric
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from fogline.errors import FoglineError
from fogline.files import recall
from fogline.pipeline import layout, methods
from fogline.pipeline.environment import FLOW_RUN
from fogline.pipeline.settings import CYCLEGAN, Params

from .promotion import promote, register
from .record import Record, now
from .tracking import MODEL, Tracker, flat

PARENT = "mlflow.parentRunId"


def run(params: Params) -> None:
    try:
        _publish(params, Tracker(params))
    except (MlflowException, SQLAlchemyError, OSError) as error:
        raise FoglineError(
            f"MLflow cannot be reached, or refuses ({str(error)[:200]}). The models and the report are complete. "
            "Run again once it is back: that logs and registers them, and trains nothing."
        ) from error


def _publish(params: Params, tracker: Tracker) -> None:
    client, comparison = tracker.client, recall(layout.COMPARISON)
    upstream = dict(_upstream(params))
    records = {name: Record.load(layout.run(name)) for name in upstream}
    runs = {name: tracker.end(record, "FINISHED") for name, record in records.items()}
    # The same results make the same group, so a second try fills in the first one's.
    results = layout.COMPARISON.read_bytes() + "".join(record.key for record in records.values()).encode()
    key = hashlib.sha256(results).hexdigest()[:32]
    group = tracker.run(key, os.environ.get(FLOW_RUN, "dvc repro")).info.run_id
    for name, run in runs.items():
        lineage = {f"fogline.upstream.{other}": runs[other].info.run_id for other in upstream[name]}
        if run.data.tags.get(PARENT, group) == group:
            member = run.info.run_id
        else:  # trained for an earlier pipeline run; a stand-in carries this one's scores
            member = tracker.run(f"{key}-{records[name].key}", name).info.run_id
            tracker.describe(member, records[name])
            lineage |= {"fogline.reuses": run.info.run_id} | {MODEL: run.data.tags.get(MODEL, "")}
            client.set_terminated(member)
        tracker.tag(member, {PARENT: group, **lineage})
        scores = flat(comparison["metrics"].get(name, {}), "/").items()
        client.log_batch(member, [Metric(metric, value, now(), 0) for metric, value in scores if value is not None])
    for path in (layout.REPORT, layout.METRICS):
        client.log_artifact(group, str(path))
    client.log_artifacts(group, str(layout.PICTURES), "pictures")
    versions = {name: register(tracker, name, runs[name]) for name in params.compare}
    outcome = promote(params, tracker, comparison, versions)
    tracker.tag(group, {"mlflow.note.content": outcome, "fogline.recommended": comparison["recommended"]["method"]})
    client.set_terminated(group)
    print(outcome)


def _upstream(params: Params) -> Iterator[tuple[str, list[str]]]:
    """Every training, with those whose results it starts from."""
    if "translated" in methods.sets_in_use(params):
        yield CYCLEGAN, []
    for repeat in range(params.repeats):
        for name in methods.needed(params):
            earlier = [layout.repeat_name(each, repeat) for each in methods.lineage(params, name)[:-1]]
            translated = any("translated" in part.sets() for part in methods.parts(params, name))
            yield layout.repeat_name(name, repeat), earlier + [CYCLEGAN] * translated
