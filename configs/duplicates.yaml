# bovw run configs/duplicates.yaml
task: duplicates
images: [../data/photos, ../data/queries]
output: ../output/duplicates
