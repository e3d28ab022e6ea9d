"""Writers of small generated data sets, each in its format's real layout.

Every writer takes a root, and returns the truth: `{photo name: [(class name, (x1, y1, x2, y2)), ...]}`, holding the
objects that a reader should find, in zero-based pixels with the far edge exclusive. `counts` gives images by split.
"""

import json
import zlib

import cv2
import numpy as np

from fogline.images import write_image

SIZE = (192, 96)
COUNTS = {"train": 6, "val": 3}
CITYSCAPES_IDS = {"person": 24, "rider": 25, "car": 26, "truck": 27, "bus": 28, "train": 31, "motorcycle": 32}
CITYSCAPES_IDS |= {"bicycle": 33}
FOGGY_DRIVING_CLASSES = ["car", "person", "bicycle", "bus", "truck", "train", "motorcycle", "rider"]
WAYMO_TYPES = {"vehicle": 1, "pedestrian": 2, "cyclist": 4}
LEVELS = ("0.005", "0.01", "0.02")


def scene(key, names, index, size=SIZE):
    """An image of its own for each key, with three objects that do not touch. The first is always `names[0]`."""
    rng = np.random.default_rng(zlib.crc32(key.encode()))
    width, height = size
    image = cv2.resize(rng.integers(60, 200, (4, 8, 3), np.uint8), size, interpolation=cv2.INTER_LINEAR)
    objects = []
    for slot, name in enumerate((names[0], names[2 * index % len(names)], names[(2 * index + 1) % len(names)])):
        x1 = slot * width // 3 + int(rng.integers(1, width // 12))
        y1 = int(rng.integers(height * 0.4, height * 0.5))
        x2, y2 = x1 + int(rng.integers(width // 8, width // 4)), y1 + int(rng.integers(height // 5, height * 0.45))
        image[y1:y2, x1:x2] = np.random.default_rng(zlib.crc32(name.lower().encode())).integers(0, 256, 3)
        objects.append((name, (x1, y1, x2, y2)))
    return image, objects


def fogged(image, share=0.5):
    return (image * (1 - share) + 210 * share).astype(np.uint8)


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text if isinstance(text, str) else json.dumps(text, indent=1), encoding="utf-8")


def each(counts):
    """(split, a number that is unique across the splits) for every image."""
    return [(split, n) for n, split in enumerate(split for split, count in counts.items() for _ in range(count))]


def write_kitti(root, counts=COUNTS, size=SIZE):
    """Also a DontCare region in each image, calibration, and an unlabelled `testing/` image."""
    truth = {}
    calibration = f"P2: {size[0] * 0.6} 0 {size[0] / 2} 45 0 {size[0] * 0.6} {size[1] * 0.4} 0.2 0 0 1 0.003\n"
    for _, n in each(counts):
        image, objects = scene(f"kitti{n}", ["Car", "Pedestrian", "Cyclist", "Van", "Truck"], n, size)
        rows = [f"{name} 0.00 0 -1.5 {' '.join(f'{v:.2f}' for v in box)} 1.5 1.6 4 1 1.6 20 0" for name, box in objects]
        rows.append("DontCare -1 -1 -10 2.00 2.00 12.00 10.00 -1 -1 -1 -1000 -1000 -1000 -10")
        write_image(root / f"training/image_2/{n:06}.png", image)
        put(root / f"training/label_2/{n:06}.txt", "\n".join(rows) + "\n")
        put(root / f"training/calib/{n:06}.txt", calibration)
        truth[f"training/image_2/{n:06}.png"] = objects
    write_image(root / "testing/image_2/000000.png", scene("kitti-testing", ["Car"], 0, size)[0])
    for split in counts:
        put(root / f"ImageSets/{split}.txt", "".join(f"{n:06}\n" for own, n in each(counts) if own == split))
    return truth


def voc_xml(filename, size, objects, difficult=()):
    items = "".join(
        f"<object><name>{name}</name><difficult>{int(i in difficult)}</difficult><bndbox><xmin>{x1 + 1}</xmin>"
        f"<ymin>{y1 + 1}</ymin><xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>\n"
        for i, (name, (x1, y1, x2, y2)) in enumerate(objects)
    )
    stated = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return f"<annotation>\n<filename>{filename}</filename>\n{stated}\n{items}</annotation>\n"


def write_voc(root, counts=COUNTS, size=SIZE, suffix=".jpg", names=("car", "person", "bus")):
    truth = {}
    for _, n in each(counts):
        image, truth[f"JPEGImages/{n:04}{suffix}"] = scene(f"voc{n}", names, n, size)
        write_image(root / f"JPEGImages/{n:04}{suffix}", image)
        put(root / f"Annotations/{n:04}.xml", voc_xml(f"{n:04}{suffix}", size, truth[f"JPEGImages/{n:04}{suffix}"]))
    for split in counts:
        put(root / f"ImageSets/Main/{split}.txt", "".join(f"{n:04}\n" for own, n in each(counts) if own == split))
    return truth


def write_rtts(root, count=6, size=SIZE):
    return write_voc(root, {"test": count}, size, ".png", ("car", "person", "bus", "bicycle", "motorbike"))


def write_dawn(root, count=2, size=SIZE):
    """`count` images of each weather. The Darknet copies of the labels are there to be passed over."""
    truth = {}
    for weather, folder in {"Fog": "Fog/Fog", "Rain": "Rain", "Sand": "Sand", "Snow": "Snow"}.items():
        for n in range(count):
            stem = f"{weather.lower()}-{n:03}"
            image, objects = scene(stem, ["car", "person", "truck", "bus"], n, size)
            write_image(root / folder / f"{stem}.jpg", fogged(image))
            put(root / folder / f"{weather}_PASCAL_VOC/{stem}.xml", voc_xml(f"{stem}.jpg", size, objects))
            put(root / folder / f"{weather}_YOLO_darknet/{stem}.txt", "3 0.5 0.5 0.1 0.1\n")
            truth[f"{folder}/{stem}.jpg"] = objects
    return truth


def write_coco(root, counts=COUNTS, size=SIZE):
    truth, ids = {}, {"person": 1, "car": 3, "bus": 6}
    for split in counts:
        images, annotations = [], []
        for n in (n for own, n in each(counts) if own == split):
            image, objects = scene(f"coco{n}", ["car", "person", "bus"], n, size)
            write_image(root / f"{split}2017/{n:04}.jpg", image)
            truth[f"{split}2017/{n:04}.jpg"] = objects
            images.append({"id": n, "file_name": f"{n:04}.jpg", "width": size[0], "height": size[1]})
            for name, (x1, y1, x2, y2) in objects:
                record = {"image_id": n, "category_id": ids[name], "bbox": [x1, y1, x2 - x1, y2 - y1], "iscrowd": 0}
                annotations.append({"id": len(annotations) + 1, **record})
        categories = [{"id": number, "name": name} for name, number in ids.items()]
        document = {"images": images, "annotations": annotations, "categories": categories}
        put(root / f"annotations/instances_{split}2017.json", document)
    return truth


def write_yolo(root, counts=COUNTS, size=SIZE):
    truth, names, (width, height) = {}, ["car", "person", "bus"], size
    for split, n in each(counts):
        image, objects = scene(f"yolo{n}", names, n, size)
        write_image(root / f"images/{split}/{n:04}.jpg", image)
        rows = [
            f"{names.index(name)} {(a + c) / 2 / width} {(b + d) / 2 / height} {(c - a) / width} {(d - b) / height}\n"
            for name, (a, b, c, d) in objects
        ]
        put(root / f"labels/{split}/{n:04}.txt", "".join(rows))
        truth[f"images/{split}/{n:04}.jpg"] = objects
    put(root / "data.yaml", "".join(f"{split}: images/{split}\n" for split in counts) + "names: [car, person, bus]\n")
    return truth


def _cityscapes_scenes(root, counts, size):
    """Writes `gtFine`, with a group of cars in each scene, and yields each scene's place, image and objects."""
    for split, n in each(counts | {"test": 1}):
        city = {"train": ("aachen", "bochum"), "val": ("lindau", "munster"), "test": ("berlin",) * 2}[split][n % 2]
        place = f"{split}/{city}/{city}_{n:06}_000019"
        image, objects = scene(place, ["car", *CITYSCAPES_IDS], n, size)
        drawn = [("road", (0, 0, *size)), ("cargroup", (2, 2, 12, 10)), *objects] if split != "test" else []
        mask, polygons = np.zeros(size[::-1], np.uint16), []
        for i, (name, (x1, y1, x2, y2)) in enumerate(drawn):
            mask[y1:y2, x1:x2] = {"road": 7, "cargroup": 26}.get(name) or CITYSCAPES_IDS[name] * 1000 + i
            polygons.append({"label": name, "polygon": [[x1, y1], [x2 - 1, y1], [x2 - 1, y2 - 1], [x1, y2 - 1]]})
        record = {"imgWidth": size[0], "imgHeight": size[1], "objects": polygons}
        put(root / f"gtFine/{place}_gtFine_polygons.json", record)
        cv2.imwrite(str(root / f"gtFine/{place}_gtFine_instanceIds.png"), mask)
        yield place, image, objects if split != "test" else None


def write_cityscapes(root, counts=COUNTS, size=SIZE):
    """Also one test image, whose label files hold no objects."""
    truth = {}
    for place, image, objects in _cityscapes_scenes(root, counts, size):
        write_image(root / f"leftImg8bit/{place}_leftImg8bit.png", image)
        truth |= {f"leftImg8bit/{place}_leftImg8bit.png": objects} if objects else {}
    return truth


def write_foggy_cityscapes(root, counts=COUNTS, size=SIZE):
    """The scenes of `write_cityscapes` at the three levels. Both may share a root, as they do when downloaded."""
    truth = {}
    for place, image, objects in _cityscapes_scenes(root, counts, size):
        for level, share in zip(LEVELS, (0.25, 0.45, 0.65), strict=True):
            name = f"leftImg8bit_foggy/{place}_leftImg8bit_foggy_beta_{level}.png"
            write_image(root / name, fogged(image, share))
            truth |= {name: objects} if objects else {}
    return truth


def write_foggy_driving(root, fine=4, coarse=2, size=SIZE):
    truth = {}
    for split, n in each({"test": fine, "test_extra": coarse}):
        record = ("public", "pedestrian", "web")[n % 3]
        place = f"{split}/{record}/{record}_20161213_{n:06}"
        image, objects = scene(place, FOGGY_DRIVING_CLASSES, n, size)
        write_image(root / f"leftImg8bit/{place}_leftImg8bit.png", fogged(image))
        masks = "gtFine" if split == "test" else "gtCoarse"
        write_image(root / f"{masks}/{place}_{masks}_labelIds.png", image * 0)
        rows = [f"{FOGGY_DRIVING_CLASSES.index(name)} {a + 1} {b + 1} {c} {d}\n" for name, (a, b, c, d) in objects]
        put(root / f"bboxGt/{place}.txt", "".join(rows))
        truth[f"leftImg8bit/{place}_leftImg8bit.png"] = objects
    return truth


def write_bdd(root, counts=COUNTS, size=SIZE, layout="2020"):
    """`layout` is 2018, 2020 or per-image. Every third image is a rainy night; the others are clear daytime."""
    truth, frames = {}, {split: [] for split in counts}
    for split, n in each(counts):
        stem = f"{n:08x}-0123abcd"
        image, objects = scene(stem, ["car", "pedestrian" if layout == "2020" else "person", "truck"], n, size)
        write_image(root / f"images/100k/{split}/{stem}.jpg", image)
        truth[f"images/100k/{split}/{stem}.jpg"] = objects
        labels = [
            {"category": name, "box2d": {"x1": a, "y1": b, "x2": c - 1, "y2": d - 1}} for name, (a, b, c, d) in objects
        ]
        labels.append({"category": "lane", "poly2d": []})
        weather, time = ("rainy", "night") if n % 3 == 2 else ("clear", "daytime")
        frame = {"attributes": {"weather": weather, "scene": "city street", "timeofday": time}}
        if layout == "per-image":
            put(root / f"labels/100k/{split}/{stem}.json", {"name": stem, "frames": [{"objects": labels}], **frame})
        frames[split].append({"name": f"{stem}.jpg", **frame, "labels": labels})
    for split in counts if layout != "per-image" else ():
        name = f"det_20/det_{split}.json" if layout == "2020" else f"bdd100k_labels_images_{split}.json"
        put(root / "labels" / name, frames[split])
    return truth


def write_waymo(root, counts=COUNTS, size=SIZE):
    """`counts` sunny daytime frames, three to a segment, and in each split a night segment of one frame.

    A side camera's images and boxes lie between those of the front camera.
    """
    import pyarrow
    import pyarrow.parquet

    truth = {}
    for split, count in counts.items():
        folder = {"train": "training", "val": "validation", "test": "testing"}[split]
        segments = [(range(start, min(start + 3, count)), "Day") for start in range(0, count, 3)]
        for number, (frames, time_of_day) in enumerate([*segments, ([count], "Night")]):
            segment = f"{zlib.crc32(folder.encode())}{number:03}_100_000_120_000"
            tables = {"camera_image": [], "camera_box": [], "stats": []}
            for n in frames:
                time = 1_550_000_000_000_000 + n * 100_000
                frame = {"key.segment_context_name": segment, "key.frame_timestamp_micros": time}
                stats = {"[StatsComponent].time_of_day": time_of_day, "[StatsComponent].weather": "sunny"}
                tables["stats"].append(frame | stats)
                for camera in (4, 1):
                    image, objects = scene(f"{folder}{n}/{camera}", list(WAYMO_TYPES), n, size)
                    key = frame | {"key.camera_name": camera}
                    data = cv2.imencode(".jpg", image[..., ::-1])[1].tobytes()
                    tables["camera_image"].append(key | {"[CameraImageComponent].image": data})
                    tables["camera_box"] += [key | _waymo_box(name, *box) for name, box in objects]
                truth[f"{folder}/camera_image/{segment}/{time}.jpg"] = objects
            lens = {"f_u": size[0] * 1.07, "c_u": size[0] / 2, "c_v": size[1] * 0.4}
            camera = {f"[CameraCalibrationComponent].intrinsic.{name}": value for name, value in lens.items()}
            camera["[CameraCalibrationComponent].extrinsic.transform"] = [1, 0, 0, 1.5, 0, 1, 0, 0, 0, 0, 1, 2.1]
            camera["[CameraCalibrationComponent].extrinsic.transform"] += [0, 0, 0, 1]
            tables["camera_calibration"] = [{"key.segment_context_name": segment, "key.camera_name": 1, **camera}]
            for component, rows in tables.items():
                (root / folder / component).mkdir(parents=True, exist_ok=True)
                table = pyarrow.Table.from_pylist(rows)
                pyarrow.parquet.write_table(table, root / folder / component / f"{segment}.parquet")
    return truth


def _waymo_box(name, x1, y1, x2, y2):
    values = {"center.x": (x1 + x2) / 2, "center.y": (y1 + y2) / 2, "size.x": x2 - x1 + 0.0, "size.y": y2 - y1 + 0.0}
    columns = {f"[CameraBoxComponent].box.{key}": value for key, value in values.items()}
    return columns | {"[CameraBoxComponent].type": WAYMO_TYPES[name]}


def found(dataset):
    """What a reader found, in the form of the writers' truth."""
    return {
        photo.name: sorted(
            (dataset.classes[index], tuple(box))
            for index, box in zip(labels.objects().classes, labels.objects().boxes.round(6).tolist(), strict=True)
        )
        for photo, labels in zip(dataset.photos, dataset.labels, strict=True)
        if labels is not None
    }


def in_order(truth):
    return {name: sorted(objects) for name, objects in truth.items()}
