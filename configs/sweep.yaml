# bovw run configs/sweep.yaml
# Every combination is scored on the same folds, and the best is saved.
task: train
images: ../data/textures/train
output: ../output/best.bovw
report: ../output/sweep.html   # the table, and a plot along the first setting
folds: 3                       # leave out to hold out one fifth instead

sweep:
  encoder.n_words: [2, 4, 16, 64]
  classifier.kernel: [linear, chi2]
