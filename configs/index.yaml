# bovw run configs/index.yaml. Run it again to take in added, changed and deleted files.
task: index
images: ../data/photos
output: ../output/photos.index

# Leave these out, and the vocabulary's size follows the collection's.
extractor: {type: sift, max_features: 1500, contrast_threshold: 0.01}   # or orb, which is faster
max_side: 800
