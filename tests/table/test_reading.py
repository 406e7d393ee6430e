from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pets import ROWS, as_text

from bovw import BovwError, BovwWarning
from bovw.table.columns import infer_columns
from bovw.table.source import table_of

MOMENTS = [
    datetime(2024, 1, 3, 9, tzinfo=UTC) + timedelta(days=n % 8 * 17, minutes=n % 8 * 97)
    for n in range(60)
]


def inferred(table, kept=()):
    columns, values = infer_columns(table, set(), set(kept), set(), keep_numbers=False)
    return SimpleNamespace(table=table, columns=columns, values=values)


@pytest.fixture
def read(tmp_path):
    def run(text, encoding="utf-8", kept=()):
        (path := tmp_path / "a.csv").write_text(text, encoding, newline="")
        return inferred(table_of(path), kept)

    return run


def summary(name, statistic):
    return [
        name,
        "",
        *(f"{statistic([float(row[i]) for row in ROWS[1:]]):.2f}" for i in (2, 3)),
        "",
    ]


def beside(name, cells):
    return as_text(
        [[name, "length"], *([c, row[2]] for c, row in zip(cells, ROWS[1:], strict=True))]
    )


def with_thousands(rows):
    return [rows[0]] + [[*row[:3], f"{float(row[3]):,.1f}", row[4]] for row in rows[1:]]


@pytest.mark.parametrize(
    "text",
    [
        as_text(delimiter=";", mark=","),
        as_text(delimiter="\t", mark=","),
        as_text(mark=","),
        as_text([*ROWS, summary("", sum)]),
        as_text([ROWS[0], summary("All", np.mean), *ROWS[1:]]),
        as_text([["", "", "Size", "", ""], *ROWS]),
        as_text(with_thousands(ROWS)),
        "sep=;\n" + as_text(delimiter=";"),
        "Pets, weighed in 2024\n\n" + as_text().replace("\r\n", "\n\n"),
        "Pets;;;;\n;;;;\n" + as_text(delimiter=";", mark=",") + ";;;;\nSource: the vet;;;;\n",
        as_text([*ROWS[:30], ROWS[0], *ROWS[30:], summary("Total", sum)]),
        as_text([ROWS[0], ["", "", "m", "g", ""], *ROWS[1:]]),
        as_text([[*row, "", ""] for row in ROWS]).replace("Grey", " GREY ", 5).replace("-", "−"),
        as_text([["Report", "Pets"], ["Version", "3"], [], *ROWS]),
        as_text(
            [*ROWS, summary("Summe:", sum), summary("Average", np.mean), summary("SD", np.std)]
        ),
        as_text([ROWS[0], *([*row[:3], f"{row[3]} g", row[4]] for row in ROWS[1:])]),
    ],
)
@pytest.mark.filterwarnings("ignore:.*left out as a")
def test_a_table_saved_another_way_reads_the_same(read, text):
    clean, found = read(as_text()), read(text, "utf-16")
    assert found.table.header == clean.table.header
    np.testing.assert_array_equal(found.values, clean.values)


