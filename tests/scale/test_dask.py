"""Against a real scheduler and two worker processes, on the loopback address."""

import os
import shutil
import threading
from contextlib import suppress

import numpy as np
import pytest
from distributed import Client, LocalCluster

import bovw
from bovw.cluster import KMeans
from bovw.cluster.kmeans import shards

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as connected,
    ):
        yield connected


@pytest.fixture
def address(client):
    client.wait_for_workers(2, 120)
    return client.scheduler.address


def tasks_run(client):
    return client.run(lambda dask_worker: dask_worker.state.executed_count)


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def kill_a_worker(client):
    with suppress(Exception):  # it dies before it can answer
        client.run(os._exit, 1, workers=[min(client.nthreads())], on_error="ignore")


@pytest.mark.parametrize(
    "job",
    [
        "vocab tiles -o out/a -k 16",
        "train tiles -o out/a -k 16",
        "encode model.bovw tiles -o out/a.npz",
        "segment tiles -o out",
        "index tiles -o out/a",
    ],
)
def test_a_command_gives_the_same_files(cli, client, address, data, model_file, monkeypatch, job):
    monkeypatch.chdir(folder := model_file.parent)
    for name in ("brick", "gravel"):
        shutil.copytree(data / "textures/test" / name, folder / "tiles" / name)
    (folder / "tiles/brick/torn.jpg").write_bytes(b"\xff\xd8")
    alone, expected, before = cli(*job.split()), contents(folder / "out"), tasks_run(client)
    shutil.rmtree("out")
    shared = cli(*job.split(), "--scheduler", address)
    said = [line for line in alone.err.splitlines() if not line.startswith("Compiling")]
    assert (shared.status, shared.out, shared.err.splitlines()) == (0, alone.out, said)
    assert contents(folder / "out") == expected
    assert all(count > before[worker] for worker, count in tasks_run(client).items())
    assert not any(
        "bovw" in str(names)
        for names in client.run(lambda dask_worker: list(dask_worker.plugins)).values()
    )


@pytest.mark.parametrize("kind", ["bytes", "bits", "mapped floats"])
def test_kmeans_is_the_same_though_a_worker_dies(client, address, rng, tmp_path, monkeypatch, kind):
    rows = rng.integers(0, 256, (6000, 16), np.uint8)
    if kind == "mapped floats":
        np.save(tmp_path / "a.npy", rng.normal(size=(6000, 16)))
        rows = np.load(tmp_path / "a.npy", "r")[7:]
    method = KMeans(
        12, metric="hamming" if kind == "bits" else "euclidean", max_iter=8, random_state=0
    )
    expected, questions, ask = vars(method.fit(rows)).copy(), [], shards.ShardedAssignment._ask

    def asking(assignment, question):
        questions.append(question.__name__)
        if len(questions) == 3 and kind != "bits":
            kill_a_worker(client)
        return ask(assignment, question)

    monkeypatch.setattr(shards.ShardedAssignment, "_ask", asking)
    with bovw.on_cluster(address):
        method.fit(rows)
    assert questions[:3] == ["_sums"] * 3
    for name in ("cluster_centers_", "labels_", "inertia_", "n_iter_"):
        np.testing.assert_array_equal(getattr(method, name), expected[name])


def test_encoding_is_the_same_though_a_worker_dies(client, address, model, train):
    expected, found = model.vectorizer_.transform(train[0] * 4), []
    with bovw.on_cluster(address):
        for position, vector in model.vectorizer_.stream(train[0] * 4):
            found.append(vector)
            if position == 20:
                (killer := threading.Thread(target=kill_a_worker, args=[client])).start()
    killer.join()
    np.testing.assert_array_equal(found, expected)


def test_another_version_is_refused(cli, address, data, tmp_path, monkeypatch):
    monkeypatch.setattr(bovw, "__version__", "9.9")
    error = cli("index", data / "photos", "-o", tmp_path / "a", "--scheduler", address).error()
    assert "not bovw 9.9" in error


def test_workers_that_cannot_see_the_images_say_so(cli, client, address, data, model_file):
    def blind(is_blind):
        from bovw.io import sources

        def missing(*_):
            raise FileNotFoundError(2, "No such file or directory")

        sources.sighted = getattr(sources, "sighted", sources.decode)
        sources.decode = missing if is_blind else sources.sighted

    client.run(blind, True)
    result = cli("predict", model_file, data / "photos", "--scheduler", address)
    client.run(blind, False)
    assert "give all workers the same path" in result.error()
