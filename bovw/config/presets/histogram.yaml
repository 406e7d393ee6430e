# Soft word counts in a spatial pyramid. This is what `train` uses unless told otherwise.
extractor: {type: dense_sift, step: auto}
encoder: {type: histogram, n_words: 2048, pca: 48, assignment: soft, pyramid: [1, 2, 3], probe: 1.5}
