# Tirilly et al. 2008, tables 2, 3 and 5 again, with as many regions as the paper had: about 1,000 an
# image. No threshold finds that many in these small images, so they are enlarged too.
images: data/caltech5 # airplanes, background, cars_rear, faces and motorbikes
out: results/tirilly-dense
split: {train: 200, repeats: 3}
methods:
  sentences: # table 2
    features: &dense {min_side: 640, threshold: 20}
    classifier: {smoothing: katz}
    sweep:
      classifier.order: [1, 2, 3, 4]
      redundant_regions.enabled: [false, true]
      noisy_words.enabled: [false, true]
  SVM-N: &svm
    preset: tfidf
    features: *dense
    sweep:
      redundant_regions.enabled: [false, true]
      noisy_words.enabled: [false, true]
  SVM:
    <<: *svm
    encoding: {normalise: false}
  orders: # table 3
    preset: sentences
    features: *dense
    classifier: {smoothing: katz}
    sweep:
      classifier.order: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
  smoothers: # table 5
    preset: sentences
    features: *dense
    sweep:
      classifier.smoothing: [absolute, linear, katz, witten-bell, kneser-ney]
      classifier.order: [1, 2, 3, 4]
