import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from bovw import BovwError
from bovw.app.methods import method_names
from bovw.table.dataset import ReadingOptions, read_dataset

TRUTH = np.arange(60) % 3
_NOISE = np.random.default_rng(0).normal(size=(60, 2))
ROWS = [["id", "name", "length", "mass", "coat"]] + [
    [f"{n:03}", f"pet {n}", f"{kind - 1 + a / 15:.2f}", f"{1200 + 900 * kind + 40 * b:.1f}", coat]
    for n, (kind, (a, b), coat) in enumerate(
        zip(TRUTH, _NOISE, ["Grey", "red", "tan"] * 20, strict=True)
    )
]


def as_text(rows=ROWS, delimiter=",", mark="."):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(
        [cell.replace(".", mark) for cell in row] for row in rows
    )
    return text.getvalue()


def with_thousands(rows):
    return [rows[0]] + [[*row[:3], f"{float(row[3]):,.1f}", row[4]] for row in rows[1:]]


@pytest.fixture
def table(tmp_path):
    (path := tmp_path / "pets.csv").write_text(as_text(), newline="")
    return path


@pytest.fixture
def cluster(cli, table, tmp_path):
    def run(*arguments, source=table):
        result = cli("cluster", source, "-o", tmp_path / "out", "--json", *arguments).json()
        with (tmp_path / "out/labels.csv").open(newline="", encoding="utf-8") as file:
            result["header"], *result["cells"] = csv.reader(file)
        return result | {"labels": [int(row[-1]) for row in result["cells"]]}

    return run


def test_rows_come_back_as_they_were_and_the_choices_are_told(cluster):
    result = cluster()
    assert [result["header"][:-1], *(row[:-1] for row in result["cells"])] == ROWS
    assert adjusted_rand_score(TRUTH, result["labels"]) == 1
    assert (result["n_clusters"], result["standardised"]) == (3, True)
    assert result["left_out"] == {"id": "an identifier", "name": "an identifier"}
    assert result["columns"] == {"length": "numbers", "mass": "numbers", "coat": "categories"}
    overridden = cluster("-k", 2, "--keep", "ID", "--ignore", "coat", "--scale", "none")
    assert (list(overridden["columns"]), overridden["standardised"]) == (
        ["id", "length", "mass"],
        False,
    )


@pytest.mark.parametrize(
    "text",
    [
        as_text(delimiter=";", mark=","),
        as_text(delimiter="\t", mark=","),
        as_text(mark=","),
        as_text(with_thousands(ROWS)),
        "sep=;\n" + as_text(delimiter=";"),
        "Pets, weighed in 2024\n\n" + as_text().replace("\r\n", "\n\n"),
        "Pets;;;;\n;;;;\n" + as_text(delimiter=";", mark=",") + ";;;;\nSource: the vet;;;;\n",
        as_text([*ROWS[:30], ROWS[0], *ROWS[30:], ["Total", "", "1.5", "9000", ""]]),
        as_text([ROWS[0], ["", "", "m", "g", ""], *ROWS[1:]]),
        as_text([[*row, "", ""] for row in ROWS]).replace("Grey", " GREY ", 5).replace("-", "−"),
        as_text([["Report", "Pets"], ["Version", "3"], [], *ROWS]),
        as_text([*ROWS, ["Sum", "", "1", "2", ""], ["Average", "", "3", "4", ""]]),
        as_text([ROWS[0], *([*row[:3], f"{row[3]} g", row[4]] for row in ROWS[1:])]),
    ],
)
@pytest.mark.filterwarnings("ignore:.*left out as a")
def test_a_table_saved_another_way_reads_the_same(table, tmp_path, text):
    (other := tmp_path / "other.csv").write_text(text, "utf-16", newline="")
    clean, found = (read_dataset(path, ReadingOptions()) for path in (table, other))
    assert found.header == clean.header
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
        ("a;b\n1;2\n3;1\n4;4\n\n8;7\n", ["a", "b"], [[1, 2], [3, 1], [4, 4]]),
        ("x,done\n1.5,x\n2.5,\n3,\n", ["x", "done"], [[1.5, 0], [2.5, 1], [3, 1]]),
    ],
)
@pytest.mark.filterwarnings("ignore::bovw.BovwWarning")
def test_small_layouts(tmp_path, text, header, values):
    (path := tmp_path / "a.csv").write_text(text)
    found = read_dataset(path, ReadingOptions())
    assert found.header == header
    np.testing.assert_array_equal(found.values, values)


@pytest.mark.parametrize("method", method_names())
def test_every_method(cluster, method):
    assert adjusted_rand_score(TRUTH, cluster("-k", 3, "--method", method)["labels"]) == 1


