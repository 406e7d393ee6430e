import csv
import errno

import numpy as np
import pytest
from pets import NOISE, ROWS, TRUTH, as_text
from sklearn.metrics import adjusted_rand_score

import bovw
from bovw.app.methods import method_names
from bovw.io.vectors import write_vectors


@pytest.fixture
def table(tmp_path):
    (path := tmp_path / "pets.csv").write_text(as_text(), newline="")
    return path


@pytest.fixture
def cluster(cli, table, tmp_path):
    def run(*arguments, source=table):
        out = tmp_path / ("out" if source == table else f"{source.name}.out")
        result = cli("cluster", source, "-o", out, "--json", *arguments).json()
        with (out / "labels.csv").open(newline="", encoding="utf-8") as file:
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
    np.save(tmp_path / "a.npy", np.column_stack([TRUTH * 9, TRUTH]) + NOISE / 9)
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


def test_new_rows_go_into_the_saved_clusters(cli, cluster, table, tmp_path):
    labels, model = cluster("--method", "ward")["labels"], tmp_path / "out/model.bovw"
    assert (
        labels
        == bovw.TableClusterer(clusterer=bovw.cluster.AgglomerativeClustering())
        .fit_predict(table)
        .tolist()
    )
    (new := tmp_path / "new.csv").write_text("COAT;Mass;length\nblue;3010,5;1,02\nred;;0,01\n")
    answers = cli("predict", model, new, "--json").json()
    assert answers == [{"row": 1, "cluster": labels[2]}, {"row": 2, "cluster": labels[1]}]
    for _ in range(2):
        assert cli("predict", model, new, "-o", tmp_path / "placed.csv").status == 0
    assert (tmp_path / "placed.csv").read_text().splitlines()[2] == f'red,,"0,01",{labels[1]}'
    assert "other input" in cli("predict", model, table, "-o", tmp_path / "placed.csv").error()
    assert (
        "no earlier prediction"
        in cli("predict", model, new, "-o", tmp_path / "out/labels.csv").error()
    )
    assert "give one table" in cli("predict", model, tmp_path).error()
    assert cli("info", model, "--json").json()["type"] == "table_clusterer"
    new.write_text("coat,length\nred,1\n")
    assert "no column 'mass'" in cli("predict", model, new).error()


def test_earlier_results_survive_another_table_and_a_full_disk(
    cli, cluster, table, tmp_path, monkeypatch
):
    def contents():
        return {path.name: path.read_bytes() for path in tmp_path.glob("out/[a-z]*")}

    def fill_the_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    cluster("-k", 3, "--method", "gmm")
    before = contents()
    (other := tmp_path / "other.csv").write_text(as_text(ROWS[:40]), newline="")
    assert "pets.csv" in cli("cluster", other, "-o", tmp_path / "out").error()
    monkeypatch.setattr("bovw.app.cluster.write_clustering_report", fill_the_disk)
    assert "No space" in cli("cluster", table, "-o", tmp_path / "out", "-k", 2).error()
    assert contents() == before


@pytest.mark.parametrize("edit", ["", ",note"])
def test_a_table_of_vectors_may_be_very_wide(cluster, tmp_path, rng, edit):
    vectors = (rng.random((6, 15_000)) + np.arange(6)[:, None] % 2).astype(np.float32)
    write_vectors(path := tmp_path / "v.csv", zip("abcdef", vectors, strict=True), 15_000)
    path.write_text("".join(f"{line}{edit}\n" for line in path.read_text().splitlines()))
    result = cluster("-k", 2, source=path)
    assert (len(result["columns"]), result["standardised"]) == (15_000, False)
    assert adjusted_rand_score(np.arange(6) % 2, result["labels"]) == 1
