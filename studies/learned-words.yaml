# Both papers' question, asked of a pretrained network's words: does their arrangement help?
images: data/splits/caltech101.csv # and plankton.csv
out: results/learned-words
split: {repeats: 3}
methods:
  bow: # 800 dimensions each, as in Zhang et al.
    features: network
  pouches:
    features: network
  more-pouches: # the bag's own 800 words, and pouches on top
    preset: pouches
    features: network
    vocabulary: 800
  phrases: # plain likelihoods, as in Tirilly et al., along the rows and columns
    features: network
    join: false
    classifier: {calibrate: false}
    sweep:
      classifier.order: [1, 2]
