# Tirilly et al. 2008, figure 6: language models against SVMs, by the size of the training set.
# Figure 8 is the runs with 200 training images, class by class.
images: data/caltech5 # airplanes, background, cars_rear, faces and motorbikes
out: results/tirilly-figures-6-8
split: {repeats: 3}
methods:
  sentences:
    sweep:
      classifier.order: [2, 3, 4]
      split.train: [50, 100, 150, 200, 250, 300]
  SVM-N:
    preset: tfidf
    sweep:
      split.train: [50, 100, 150, 200, 250, 300]
  SVM:
    preset: tfidf
    encoding: {normalise: false}
    sweep:
      split.train: [50, 100, 150, 200, 250, 300]