@pytest.mark.parametrize(
    ("text", "header", "values"),
    [
        ("1.5,2\n3,4.5\n", ["column1", "column2"], [[1.5, 2], [3, 4.5]]),
        ("1.5 2\n3  4.5\n", ["column1", "column2"], [[1.5, 2], [3, 4.5]]),
        (",0,1\n0,1.5,2.5\n1,3.5,1.5\n", ["", "0", "1"], [[1.5, 2.5], [3.5, 1.5]]),
        ("town,2020,2021\nAa,5,7\nBb,8,9\n", ["town", "2020", "2021"], [[5, 7], [8, 9]]),
        ("height\n1,5\n2,25\n3\n", ["height"], [[1.5], [2.25], [3]]),
        ("on,x\n2024-01-05,1\n5 Jan 2024,NA\n05.01.24,3\n", ["on", "x"], [[1], [np.nan], [3]]),
        ("a;b\n10,130;1.045\n9,870;900\n", ["a", "b"], [[10.13, 1045], [9.87, 900]]),
        (
            "Survey, May, 2020\n1,5;2,5\n3,5;4\n7;1,5\n",
            ["column1", "column2"],
            [[1.5, 2.5], [3.5, 4], [7, 1.5]],
        ),
        ("1,2\n1.5,2.5\n8,9\n", ["column1", "column2"], [[1, 2], [1.5, 2.5], [8, 9]]),
        ("Length,Width\ncm,mm\n1,2\n3,5\n", ["Length", "Width"], [[1, 2], [3, 5]]),
        ("Survey, May\nx,y\n1,2\n3,5\n", ["x", "y"], [[1, 2], [3, 5]]),
        ("a,b\nr1,1,2\nr2,3,5\nr3,4,4\n", ["", "a", "b"], [[1, 2], [3, 5], [4, 4]]),
        ("s,400,450,500\nAa,1,2,3\nBb,2,1,5\n", ["s", "400", "450", "500"], [[1, 2, 3], [2, 1, 5]]),
        ("a;b\n1;2\n3;1\n4;3\n", ["a", "b"], [[1, 2], [3, 1], [4, 3]]),
        (
            "By,Al\nVersion,3\n\nx,y\n1,2\n3,5\n4,1\n6,6\n",
            ["x", "y"],
            [[1, 2], [3, 5], [4, 1], [6, 6]],
        ),
        ("0,1\n1.5,2.5\n3.5,1.0\n", ["0", "1"], [[1.5, 2.5], [3.5, 1]]),
        ("4nm,5nm\n5,7\n8,9\n", ["4nm", "5nm"], [[5, 7], [8, 9]]),
        ("x,done\n1.5,x\n2.5,\n3,\n", ["x", "done"], [[1.5, 0], [2.5, 1], [3, 1]]),
    ],
)
@pytest.mark.filterwarnings("ignore::bovw.BovwWarning")
def test_small_layouts(read, text, header, values):
    found = read(text)
    assert found.table.header == header
    np.testing.assert_array_equal(found.values, values)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("a,b\n<0.5,3.1\n1,2\n3,4\n5,7\n", "line 2: '<0.5'"),
        ("n,a,b\nbob,unknown,unknown\nal,1,2\njo,3,4\nmo,5,7\n", "line 2: 'unknown'"),
        ('n,a\n"Big,1\nal,2\n"Big,3\njo,4\nmo,5\n', "a stray"),
        ("1,2,3,4,5\n2,2,1,5,3\n5,4,1,2,2\n1,1,4,4,5\n", "line 1: cannot tell whether"),
        ("n,age,2020\nAa,5,7\nBb,8,9\n", "line 1: 'age'.*--header-line"),
        ("w,h\n5 kg,1\n7 kg,2\n900 g,4\n", "line 4: '900 g'"),
    ],
)
def test_a_doubtful_row_is_named_and_not_dropped(read, text, problem):
    with pytest.raises(BovwError, match=problem):
        read(text)


@pytest.mark.parametrize("name", ["Max", "SD", "Total", "Count", "Median", "All"])
@pytest.mark.parametrize("place", [1, 30, 60])
def test_a_name_alone_makes_no_total(read, name, place):
    rows = [row[1:] for row in ROWS]
    rows[place][0] = name
    assert len(read(as_text(rows)).table) == 60


def test_subtotals_are_known_by_their_numbers(read):
    text = "town,n\nAa,4\nBb,7\nNorth total,11\nCc,20\nDd,3\nSouth total,23\nEe,1\nTotal,35\n"
    with pytest.warns(BovwWarning, match="summary"):
        assert read(text).values.ravel().tolist() == [4, 7, 20, 3, 1]


@pytest.mark.parametrize("word", ["NA", "N/A", "None", "null", "Nan", "-"])
def test_a_word_is_a_category_among_words_and_a_gap_among_numbers(read, word):
    found = read(beside("region", [word, "EU", "EU"] * 20))
    assert found.columns[0].categories == (word, "EU")
    assert np.isnan(read(beside("size", [word, "2.5", "4"] * 20)).values[:, 0]).sum() == 20


def test_a_rare_word_is_a_gap_only_where_the_numbers_have_it_too(read):
    text = "sex,mass\n" + "f,3.5\nm,4\n" * 20
    assert read(f"{text}NA,5\n").columns[0].categories == ("f", "m", "NA")
    assert read(f"{text}NA,5\nf,NA\n").columns[0].categories == ("f", "m")


@pytest.mark.parametrize(
    "cells",
    [
        ["1st", "3rd", "3rd"],
        ["2", "4", "more"],
        ["5-9", "10-19", "20+"],
        ["May", "April", "Marco"],
        ["1/2", "1/4", "3/4"],
    ],
)
def test_grades_and_names_are_categories(read, cells):
    assert read(beside("grade", cells * 20)).columns[0].kind == "categories"


@pytest.mark.parametrize(
    "text",
    [
        "5 kg,3 m\n7 kg,1 m\n2 kg,8 m\n",
        "1,2\n3,4\n5,6\n",
        "1850,1900\n2400,1700\n3100,2950\n",
        "2019,2020\n2021,2024\n2020,2022\n",
        "10,20,30\n12.5,19.5,41\n9,25,33\n",
        "NA,NA,red\n1,2,red\n3,5,tan\n",
        "2024-01-05,red\n2024-01-06,tan\n2024-01-07,red\n2024-01-08,tan\n",
        "al,bo,red\ncy,di,red\ned,fi,tan\ngus,hal,tan\n",
        "zebra,rare,1.5\ncat,red,2.5\ncat,red,4\n",
        "1.5,,\n2,3,4\n5,7,1\n",
    ],
)
def test_a_first_row_of_data_is_no_header(read, text):
    table = read(text).table
    assert (table.header[0], len(table)) == ("column1", text.count("\n"))


