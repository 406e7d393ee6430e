# The best balance of accuracy and time. It is blind to colour.
extractor: {type: dense_sift, step: auto, grid_points: 1400, bin_sizes: [4, 7, 12], smoothing: 0.06}
encoder: {type: fisher, n_words: 128, pca: 64, position: 0.7, pyramid: [1, [3, 1]], min_share: 0.02}
classifier: {type: svm, weigh_blocks: true}
