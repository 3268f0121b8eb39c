"""The manual's examples run, and its links lead somewhere. The tutorial has a test of its own."""

import contextlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if examples(page) and page.stem != "tutorial"],
    ids=lambda page: page.name,
)
def test_examples_run(page, tmp_path, run_config):
    code = "\n".join(examples(page))
    if "runs/e10-quick" in code:
        run = run_config("e10:smoke", "--config.regimes=C", "--config.arms=exposure_rnn")
        code = code.replace("runs/e10-quick", run.folder.as_posix())
    with contextlib.chdir(tmp_path):
        exec(compile(code, page.name, "exec"), {"__name__": "__main__"})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), anchor
