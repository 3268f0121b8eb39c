"""The manual's examples, links and tallies. The tutorial has a test of its own."""

import contextlib
import re
from pathlib import Path

import pandas as pd
import pytest

from mono_jax.experiments.published import agreement, beside_paper
from mono_jax.runs.run import read_results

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


def test_tallies_are_those_of_the_committed_results():
    page = (ROOT / "docs" / "reproduction.md").read_text("utf-8")
    stated = dict(re.findall(r"^\| \[(\w+)\].*\| ?(\d+ of \d+)? \|$", page, re.MULTILINE))
    paths = (ROOT / "docs" / "results" / f"{name.lower()}.csv" for name in stated)
    both = beside_paper(pd.concat(map(read_results, paths)))
    assert len(stated) == 12
    assert {name: agreement(rows) for name, rows in both.groupby("experiment")} == {
        name: tally or "0 of 0" for name, tally in stated.items()
    }
    aucs = agreement(both[both["metric"].str.fullmatch("(marginal_)?auc(_min|_median|_max)?")])
    assert f"{agreement(both)} figures match, among them {aucs} AUCs" in page
    matched, printed = aucs.split(" of ")
    assert f"{printed} AUCs that the paper prints, {matched} " in PAGES[0].read_text("utf-8")
