# bovw run configs/search.yaml, after configs/index.yaml has made the index.
task: search
index: ../output/photos.index
query: ../data/queries         # a folder, a file, or a list of them
top: 3
region: null                   # or [x, y, width, height], in the query's pixels
report: ../output/search.html
