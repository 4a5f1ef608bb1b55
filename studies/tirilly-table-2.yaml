# Tirilly et al. 2008, table 2: the two filters.
images: data/caltech5 # airplanes, background, cars_rear, faces and motorbikes
out: results/tirilly-table-2
split: {train: 200, repeats: 3}
methods:
  sentences:
    classifier: {smoothing: katz}
    sweep:
      classifier.order: [1, 2, 3, 4]
      redundant_regions.enabled: [false, true]
      noisy_words.enabled: [false, true]
  SVM-N:
    preset: tfidf
    sweep:
      redundant_regions.enabled: [false, true]
      noisy_words.enabled: [false, true]
  SVM:
    preset: tfidf
    encoding: {normalise: false}
    sweep:
      redundant_regions.enabled: [false, true]
      noisy_words.enabled: [false, true]
