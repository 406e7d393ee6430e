# bovw run configs/predict.yaml, after configs/classify.yaml has made the model.
task: predict
model: ../output/textures.bovw
images: ../data/textures/test       # a folder, a file, or a list of them
top: 2                              # classes to list for each image
output: ../output/predictions.csv   # leave out to print them
