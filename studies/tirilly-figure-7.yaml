# Tirilly et al. 2008, figure 7: the 101 object classes, with a tree of up to 65,536 words.
images: caltech101
exclude: ["BACKGROUND_Google/*"]
out: results/tirilly-figure-7
split: {repeats: 3}
methods:
  sentences:
    vocabulary: {branching: 16, depth: 4}
    noisy_words: false
    sweep:
      classifier.order: [2, 3]
      split.train: [10, 15, 20, 25, 30]
  SVM-N:
    preset: tfidf
    vocabulary: {branching: 16, depth: 4}
    noisy_words: false
    sweep:
      split.train: [10, 15, 20, 25, 30]
  SVM:
    preset: tfidf
    vocabulary: {branching: 16, depth: 4}
    noisy_words: false
    encoding: {normalise: false}
    sweep:
      split.train: [10, 15, 20, 25, 30]
