# Tirilly et al. 2008, table 3: the order of the n-grams.
images: data/caltech5 # airplanes, background, cars_rear, faces and motorbikes
out: results/tirilly-table-3
split: {train: 200, repeats: 3}
training_accuracy: true
methods:
  sentences:
    classifier: {smoothing: katz}
    sweep:
      classifier.order: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