@pytest.mark.parametrize("metric", ["manhattan", "cosine", "gower"])
def test_gaps_drop_no_row(cluster, table, metric):
    rows = [list(row) for row in ROWS]
    rows[1][2], rows[2][3], rows[3][4], rows[6][2:4] = "", "NA", "?", ["-", ""]
    table.write_text(as_text(rows), newline="")
    result = cluster("-k", 3, "--metric", metric, "--scale", "standard")
    assert result["missing_cells"] == 5
    assert adjusted_rand_score(TRUTH, result["labels"]) == 1


@pytest.mark.parametrize(("method", "height"), [("ward", 4), ("divisive", 4)])
def test_a_cut_by_height(cluster, method, height):
    assert cluster("--method", method, "--height", height)["n_clusters"] == 3


def test_arrays_and_encoded_images(cli, cluster, model_file, data, tmp_path):
    np.save(tmp_path / "a.npy", np.column_stack([TRUTH * 9, TRUTH]) + _NOISE / 9)
    assert adjusted_rand_score(TRUTH, cluster(source=tmp_path / "a.npy")["labels"]) == 1
    for name in ("v.npz", "v.csv"):
        cli("encode", model_file, data / "textures/test", "-o", tmp_path / name)
        result = cluster("-k", 5, source=tmp_path / name)
        assert (result["header"][0], result["standardised"]) == ("path", False)
        assert adjusted_rand_score(np.arange(50) // 10, result["labels"]) > 0.6


def test_names_stay_text(cluster, table, tmp_path):
    rows = [["=cmd()", "name", "$\\frac$ <b>", "[red]m$", "coat"], *ROWS[1:]]
    table.write_text(as_text(rows).replace("pet 7,", "@SUM(1),"), newline="")
    result = cluster("-k", 3, "--ignore", "coat")
    assert (result["header"][0], result["cells"][7][1]) == ("'=cmd()", "'@SUM(1)")
    assert "<b>" not in (tmp_path / "out/report.html").read_text("utf-8")


def test_mistakes_get_one_line_and_lose_nothing(cli, table, tmp_path):
    def error(*arguments):
        return cli("cluster", table, "-o", tmp_path / "out", *arguments).error()

    assert "did you mean 'mass'" in error("--ignore", "mas")
    assert "kmedoids" in error("--method", "kmeans", "--metric", "manhattan")
    assert "only a dendrogram" in error("--height", 2)
    assert "ask for fewer" in error("-k", 61)
    table.write_text(as_text().replace(ROWS[9][3], "12o0"), newline="")
    assert "line 10: '12o0' in column 'mass'" in error()
    (tmp_path / "out").mkdir()
    (tmp_path / "out/labels.csv").write_text("mine,cluster\r\n")
    assert "is not a bovw" in error()


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("a,b\n<0.5,3.1\n1,2\n3,4\n5,7\n", "line 2: '<0.5'"),
        ("n,a,b\nbob,unknown,unknown\nal,1,2\njo,3,4\nmo,5,7\n", "line 2: 'unknown'"),
        ('n,a\n"Big,1\nal,2\n"Big,3\njo,4\nmo,5\n', "a stray"),
    ],
)
def test_a_doubtful_row_is_named_and_not_dropped(tmp_path, text, problem):
    (path := tmp_path / "a.csv").write_text(text)
    with pytest.raises(BovwError, match=problem):
        read_dataset(path, ReadingOptions())


def test_flags_override_the_files_clusterer(cli, table, tmp_path):
    (config := tmp_path / "a.yaml").write_text(
        "clusterer: {type: agglomerative, linkage: single, n_clusters: 4}"
    )
    said = cli(
        "cluster",
        table,
        "-o",
        tmp_path / "out",
        "-c",
        config,
        "--method",
        "average",
        "--metric",
        "manhattan",
    ).out
    assert "manhattan distance, average linkage" in said
    assert "Found 4 clusters" in said


def test_a_labelled_matrix_of_distances(cluster, table):
    places = np.array([0, 1, 2, 3, 4, 5, 50, 51, 52, 53, 54, 55])
    rows = [[f"p{a}", *map(str, abs(a - places))] for a in places]
    table.write_text(as_text([["", *(row[0] for row in rows)], *rows]), newline="")
    assert cluster("--metric", "precomputed")["sizes"] == [6, 6]


@given(
    st.lists(st.tuples(st.integers(0, 400), st.text(',;"\n\t .-e09x\0', max_size=4)), max_size=6)
)
@pytest.mark.filterwarnings("ignore::bovw.BovwWarning")
def test_a_damaged_table_is_read_or_refused(tmp_path, edits):
    text = as_text(ROWS[:12])
    for place, insert in edits:
        text = text[:place] + insert + text[place + 2 :]
    (path := tmp_path / "a.csv").write_text(text, newline="")
    try:
        found = read_dataset(path, ReadingOptions())
    except BovwError as error:
        assert "a.csv" in str(error)  # noqa: PT017
    else:
        assert found.values.shape == (len(found.cells), len(found.used))
        assert not np.isinf(found.values).any()
