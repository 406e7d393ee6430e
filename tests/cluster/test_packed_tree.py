import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from bovw.cluster import HierarchicalKMeans
from bovw.neighbors import panels
from bovw.neighbors.packed_tree import PackedTree


@pytest.mark.parametrize("element", ["uint8", "int16", "uint32"])
@given(st.integers(1, 90), st.integers(2, 40), st.integers(5, 140), st.integers(1, 7))
def test_it_finds_what_the_plain_descent_finds(monkeypatch, element, leaves, wide, columns, count):
    monkeypatch.setattr(panels, "byte_element", lambda: element)
    metric = "hamming" if element == "uint32" else "euclidean"
    rows = np.random.default_rng(leaves).integers(0, 256, (200, columns), np.uint8)
    rows[0], rows[1] = 0, 255
    tree = HierarchicalKMeans(leaves, wide, metric=metric, random_state=0).fit(rows).tree_
    tree = tree._replace(centres=np.rint(tree.centres).astype(np.uint8))
    count = 1 if metric == "hamming" else count  # wide beams part at ties, and bits tie often
    if count > 1:
        gaps = np.sort(cdist(rows, tree.centres[tree.children], "sqeuclidean"))
        rows = rows[np.diff(gaps).all(axis=1)]
        assert len(rows) > 100
    np.testing.assert_array_equal(PackedTree(tree).nearest(rows, count), tree.nearest(rows, count))
