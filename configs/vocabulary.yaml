# python scripts/build_vocabulary.py configs/vocabulary.yaml
# Paths start from this file. docs/configuration.md lists every key.
task: vocab
images: ../data/photos
output: ../output/words.bovw
report: ../output/words.html   # a sheet of patches for each word

extractor:
  type: dense_sift             # or sift, or orb
  step: 4                      # pixels between descriptors
  bin_sizes: [4, 8]            # two scales: patches of 16 and 32 pixels

encoder:
  type: histogram
  n_words: 256
  norm: sqrt                   # or l1, l2, none
