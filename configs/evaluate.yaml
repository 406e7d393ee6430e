# bovw run configs/evaluate.yaml, after configs/classify.yaml has made the model.
task: evaluate
model: ../output/textures.bovw
images: ../data/textures/test   # a sub-folder a class
