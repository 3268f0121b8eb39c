import csv
import datetime
import gzip
import io
import re
import subprocess
import sys

import openpyxl
import polars as pl
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from mono_jax import InputError, Schema
from mono_jax.data.files import read_table
from mono_jax.data.tables import resolve, to_histories

SCHEMA = Schema(outcome="bad", id="id", time="month", series={"owed": 1}, static={"area": 0})
HEADER = ["id", "month", "owed", "area", "bad"]
ROWS = [
    ["007", datetime.date(2023, 12, 31), 1234.5, "north, far", 0],
    ["007", datetime.date(2024, 1, 31), None, "north, far", 0],
    ["7", datetime.date(2024, 1, 31), -0.125, "south", 1],
    ["007", datetime.date(2024, 2, 29), 1e-12, "north, far", 0],
]
COMMA = str.maketrans(".,", ",.")


def text(separator=",", date="%Y-%m-%d", number=str, header=HEADER, gap="", **dialect):
    rows = [[a, f"{t:{date}}", gap if x is None else number(x), *rest] for a, t, x, *rest in ROWS]
    file = io.StringIO()
    csv.writer(file, delimiter=separator, lineterminator="\n", **dialect).writerows([header, *rows])
    return file.getvalue()


def read(path, content=None, **options):
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    table = read_table(path, SCHEMA, **options)
    return to_histories(table, resolve(SCHEMA, table))


def assert_right(histories):
    assert histories.ids.tolist() == ["007", "7"]
    assert_array_equal(histories.values[:, :, 0], [[1234.5, nan, 1e-12], [nan, nan, -0.125]])
    assert_array_equal(histories.static[:, 0], [0, 1])
    assert_array_equal(histories.outcome, [0, 1])


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


