# Tirilly et al. 2008, tables 4 (training set) and 5 (test set): smoothing.
# Kneser-Ney is not in the paper.
images: data/caltech5 # airplanes, background, cars_rear, faces and motorbikes
out: results/tirilly-tables-4-5
split: {train: 200, repeats: 3}
training_accuracy: true
methods:
  sentences:
    sweep:
      classifier.smoothing: [absolute, linear, katz, witten-bell, kneser-ney]
      classifier.order: [1, 2, 3, 4]
