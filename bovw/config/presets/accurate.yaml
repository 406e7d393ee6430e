# Three channels. Cross-validation decides how much colour, layout, and left and right matter.
extractor:
  - {type: dense_sift, step: auto, grid_points: 2000, bin_sizes: [4, 6, 9, 13], mirror: true}
  - {type: dense_sift, step: auto, grid_points: 3000, bin_sizes: [3, 5, 8]}
  - {type: dense_color, step: auto, grid_points: 1000, bin_sizes: [2, 4, 8], mirror: true}
encoder:
  - {type: fisher, n_words: 256, pca: 64, position: 1.0, pyramid: [1, [3, 1]], sample_size: 200000}
  - {type: fisher, n_words: 96, pca: 64, position: 1.0, pyramid: [1, 3]}
  - {type: fisher, n_words: 96, pca: 64, position: 0.5, pyramid: [1, [3, 1]]}
classifier: {type: svm, weigh_blocks: true}
