"""The command line. Each command imports what it needs, so that `--help` is instant."""

import json
import signal
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from fogline.errors import FoglineError
from fogline.pipeline.environment import configure_libraries

app = typer.Typer(
    help="Object detectors that hold up in fog, from clear-weather labels and unlabelled photos.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Workspace = Annotated[Path, Argument(metavar="[DIR]", help="The workspace.", show_default=False)]
Sets = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Write a YAML value into params.yaml.")]
Classes = Annotated[
    list[str] | None, Option("--class", metavar="NAME=A,B", help="A class, and the data sets' names for it.")
]
Ignore = Annotated[str | None, Option(metavar="A,B", help="Names whose boxes count in neither loss nor metric.")]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else.")]
Depth = Annotated[
    str | None,
    Option(
        metavar="D",
        help="geometry, monodepth2, a hub model or a folder of depth maps. "
        "Default: geometry for labelled sets, and a hub model for bare photos.",
    ),
]
In = Annotated[Path, Argument(metavar="IN", help="A data set or a folder of images.")]
Out = Annotated[Path, Argument(metavar="OUT", help="A new folder.")]
Model = Annotated[str, Argument(metavar="MODEL", help="DIR/models/METHOD, or an MLflow URI.")]
Threshold = Annotated[float | None, Option(min=0, max=1, help="The least score that is shown. Default: 0.25.")]
Seed = Annotated[int, Option(min=0)]
Device = Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")]


@app.command()
def init(
    folder: Annotated[Path, Argument(metavar="DIR", help="A new folder for the workspace.")],
    profile: Annotated[str | None, Option(help="demo, cpu, gpu, waymo, foggy-cityscapes or kitti-cityscapes.")] = None,
    source: Annotated[Path | None, Option(help="Labelled clear-weather images. Without it, the demo.")] = None,
    target: Annotated[Path | None, Option(help="Unlabelled images from where the detector fails.")] = None,
    val: Annotated[list[str] | None, Option(metavar="NAME=PATH", help="A labelled set to choose the model on.")] = None,
    test: Annotated[list[str] | None, Option(metavar="NAME=PATH", help="A labelled set to report on.")] = None,
    classes: Classes = None,
    ignore: Ignore = None,
    assignments: Sets = None,
) -> None:
    """Make a workspace."""
    import shlex

    from fogline.data.classes import ClassMap

    from .workspace import create

    class_map = ClassMap.parse(classes or [], ignore)
    params = create(folder, profile, source, target, val or [], test or [], class_map, assignments or [])
    print(f"Made {folder}, to compare {', '.join(params.compare)}. Its settings are in {folder / 'params.yaml'}.")
    print(f"Next: fogline run {shlex.quote(str(folder))}")


@app.command()
def run(workspace: Workspace = Path(), assignments: Sets = None) -> None:
    """Train and compare the methods; only what is stale is run."""
    from .run import run

    run(workspace, assignments or [])


@app.command()
def plan(workspace: Workspace = Path(), assignments: Sets = None) -> None:
    """Rewrite dvc.yaml from params.yaml, and say what a run would do."""
    from .planning import held, plan

    with held(workspace):
        plan(workspace, assignments or [])


@app.command()
def check(
    path: Annotated[Path, Argument(metavar="PATH", help="A data set of any format.")],
    as_json: Json = False,
    coco: Annotated[Path | None, Option(metavar="FILE", help="Write what was read, as COCO.")] = None,
    draw: Annotated[Path | None, Option(metavar="DIR", help="Draw the boxes as they were read.")] = None,
) -> None:
    """Say what a data set holds and what is wrong with it."""
    from fogline.data.check import describe, draw_dataset, summarise
    from fogline.data.coco_export import write_coco
    from fogline.data.reading import read_dataset
    from fogline.files import check_output_file

    dataset = read_dataset(path)
    if coco:
        check_output_file(coco, *dataset.label_files, *(photo.path for photo in dataset.photos))
    summary = summarise(dataset)
    print(json.dumps(summary, indent=2) if as_json else describe(summary))
    if not summary["usable"]:
        raise typer.Exit(1)
    if draw:
        draw_dataset(dataset, draw)
    if coco:
        write_coco(coco, dataset.photos, dataset.labels, dataset.classes)


@app.command()
def depth(source: In, out: Out, depth: Depth = None) -> None:
    """Write each image's depth as a 16-bit PNG, in metres x 256."""
    from fogline.depth.folder import write_depth_folder

    write_depth_folder(source, out, depth)


@app.command()
def haze(
    source: In,
    out: Out,
    visibility: Annotated[float | None, Option(metavar="METRES", help="Physical haze, on metric depth.")] = None,
    beta: Annotated[float | None, Option(help="The paper's unitless density. Default: drawn from 1 to 3.")] = None,
    airlight: Annotated[float | None, Option(help="0 to 255. Default: drawn from 150 to 255.")] = None,
    depth: Depth = None,
    seed: Seed = 0,
    curve: Annotated[Literal["linear", "released"], Option(help="The authors' code bends the depth.")] = "linear",
    control: Annotated[Literal["none", "random", "ramp"], Option(help="Haze that ignores depth.")] = "none",
) -> None:
    """Write hazy copies of images, labels included."""
    from fogline.haze.folder import write_hazy_copy

    write_hazy_copy(
        source, out, visibility=visibility, beta=beta, airlight=airlight, depth=depth, seed=seed, curve=curve,
        control=control,
    )  # fmt: skip


@app.command()
def sheet(
    source: In,
    out: Annotated[Path, Argument(metavar="FILE", help="A .jpg or .png file.")],
    depth: Depth = None,
    count: Annotated[int, Option(min=1, help="Rows.")] = 6,
    seed: Seed = 0,
) -> None:
    """Make a contact sheet: clear, depth, three densities of haze and the two controls."""
    from fogline.haze.sheet import write_contact_sheet

    write_contact_sheet(source, out, depth, count, seed)


@app.command()
def predict(
    model: Model,
    images: Annotated[Path, Argument(metavar="IMAGES", help="A folder, one image or a video.")],
    out: Annotated[Path, Option(metavar="FILE", help="The JSON file to write.")],
    draw: Annotated[
        Path | None, Option(metavar="DIR", help="Also draw the boxes; for a video, also an .mp4 file.")
    ] = None,
    threshold: Threshold = None,
    device: Device = "auto",
) -> None:
    """Find objects in images or a video."""
    from fogline.detection.folder import predict_folder
    from fogline.detection.predictor import load_detector
    from fogline.detection.video import is_video, predict_video

    from .models import model_folder

    with model_folder(model) as folder:
        predictor = load_detector(folder, threshold=threshold, device=device)
    (predict_video if is_video(images) else predict_folder)(predictor, images, out, draw)


@app.command()
def score(
    truth: Annotated[Path, Argument(metavar="TRUTH", help="A labelled data set.")],
    predictions: Annotated[Path, Argument(metavar="PREDICTIONS", help="A file as `predict` writes it.")],
    classes: Classes = None,
    ignore: Ignore = None,
    protocol: Annotated[Literal["coco", "voc"], Option(help="COCO's 101-point AP, or VOC's all-point AP.")] = "coco",
    threshold: Annotated[float, Option(min=0, max=1, help="For precision and recall.")] = 0.25,
    as_json: Json = False,
) -> None:
    """Score any detector's predictions."""
    from fogline.data.classes import ClassMap
    from fogline.data.dataset import printable
    from fogline.evaluation.predictions import score_file

    scores = score_file(truth, predictions, ClassMap.parse(classes or [], ignore), protocol, threshold)
    if as_json:
        print(json.dumps(scores, indent=2))
        return
    rows = {
        "mAP50": scores["map50"],
        "mAP": scores["map"],
        "precision": scores["precision"],
        "recall": scores["recall"],
    }
    rows |= {f"AP50 {printable(name)}": value for name, value in scores["ap50"].items()}
    print(f"In points, by the {protocol.upper()} protocol; precision and recall at a score of {threshold:g}.")
    for name, value in rows.items():
        print(f"  {name:{max(map(len, rows))}}  {'-' if value is None else f'{100 * value:.1f}':>5}")


@app.command()
def export(
    model: Model,
    out: Annotated[Path, Argument(metavar="FILE.onnx")],
    threshold: Threshold = None,
) -> None:
    """Write a model as ONNX, with resizing and suppression inside."""
    from fogline.detection.export import export_onnx

    from .models import model_folder

    with model_folder(model) as folder:
        export_onnx(folder, out, threshold)


@app.command("set-aside")
def set_aside(
    model: Model,
    images: Annotated[Path, Argument(metavar="IMAGES", help="The unlabelled target.")],
    out: Out,
    count: Annotated[int, Option(min=1)] = 50,
    device: Device = "auto",
) -> None:
    """Copy out varied target images, with model-labelled boxes to correct into a test set."""
    from fogline.detection.predictor import load_detector
    from fogline.detection.set_aside import set_aside

    from .models import model_folder

    with model_folder(model) as folder:
        chosen = set_aside(load_detector(folder, device=device), images, out, count)
    print(f"{out} holds {chosen} images with model-labelled boxes, as COCO. Correct them in a labelling tool: until")
    print("then they flatter this model. Then add the set, which also keeps its images out of training:")
    print(f"  fogline run DIR --set data.test.NAME={out}")


@app.command()
def ui(workspace: Workspace = Path(), mlflow_port: int = 5000, prefect_port: int = 4200) -> None:
    """Serve the workspace's MLflow and Prefect pages on 127.0.0.1."""
    from .servers import serve_pages

    serve_pages(workspace, mlflow_port, prefect_port)


@app.command()
def schedule(
    cron: Annotated[str, Option(metavar="EXPR", help="When to run, such as '0 2 * * *'.")],
    workspace: Workspace = Path(),
    timezone: Annotated[str, Option(help="Of the schedule, such as Europe/Paris.")] = "UTC",
    prefect_port: Annotated[int, Option(help="Of the local server, without PREFECT_API_URL.")] = 4200,
) -> None:
    """Run the workspace on a schedule, until stopped."""
    from .schedule import schedule

    schedule(workspace, cron, timezone, prefect_port)


def main() -> None:
    configure_libraries()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # to tidy up as after Ctrl-C
    try:
        app()
    except FoglineError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        sys.exit(f"error: {error}. Check the path, its permissions and the free space.")
