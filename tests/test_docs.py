"""The manual's commands are run as they stand, in a folder that holds what they name. Slow, as they train."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from running import BIN, ENVIRONMENT, FEW_SCENES, TINY, sets

from fogline.data.demo import write_demo

CHECKOUT = Path(__file__).parents[1]
PAGES = [CHECKOUT / "README.md", *(CHECKOUT / "docs").glob("*.md")]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (CHECKOUT / page).read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], anchor


@pytest.mark.slow
def test_the_commands_of_the_manual_work(tmp_path, monodepth2_folder):
    write_demo(tmp_path / "photos", 0, source=20, target=60, test=6)
    photos = tmp_path / "photos"
    (photos / "fog-test").rename(photos / "fog-labelled")
    shutil.copytree(photos / "fog-labelled/images", photos / "new")
    shutil.copytree(photos / "fog-labelled", photos / "new-labelled")
    write_demo(tmp_path / "more", 1, source=4, target=1, test=4)
    shutil.copy(photos / "fog/00000.jpg", tmp_path / "road.jpg")
    # `init` has its steps cut down, and gets the val set that a champion needs. True labels stand in for corrections.
    small = [*TINY, "data.size={short_side: 96, long_side: 160}", "compare=[baseline,synt,fogline]"]
    small += [f"data.val.held={tmp_path / 'more/clear'}", f"depth.estimator={monodepth2_folder}"]
    words = " ".join(f"'{word}'" for word in sets([*small, "source_haze.visibilities=[]"]))
    script = f"""fogline() {{
        case $1 in
          init) {BIN}/fogline "$@" {words} ;;
          schedule) timeout --preserve-status 40 {BIN}/fogline "$@" --prefect-port 42017 || [ $? = 130 ] ;;
          set-aside) {BIN}/fogline "$@" && rm -r "$4" && cp -r more/fog-test "$4" ;;
          *) {BIN}/fogline "$@" ;;
        esac
    }}
    """
    for page in ("workspace", "data", "haze", "detectors", "report", "operations", "methods"):
        for block in blocks(f"docs/{page}.md", "sh"):
            done = subprocess.run(["sh", "-ec", script + block], cwd=tmp_path, env=ENVIRONMENT, capture_output=True)
            assert not done.returncode, block + done.stderr.decode()
    assert blocks("README.md", "sh")[-1] == blocks("docs/workspace.md", "sh")[0]
    for page in ("workspace", "detectors", "haze"):
        for block in blocks(f"docs/{page}.md", "python"):
            subprocess.run([sys.executable, "-c", block], cwd=tmp_path, env=ENVIRONMENT, check=True)


@pytest.mark.slow
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_package_runs_the_demo(tmp_path, origin):
    """The new environment borrows the dependencies of this one, and not its editable fogline."""

    def call(*words):
        return subprocess.check_output(list(map(str, words)), cwd=tmp_path, env=ENVIRONMENT, text=True)

    call(sys.executable, "-m", "venv", "--without-pip", "env")
    (packages,), python = tmp_path.glob("env/lib/*/site-packages"), tmp_path / "env/bin/python"
    package = f"git+{CHECKOUT.as_uri()}"
    if origin == "wheel":
        call(sys.executable, "-m", "pip", "wheel", "--no-deps", package)
        (package,) = tmp_path.glob("*.whl")
    call(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", package)
    (packages / "borrowed.pth").write_text(str(Path(pytest.__file__).parents[1]))
    assert (packages / "fogline/py.typed").is_file()
    assert call(python, "-c", "import fogline.flows as f; print(f.__file__)").startswith(str(packages))
    call("env/bin/fogline", "init", "demo", *sets([*TINY, FEW_SCENES, "compare=[baseline]"]))
    assert "Model to use" in call("env/bin/fogline", "run", "demo")
