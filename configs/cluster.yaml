# bovw run configs/cluster.yaml
task: cluster
table: ../data/tiles.csv
output: ../output/clusters
ignore: [texture]    # identifiers, such as the column id, are left out unasked
scale: standard      # or none; auto standardises if the columns' spreads differ tenfold
k: 5                 # or auto

clusterer:
  type: agglomerative   # or kmeans, kmedoids, gaussian_mixture, spectral, hierarchical_kmeans
  linkage: ward
  metric: euclidean
