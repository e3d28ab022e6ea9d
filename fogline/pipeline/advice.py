"""What to tell a user whose stage ran out of memory."""


def memory_advice(component: str) -> str:
    settings = {
        "train": "train.batch, train.crop or compute.cache_gb",
        "cyclegan": "cyclegan.batch or cyclegan.crop",
        "label": "labeller.size",
    }
    return f"Lower {settings.get(component, 'data.size')}."


def killed_advice(component: str) -> str:
    return f"It was killed, which the system does when memory runs out. {memory_advice(component)}"