@pytest.mark.parametrize(
    "form",
    [
        *(
            "%I:%M %p",
            "%I%p",
            "%H:%M:%S.%f",
            "%Hh%M",
            "%H.%M Uhr",
            "%Y-%m-%dT%H:%M:%S%z",
            "%d.%m.%Y",
        ),
        *(
            "%m/%d/%y %I:%M %p",
            "%d %B %Y",
            "%b %d, %Y",
            "%A, %B %d, %Y at %I:%M %p",
            "%d-%b-%y",
            "%d%b%Y",
        ),
        *(
            "%b-%y",
            "%B %Y",
            "%d %b",
            "%Y-%m",
            "%m/%Y",
            "%G-W%V",
            "%Y%m%d",
            "%Y%m%d%H%M%S",
            "%Y%m%dT%H%M%SZ",
        ),
        *(
            "%a, %d %b %Y %H:%M:%S GMT",
            "%a %b %d %H:%M:%S %Y",
            "%d. März %Y",
            "%Y年%m月%d日",
            "%d/%m",
        ),
        *(
            "%Hh %Mm",
            "PT%HH%MM",
            "%d days %H:%M:%S",
            "%d days, %H hours",
            "%M:%S.5",
            "%d/%b/%Y:%H:%M:%S %z",
        ),
    ],
)
def test_times_are_neither_categories_nor_numbers(read, form):
    found = read(beside("x", [moment.strftime(form) for moment in MOMENTS]))
    assert found.columns[0].kind == "dates or times"


@pytest.mark.parametrize(
    ("name", "spell"),
    [
        ("x", lambda moment: f"{moment:%d/%m/%Y %I:%M %p}"),
        ("x", lambda moment: f"{moment:%m/%d/%Y %H:%M}"),
        ("x", lambda moment: f"{moment:%Y%m%d%H%M}"),
        ("x", datetime.isoformat),
        ("x", lambda moment: f"{moment.timestamp():.0f}"),
        ("x", lambda moment: f"{moment.timestamp() * 1000:.0f}"),
        ("Order date", lambda moment: str(moment.timestamp() / 86_400 + 25_569)),
        ("x", lambda moment: str(timedelta(seconds=moment.timestamp()))),
    ],
)
def test_times_that_are_kept_count_as_seconds(read, name, spell):
    text = beside(name, map(spell, MOMENTS))
    assert read(text).columns[0].kind == "dates or times"
    seconds = [moment.timestamp() for moment in MOMENTS]
    np.testing.assert_allclose(read(text, kept=[0]).values[:, 0], seconds, rtol=0, atol=0.01)


def test_numbers_of_the_same_size_are_no_times(read):
    for name, start in ("salary", 45_000), ("price", 20_240_100), ("revenue", 1_200_000_000):
        assert (
            read(beside(name, [str(start + 37 * n) for n in range(60)])).columns[0].kind
            == "numbers"
        )
    with pytest.raises(BovwError, match="cannot tell days from months"):
        read(beside("x", ["01/02/2024", "03/04/2024"] * 30), kept=[0])


@pytest.mark.parametrize("suffix", [".xlsx", ".ods"])
def test_a_workbook_reads_as_its_csv_file_does(read, tmp_path, suffix):
    frame = pd.DataFrame(ROWS[1:], columns=ROWS[0]).astype({"length": float, "mass": float})
    frame["seen"] = [moment.replace(tzinfo=None) for moment in MOMENTS]
    with pd.ExcelWriter(path := tmp_path / f"a{suffix}") as book:
        frame[:5].to_excel(book, sheet_name="Few", index=False)
        frame.to_excel(book, sheet_name="Pets", index=False, startrow=2, startcol=1)
    with pytest.warns(BovwWarning, match="'Pets', and not Few"):
        found = inferred(table_of(path))
    np.testing.assert_array_equal(found.values, read(as_text()).values)
    assert (found.table.header, found.table.lines[0]) == (list(frame), 4)
    assert len(table_of(path, sheet="few")) == 5
    with pytest.raises(BovwError, match="no sheet 'Pest'"):
        table_of(path, sheet="Pest")
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(BovwError, match="save it again"):
        table_of(path)


@given(
    st.lists(st.tuples(st.integers(0, 400), st.text(',;"\n\t .-e09x\0', max_size=4)), max_size=6)
)
@pytest.mark.filterwarnings("ignore::bovw.BovwWarning")
def test_a_damaged_table_is_read_or_refused(read, edits):
    text = as_text(ROWS[:12])
    for place, insert in edits:
        text = text[:place] + insert + text[place + 2 :]
    try:
        found = read(text)
    except BovwError as error:
        assert "a.csv" in str(error)  # noqa: PT017
    else:
        assert found.values.shape == (len(found.table), sum(c.is_used for c in found.columns))
        assert not np.isinf(found.values).any()
