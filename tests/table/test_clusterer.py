import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score, pairwise_distances

import bovw
from bovw import BovwError, TableClusterer, cluster

GROUPS = np.arange(90) % 3
METHODS = [
    cluster.KMeans(),
    cluster.KMeans(metric="cosine"),
    cluster.MiniBatchKMeans(),
    cluster.HierarchicalKMeans(),
    cluster.KMedoids(metric="gower"),
    cluster.GaussianMixture(),
    cluster.AgglomerativeClustering(),
    cluster.AgglomerativeClustering(linkage="average", metric="gower"),
    cluster.SpectralClustering(),
]


def shops(seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(90, 2)) + np.array([[10, 10], [22, 10], [16, 22]])[GROUPS]
    frame = pd.DataFrame(
        {
            "shop_id": np.arange(90) + 90 * seed,
            "width": points[:, 0],
            "sales": points[:, 1] * 1000,
            "region": np.array(["NA", "EU", "APAC"])[GROUPS],
            "open": rng.random(90) < 0.5,
            "since": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 5, 90), "D"),
        }
    )
    frame.loc[[3, 40], "width"], frame.loc[7, "region"] = np.nan, None
    return frame


def agreement(labels):
    return adjusted_rand_score(GROUPS, labels)


@pytest.mark.parametrize("method", METHODS, ids=repr)
def test_every_method_places_new_rows_before_and_after_saving(method, tmp_path):
    model = TableClusterer(3, clusterer=method, scale="standard").fit(frame := shops(0))
    assert agreement(model.labels_) == 1
    other = shops(1).iloc[:, ::-1].drop(columns="shop_id").assign(extra="x")
    other.loc[0, "region"] = "Mars"
    bovw.save(model, tmp_path / "m.bovw")
    for each in (model, bovw.load(tmp_path / "m.bovw"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(each.predict(frame), model.labels_)
        np.testing.assert_array_equal(each.predict(other), model.labels_)
        assert [each.predict(frame[i : i + 1])[0] for i in (3, 7)] == model.labels_[[3, 7]].tolist()
        assert each.columns_ == model.columns_


@pytest.mark.parametrize("method", [*METHODS, cluster.KMeans(trim=0.1)], ids=repr)
@pytest.mark.filterwarnings("ignore:invalid value encountered in plain")  # of a medoid's gap
def test_fitted_rows_keep_their_labels_where_nothing_is_clear(method, rng):
    cells = rng.integers(1, 5, (80, 4)).astype(float)
    cells[:, 1:][rng.random((80, 3)) < 0.2] = np.nan
    model = TableClusterer(6, clusterer=method).fit(frame := pd.DataFrame(cells))
    np.testing.assert_array_equal(model.predict(frame[::-3]), model.labels_[::-3])


def test_frames_and_files_agree(tmp_path):
    (frame := shops(0)).to_csv(tmp_path / "a.csv", index=False, sep=";", decimal=",")
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    polar = pl.read_csv(frame.to_csv(index=False).encode(), try_parse_dates=True)
    sources = (
        polar,
        polar.lazy(),
        frame.convert_dtypes(),
        frame.astype(object),
        tmp_path / "a.csv",
        str(tmp_path / "a.xlsx"),
    )
    model = TableClusterer(7).fit(frame)
    kinds = [column.kind for column in model.columns_]
    assert kinds == [
        "an identifier",
        "numbers",
        "numbers",
        "categories",
        "categories",
        "dates or times",
    ]
    for source in sources:
        other = clone(model).fit(source)
        assert [column.kind for column in other.columns_] == kinds
        np.testing.assert_array_equal(other.labels_, model.labels_)
        np.testing.assert_array_equal(model.predict(source), model.labels_)


def test_new_rows_are_read_as_the_fitted_ones_were(tmp_path):
    (path := tmp_path / "a.csv").write_text("code;size\n" + "1;900\n2;5.100\n2;5.300\n1;950\n" * 5)
    model = TableClusterer(2, categorical="code").fit(path)
    path.write_text("size;code\n5.200;\n")
    assert model.predict(path).tolist() == [model.labels_[1]]
    found = model.predict(pd.DataFrame({"code": [2.0, 1.0], "size": [None, None]}))
    np.testing.assert_array_equal(found, model.labels_[[1, 0]])


def test_mistakes_are_named():
    with pytest.raises(NotFittedError):
        TableClusterer().predict(frame := shops(0))
    model = TableClusterer(3).fit(frame)
    with pytest.raises(BovwError, match="no column 'width'; did you mean 'widht'"):
        model.predict(frame.rename(columns={"width": "widht"}))
    with pytest.raises(BovwError, match="row 0: 'wide' in column 'width'"):
        model.predict(frame.assign(width="wide"))
    with pytest.raises(BovwError, match="row 0: 'inf' in column 'width'"):
        model.predict(frame.assign(width=np.inf))
    with pytest.raises(BovwError, match="empty"):
        model.fit(frame[:0])


def test_settings_reach_the_clusterer_and_leave_it_as_it_was():
    method = cluster.KMeans(5)
    assert TableClusterer(clusterer=method).fit(shops(0)).n_clusters_ == 5
    assert not hasattr(method, "labels_")
    model = TableClusterer(height=4, clusterer=cluster.HierarchicalKMeans()).fit(shops(0))
    assert agreement(model.labels_) == agreement(model.predict(shops(1))) == 1


def test_a_matrix_of_distances():
    old, new = (shops(seed)[["width", "sales"]].dropna() / [1, 1000] for seed in (0, 1))
    method = cluster.AgglomerativeClustering(linkage="average", metric="precomputed")
    model = TableClusterer(3, clusterer=method).fit(pairwise_distances(old))
    np.testing.assert_array_equal(
        model.predict(pairwise_distances(new[:3], old)), model.labels_[:3]
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("method", [None, cluster.KMedoids(metric="gower")])
def test_unrelated_categories_do_not_decide(seed, method):
    rng = np.random.default_rng(seed + 10)
    town = rng.integers(0, 4, 90)
    frame = (
        shops(seed)[["width", "sales", "open"]]
        .fillna({"width": pd.Series([10, 22, 16] * 30)})
        .assign(
            town=np.array(list("abcd"))[town],
            country=np.array(list("xy"))[town // 2],
            member=rng.integers(0, 2, 90),
        )
    )
    model = TableClusterer(clusterer=method).fit(frame)
    assert agreement(model.labels_) == 1
    assert agreement(clone(model).set_params(keep=["open", "town"]).fit_predict(frame)) < 0.9


def test_related_categories_count(rng):
    names = np.array(list("abc"))
    blurred = pd.DataFrame({"x": rng.normal(GROUPS * 1.5), "y": rng.normal(GROUPS * 1.5)})
    alone = agreement(TableClusterer(3).fit_predict(blurred))
    assert (
        agreement(TableClusterer(3).fit_predict(blurred.assign(kind=names[GROUPS]))) > alone + 0.15
    )
    answers = {q: names[np.where(rng.random(90) < 0.9, GROUPS, 0)] for q in "pqrstu"}
    assert (
        agreement(TableClusterer(3).fit_predict(pd.DataFrame(answers).assign(age=rng.random(90))))
        > 0.9
    )


def test_the_result_shows_as_a_table():
    found = TableClusterer(keep="since").cluster(
        shops(0)
        .rename(columns={"width": "<b>"})
        .assign(since=np.array(["2024-01-05", "2024-02-05", "2024-03-05"])[GROUPS])
    )
    assert found.sizes == [30, 30, 30]
    for cell in ("<th>&lt;b&gt;</th>", "<td>APAC</td>", "<td>2024-02-05 00:00</td>"):
        assert cell in found._repr_html_()
