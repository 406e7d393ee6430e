# Between histograms and Fisher vectors, in both accuracy and time.
extractor: {type: dense_sift, step: auto, grid_points: 2000, bin_sizes: [4, 6, 10]}
encoder: {type: vlad, n_words: 384, pca: 64, position: 1.0, pyramid: [1, [3, 1]]}
classifier: {type: svm, weigh_blocks: true}
