# python scripts/classify.py configs/classify.yaml
# Paths start from this file. docs/configuration.md lists every key.
task: train
images: ../data/textures/train   # a sub-folder a class; or add "labels: FILE.csv"
test: ../data/textures/test
output: ../output/textures.bovw

preset: histogram                # what follows overrides it
encoder:
  n_words: 256                   # plenty for five textures
  pyramid: [1]                   # a texture has no layout to keep

classifier:
  kernel: linear                 # or chi2, or intersection
  C: auto                        # chosen by cross-validation
