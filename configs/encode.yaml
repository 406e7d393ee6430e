# bovw run configs/encode.yaml, after configs/vocabulary.yaml has made the model.
task: encode
model: ../output/words.bovw
images: ../data/photos             # a folder, a file, or a list of them
output: ../output/histograms.npz   # or .csv
