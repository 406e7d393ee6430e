# bovw run configs/organize.yaml
task: organize
images: [../data/photos, ../data/queries, ../data/textures/test]
output: ../output/organized
k: auto          # or a number of groups
links: false     # true makes a folder of links for each group; so does copies, with copies
