"""What follows from a method's parts."""

from collections.abc import Iterator

from .settings import Method, Params


def lineage(params: Params, name: str) -> list[str]:
    """The methods that lead to this one, first to last."""
    start = params.methods[name].start
    return [*(lineage(params, start) if start else []), name]


def needed(params: Params) -> list[str]:
    """The compared methods and those that they start from, each after its start."""
    return list(dict.fromkeys(step for name in params.compare for step in lineage(params, name)))


def in_use(params: Params) -> list[Method]:
    return [params.methods[name] for name in needed(params)]


def sets_in_use(params: Params) -> set[str]:
    """The sets of images that some training reads, CycleGAN's included."""
    used = {"source", *(name for method in in_use(params) for name in method.sets())}
    return used | {"target"} if "translated" in used else used


def uses_labeller(params: Params) -> bool:
    return any(method.labeller for method in in_use(params))


def aligned(params: Params) -> str | None:
    """The compared method whose features the report plots, before and after its adaptation."""
    adapted = [name for name in params.compare if params.methods[name].align == "target" and params.methods[name].start]
    return "progressive" if "progressive" in adapted else next(iter(adapted), None)


def parts(params: Params, name: str) -> Iterator[Method]:
    return (params.methods[step] for step in lineage(params, name))


def needs_target(params: Params, name: str) -> bool:
    return any({"target", "translated"} & set(method.sets()) for method in parts(params, name))


def is_oracle(params: Params, name: str) -> bool:
    return any("target-labels" in method.labelled for method in parts(params, name))


def scaled_steps(epochs: float, bounds: tuple[int, int], images: int, batch: int) -> int:
    return min(max(round(epochs * images / batch), bounds[0]), bounds[1])


def own_steps(params: Params, name: str, source_images: int) -> int:
    train, start = params.train, params.methods[name].start
    unit = scaled_steps(train.epochs, train.steps, source_images, train.batch)
    # Rounding the running total keeps two methods of equal total length at equal steps.
    before = sum(method.length for method in parts(params, start)) if start else 0.0
    return max(1, round(unit * (before + params.methods[name].length)) - round(unit * before))


def total_steps(params: Params, name: str, source_images: int) -> int:
    return sum(own_steps(params, step, source_images) for step in lineage(params, name))
