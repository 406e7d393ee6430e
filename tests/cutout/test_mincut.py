import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse import csgraph

from bovw.cutout.geodesic import geodesic_distances
from bovw.cutout.mincut import STEPS, minimum_cut


def graph_of(bonds):
    _, height, width = bonds.shape
    graph = np.zeros((height * width + 2,) * 2, bonds.dtype)
    for d, y, x in np.ndindex(bonds.shape):
        j, i = y + STEPS[d][0], x + STEPS[d][1]
        if j < height and 0 <= i < width:
            graph[y * width + x, j * width + i] = bonds[d, y, x]
    return graph + graph.T


@given(st.integers(1, 18), st.integers(1, 18), st.integers(1, 30), st.integers(0, 999))
def test_the_cut_costs_what_the_maximum_flow_carries(height, width, strength, seed):
    rng = np.random.default_rng(seed)
    gains = rng.integers(-30, 31, (height, width)) * (rng.random((height, width)) < 0.7)
    graph = graph_of(bonds := rng.integers(0, strength, (4, height, width), np.int32))
    graph[-2, :-2], graph[:-2, -1] = gains.ravel().clip(0), (-gains).ravel().clip(0)
    inside = np.append(minimum_cut(gains, bonds), [True, False])
    flow = csgraph.maximum_flow(sparse.csr_array(graph), len(graph) - 2, len(graph) - 1)
    assert graph[inside][:, ~inside].sum() == flow.flow_value


def test_geodesic_distances_are_the_shortest_paths(rng):
    lengths, seeds = rng.uniform(1, 2, (4, 9, 12)), np.zeros((9, 12), bool)
    seeds[4, 5] = True
    expected = csgraph.dijkstra(graph_of(lengths), indices=4 * 12 + 5)[:-2]
    np.testing.assert_allclose(geodesic_distances(lengths, seeds).ravel(), expected, rtol=1e-5)
