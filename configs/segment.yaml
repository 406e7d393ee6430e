# python scripts/segment.py configs/segment.yaml
# Paths start from this file. docs/configuration.md lists every key.
task: segment
images: ../data/photos
output: ../output/segments
report: ../output/segments.html

segmenter:
  type: colors       # or regions, which takes n_regions or scale
  n_colors: 5        # or auto
  color_space: lab   # or rgb, or hsv
  position: 0        # above 0, nearby pixels prefer one label
  min_area: 20       # smaller specks join their neighbours

shared: false        # true fits one palette to all the photos, and saves it
masks: false         # true writes a mask for each label
