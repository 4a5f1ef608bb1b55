# Tirilly et al. 2008, table 1: the reading axis.
images: data/caltech5 # airplanes, background, cars_rear, faces and motorbikes
out: results/tirilly-table-1
split: {train: 200, repeats: 3}
training_accuracy: true
methods:
  sentences:
    classifier: {smoothing: katz, order: 3}
    sweep:
      encoding.axis: [pca, two, ten, x, random]
