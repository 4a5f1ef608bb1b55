# Not in Tirilly et al. 2008: does an under-fitted SVM explain their SVM figures?
images: data/caltech5 # airplanes, background, cars_rear, faces and motorbikes
out: results/tirilly-svm-cost
split: {train: 200, repeats: 3}
training_accuracy: true
methods:
  SVM-N:
    preset: tfidf
    sweep:
      classifier.C: [1.0e-4, 0.001, 0.01, 0.1, 1, 10, 100]
  SVM:
    preset: tfidf
    encoding: {normalise: false}
    sweep:
      classifier.C: [1.0e-8, 1.0e-7, 1.0e-6, 1.0e-5, 1.0e-4, 0.001, 0.01]
