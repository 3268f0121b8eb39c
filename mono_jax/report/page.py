"""A report, and the one offline HTML file that shows it. All text is escaped."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import jinja2
import pandas as pd

if TYPE_CHECKING:
    import matplotlib.figure


class Entry(NamedTuple):
    """One cell of a table: its text, a smaller second line, and whether to draw the eye to it."""

    text: str = ""
    note: str = ""
    flagged: bool = False


@dataclass(frozen=True)
class Table:
    """The first entry of each row heads it. With a `name`, it is also written to `<name>.html`."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Entry]]
    name: str = ""

    def is_prose(self, column: int) -> bool:
        """Whether a column holds words, which read best from the left, and not figures."""
        return any(row[column].text[:1].isalpha() for row in self.rows if column < len(row))


@dataclass(frozen=True)
class Figure:
    """Also written to `<name>.png`."""

    name: str
    caption: str
    figure: "matplotlib.figure.Figure"


class Clause(NamedTuple):
    """One part of a claim. `holds` is None when the run lacks what it takes to tell."""

    rule: str
    evidence: str
    holds: bool | None


@dataclass(frozen=True)
class Claim:
    """A claim is supported when all of its clauses hold, and is not when any fails."""

    name: str
    statement: str
    clauses: Sequence[Clause]

    @property
    def verdict(self) -> str:
        outcomes = {clause.holds for clause in self.clauses}
        if False in outcomes:
            return "not supported"
        return "undecided" if None in outcomes else "supported"


@dataclass(frozen=True)
class Heading:
    text: str


Block: TypeAlias = Heading | Claim | Table | Figure | str | None
"""Text is a paragraph. None is skipped, which suits a table that a narrowed run cannot fill."""


@dataclass(frozen=True)
class Report:
    """What an experiment makes of its run."""

    title: str
    results: pd.DataFrame
    blocks: Sequence[Block]

    def write(self, folder: Path) -> None:
        """Writes `results.csv`, `report.html`, and the named tables and figures."""
        self.results.to_csv(folder / "results.csv", index=False, float_format="%.10g")
        for block in self.blocks:
            if isinstance(block, Table) and block.name:
                page = render(block.caption, [block])
                (folder / f"{block.name}.html").write_text(page, encoding="utf-8")
        page = render(self.title, self.blocks, folder)
        (folder / "report.html").write_text(page, encoding="utf-8")


def render(title: str, blocks: Sequence[Block], figures: Path | None = None) -> str:
    """The page, with its images inside it. They also go into the folder `figures`, if given."""

    def embed(figure: Figure) -> str:
        figure.figure.savefig(image := io.BytesIO(), format="png", dpi=130)
        if figures:
            (figures / f"{figure.name}.png").write_bytes(image.getvalue())
        return base64.b64encode(image.getvalue()).decode()

    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    templates = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    typed = [(type(block).__name__, block) for block in _without_empty_sections(blocks)]
    return templates.get_template("page.html").render(title=title, blocks=typed, embed=embed)


def _without_empty_sections(blocks: Sequence[Block]) -> list[Block]:
    kept = [block for block in blocks if block]
    following = [*kept[1:], Heading("")]
    return [
        block
        for block, after in zip(kept, following, strict=False)
        if not (isinstance(block, Heading) and isinstance(after, Heading))
    ]