DATES = ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y %H:%M", "%Y%m%d", "%Y%m", "%Y-%m", "%m/%Y", "%b-%y"]
DATES += ["%d-%b-%y", "%d%b%Y", "%B %d, %Y", "%B %Y", "%Y-%m-%dT%H:%M:%SZ", "%m/%d/%Y %I:%M %p"]
SPELLINGS = {
    "clean": text(),
    "gzip": gzip.compress(text().encode()),
    "tabs": text("\t"),
    "bars": text("|"),
    "decimal commas": text(";", number=lambda x: str(x).translate(COMMA)),
    "thousands": text(number=lambda x: f"{x:,}"),
    "thousands and decimal commas": text(";", number=lambda x: f"{x:,}".translate(COMMA)),
    "padding and a true minus": text(number=lambda x: f" {x} ".replace(" -", "−")),
    "words for a gap": text(gap="N/A"),
    "all quoted": text(quoting=csv.QUOTE_ALL),
    "windows": "\ufeff" + text().replace("\n", "\r\n"),
    "old mac": text().replace("\n", "\r"),
    "no last newline": text().strip(),
    "titles": '"Loans,\n2024"\n\nX1,X2,X3,X4,X5\n' + text(),
    "empty rows": "\n" + text().replace("\n", "\n\n ,,,,\n,,\n"),
    "letter case": text(header=[f" {name.upper()}" for name in HEADER]),
    "a line break in a cell": text().replace("north, far", "north,\n\nfar"),
    "an unnamed column": text().replace("\n", ",\n"),
    **{date: text(date=date) for date in DATES},
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_spelling_gives_the_same_histories(tmp_path, spelling):
    assert_right(read(tmp_path / "loans [1].csv", SPELLINGS[spelling]))


@pytest.mark.parametrize(
    "content",
    [
        "Loans\n\nX1,X2,X3\nid,x,y\n1,2,3\n",
        "id,x,y\na,,no\nb,NA,no\nc,1,yes\n",
        "id;x;y\n1,5;2,5;0\n",
    ],
)
def test_without_a_schema_the_header_is_the_last_row_of_names(tmp_path, content):
    (tmp_path / "a.csv").write_text(content)
    assert read_table(tmp_path / "a.csv").header == ("id", "x", "y")


def test_parquet_and_workbooks_give_the_same_histories(tmp_path):
    pl.DataFrame(ROWS, schema=HEADER, orient="row").write_parquet(tmp_path / "a.parquet")
    assert_right(read(tmp_path / "a.parquet"))
    rows = [["Loans"], [], *([None, *row] for row in [HEADER, *ROWS[:2], [], *ROWS[2:]])]
    assert_right(read(workbook(tmp_path / "a.xlsx", notes=[["id"]] * 20, empty=[], loans=rows)))


def test_a_workbook_names_its_sheets_and_error_cells(tmp_path):
    spoiled = [[], HEADER, ROWS[0], ["8", "2024-01-31", "#DIV/0!", "south", 1]]
    path = workbook(tmp_path / "a.xlsx", old=[HEADER, *ROWS], new=spoiled)
    assert_right(read(path, sheet="old"))
    assert_right(read(path, sheet="old", decimal=","))
    with pytest.raises(InputError, match="sheets 'old', 'new'; set sheet"):
        read(path)
    with pytest.raises(InputError, match="sheet 'new', column 'owed', row 4: '#DIV/0!'"):
        read(path, sheet="new")


@pytest.mark.parametrize(
    ("separator", "cell", "mark", "value"),
    [(";", "1.234", ",", 1234), (";", "1,234", ",", 1.234), (",", '"1,234"', ".", 1234)],
)
def test_an_ambiguous_number_needs_the_decimal_mark(tmp_path, separator, cell, mark, value):
    content = "\n".join(separator.join(row) for row in [HEADER, ["a", "1", cell, "x", "0"]])
    with pytest.raises(InputError, match=r"column 'owed', row 2: .* set decimal"):
        read(tmp_path / "a.csv", content)
    assert read(tmp_path / "a.csv", decimal=mark).values.item() == value


def reading_of(path, lines):
    path.write_text("\n".join(lines))
    schema = SCHEMA.replace(step="1 month", horizon=9, as_of="2024-04", levels={"area": ["7", "x"]})
    try:
        histories = to_histories(path, schema)
    except InputError as error:
        return None if re.search("set (decimal|dates) to", str(error)) else pytest.fail(str(error))
    return repr(
        [array[:1].tolist() for array in (histories.ids, histories.values, histories.static)]
    )


@pytest.mark.parametrize("separator", [",", ";"])
@pytest.mark.parametrize(
    ("column", "cell", "others"),
    [
        ("id", "007", ["8", "a"]),
        ("area", "7", ["7.5", "x"]),
        ("owed", "12", ["0.5", "0,5", "NA"]),
        ("owed", "1.234", ["0.5", "0,5", "1.234,5"]),
        ("owed", "1,234", ["2,345", "0.5"]),
        ("month", "202403", ["2024-03-31", "31/03/2024"]),
        ("month", "01/02/2024", ["02/03/2024", "31/03/2024"]),
    ],
)
def test_a_row_alone_reads_as_among_others_or_asks(tmp_path, separator, column, cell, others):
    def line(**cells):
        row = dict(zip(HEADER, ["a1", "2024-03", "1", "x", "0"], strict=True)) | cells
        return separator.join(f'"{each}"' for each in row.values())

    path, top = tmp_path / "a.csv", [separator.join(HEADER), line(**{column: cell})]
    alone = reading_of(path, top)
    among = {reading_of(path, [*top, line(**{"id": "b", column: other})]) for other in others}
    assert among != {None}
    assert alone is None or among <= {alone, None}


def test_an_ambiguous_date_needs_its_order(tmp_path):
    content = text(date="01/%m/%Y")
    with pytest.raises(InputError, match=r"row 2: '01/12/2023' can be read in two ways; set dates"):
        read(tmp_path / "a.csv", content)
    assert_right(read(tmp_path / "a.csv", dates="dmy"))
    assert_right(read(tmp_path / "a.csv", text(date="%y/%m/%d"), dates="ymd"))


BAD = {
    ", column 'month', row 9: id '7' has this time in row 6": f"T\n\n{text()}\n7,31 Jan 2024,1,,\n",
    ", column 'bad', row 6: '0' differs from row 4": text() + "7,2024-02-29,1,south,0\n",
    ", column 'owed', row 2: '12 kg' is not a number": text().replace("1234.5", "12 kg"),
    ", column 'owed', row 4: '-0,125' is not a number with": text(";").replace("-0.", "-0,"),
    ", column 'month', row 5: '2024-02-30' is not a date": text().replace("-29", "-30"),
    " has no column 'owed' in row 1; the nearest is 'owned'": text().replace("owed", "owned"),
    " has no column 'area' in row 1; it has 'a', 'b'": "a,b\n1,2\n1,2,3\n",
    " has 'owed' twice": text().replace("\n", ",owed\n"),
    ", row 4: the header in row 1 has 5 cells, and this row 6": text().replace("-0.1", "-0,1"),
    ", row 5: the header in row 1 has 5 cells, and this row 3": text()[:-17],
    ", row 6: a quote is never closed": text() + '8,2024-01-31,1,"south,0\n',
    " is empty": "",
    " is empty$": "\ufeff\n \n",
    " has no rows of data": ",".join(HEADER),
    " has no rows of data$": ",".join(HEADER) + "\n\n,,,,\n",
    " is not UTF-8 text": text().replace("south", "süd").encode("cp1252"),
    " is not UTF-8 text;": text().encode("utf-16"),
    " cannot be read": gzip.compress(text().encode())[:-20],
}


@pytest.mark.parametrize("message", BAD)
def test_a_bad_file_gets_one_line_that_names_the_place(tmp_path, message):
    with pytest.raises(InputError, match=rf"^{tmp_path}/a\.csv{message}") as error:
        read(tmp_path / "a.csv", BAD[message])
    assert "\n" not in str(error.value)


@pytest.mark.parametrize("name", ["a.parquet", "a.xlsx", "a.zip"])
def test_a_file_that_is_not_what_its_name_says_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="does not exist"):
        read(tmp_path / name)
    with pytest.raises(InputError, match=name):
        read(tmp_path / name, text())


def test_reading_a_file_imports_no_heavy_library(tmp_path):
    (tmp_path / "a.csv").write_text(text())
    program = f"""
import sys
from mono_jax import Schema
from mono_jax.data.files import read_table
from mono_jax.data.tables import resolve, to_histories
table = read_table("a.csv", {SCHEMA!r})
to_histories(table, resolve({SCHEMA!r}, table))
print(*{{"jax", "pandas", "pyarrow", "scipy", "sklearn"}} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path).strip() == b""
